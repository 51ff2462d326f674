"""The fields of a model that is served over HTTP."""

from typing import Annotated, Any
from urllib.parse import parse_qsl, urlsplit

from pydantic import AfterValidator, ConfigDict, Field

from telo_jupyter.modules.hosted.transport.endpoint import DEFAULT_TIMEOUT
from telo_jupyter.plugin import Config, Json
from telo_jupyter.plugin.calls import Limits
from telo_jupyter.plugin.secrets import is_secret_name
from telo_jupyter.plugin.system.http import checked_headers, is_http_address, public_address


def checked_address(url: str) -> str:
    """`url` without the space around it. No error quotes it, as it may hold a password."""
    url = url.strip()
    if not is_http_address(url):
        raise ValueError("must be an http or https address, such as http://localhost:11434/v1")
    if any(is_secret_name(name, of_setting=True) for name, _ in parse_qsl(urlsplit(url).query)):
        raise ValueError("has a key in its query, where logs would show it; use apiKey or headers")
    return url


class RateLimit(Config):
    requests_per_minute: float | None = Field(
        default=None, gt=0, allow_inf_nan=False, description="Requests are spaced evenly to fit it."
    )
    tokens_per_minute: float | None = Field(
        default=None, gt=0, allow_inf_nan=False, description="Counts prompts and answers."
    )


class Price(Config):
    input: float = Field(ge=0, allow_inf_nan=False, description="For the tokens that are sent.")
    output: float = Field(ge=0, allow_inf_nan=False, description="For the tokens of an answer.")


class HostedConfig(Config):
    model_config = ConfigDict(hide_input_in_errors=True)

    model: str = Field(min_length=1, description="The server's name for the model.")
    api_key: str | None = Field(
        default=None,
        repr=False,
        description="The key, best given as `${{ secrets.NAME }}`. Without it, the default address "
        "gets the key from the environment and any other gets none.",
    )
    base_url: Annotated[str, AfterValidator(checked_address)] | None = Field(
        default=None,
        repr=False,
        description="The address of the API, such as `http://localhost:11434/v1`.",
    )
    options: dict[str, Any] = Field(
        default_factory=dict,
        repr=False,
        description="Defaults for each request, such as `temperature` and `maxTokens`.",
    )
    headers: Annotated[dict[str, str], AfterValidator(checked_headers)] = Field(
        default_factory=dict, repr=False, description="HTTP headers to add to each request."
    )
    timeout: float = Field(
        default=DEFAULT_TIMEOUT,
        gt=0,
        allow_inf_nan=False,
        description="Seconds to wait for an answer, or for the next piece of a streamed one.",
    )
    max_retries: int = Field(
        default=Limits.max_retries,
        ge=0,
        description="How often to try again after a rate limit, a server error or a lost "
        "connection.",
    )
    rate_limit: RateLimit | None = Field(
        default=None, description="The account's limits. Without them, refusals set the pace."
    )
    price: Price | None = Field(
        default=None, description="US dollars for a million tokens, in place of the list price."
    )

    def public(self) -> Json:
        """The fields that were set, less the key and the headers, any of which may be one."""
        fields = self.model_dump(by_alias=True, exclude_unset=True, exclude={"api_key", "headers"})
        if self.base_url:
            fields["baseUrl"] = public_address(self.base_url)
        if self.options:
            options = fields["options"].items()
            fields["options"] = {k: v for k, v in options if not is_secret_name(k)}
        return fields
