"""The models that `model` can name, whose publishers' weights are converted on first use."""

from dataclasses import dataclass, field

from telo_jupyter.plugin import Json


@dataclass(frozen=True)
class NamedModel:
    repository: str
    #: The commit that is fetched, so that a name means the same weights everywhere.
    revision: str
    #: llama.cpp's name for the way that the tokenizer splits text.
    pre_tokenizer: str
    #: The template is in `tokenizer_config.json` unless it has a file of its own.
    files: tuple[str, ...] = ("model.safetensors",)
    options: Json = field(
        default_factory=lambda: {"temperature": 0.2, "top_p": 0.9, "max_tokens": 1024}
    )

    @property
    def name(self) -> str:
        return self.repository.split("/")[1]


_MODELS = (
    NamedModel(
        "ibm-granite/granite-4.0-350m",
        "bd8a1497065c0d6ba1ef19af6b0d2b14bacf71c2",
        "dbrx",
        files=("chat_template.jinja", "model.safetensors"),
        options={"temperature": 0, "max_tokens": 1024},
    ),
    NamedModel(
        "HuggingFaceTB/SmolLM2-135M-Instruct", "12fd25f77366fa6b3b4b768ec3050bf629380bac", "smollm"
    ),
    NamedModel(
        "HuggingFaceTB/SmolLM2-360M-Instruct", "a10cc1512eabd3dde888204e902eca88bddb4951", "smollm"
    ),
    NamedModel(
        "HuggingFaceTB/SmolLM2-1.7B-Instruct", "31b70e2e869a7173562077fd711b654946d38674", "smollm"
    ),
)
MODEL_NAMES = tuple(model.name for model in _MODELS)
DEFAULT_MODEL = "SmolLM2-360M-Instruct"


def named_model(text: str) -> NamedModel | None:
    """In any case, with or without its publisher."""
    text = text.strip().lower().removesuffix(":q8_0")
    return next((m for m in _MODELS if text in (m.name.lower(), m.repository.lower())), None)
