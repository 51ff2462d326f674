"""Where a magic was called: its shell, its variables and its application."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from types import CodeType
from typing import Any

from telo_jupyter.api.application import Telo, current
from telo_jupyter.errors import TeloError, did_you_mean, printable
from telo_jupyter.modules.ai.content.prompts import PromptReader
from telo_jupyter.notebook.ast_transformers import ShowOnce


def warn(message: str) -> None:
    print(printable(message), file=sys.stderr)


@lru_cache(maxsize=256)
def _compiled(code: str, *parameters: str) -> CodeType:
    """As a function of `parameters`, so that a comprehension sees them too."""
    if not code.strip():
        raise SyntaxError("it is empty")
    return compile(
        f"lambda {', '.join(parameters)}: ({code}\n)", "<prompt>", "eval", dont_inherit=True
    )


@dataclass(frozen=True)
class MagicContext:
    shell: Any
    local_names: dict[str, Any]
    show_once: ShowOnce

    @property
    def telo(self) -> Telo:
        telo = current()
        telo.runtime.namespace = self.shell.user_ns
        return telo

    @property
    def names(self) -> dict[str, Any]:
        """One mapping, since a comprehension inside `eval` sees globals only."""
        own: dict[str, Any] = self.shell.user_ns
        return own if self.local_names is own or not self.local_names else own | self.local_names

    @cached_property
    def reader(self) -> PromptReader:
        return PromptReader(lambda: self.telo.runtime.environment.protected, warn)

    def evaluate(self, code: str, written: str, **more: Any) -> Any:
        """A Python expression's value. `written` is how the user wrote it, for messages."""
        return self.attempt(
            lambda: eval(_compiled(code, *more), self.names)(*more.values()), written, *more
        )

    def attempt(self, work: Callable[[], Any], written: str, *more: str) -> Any:
        """`work` runs the user's expression, which may also use the names in `more`."""
        try:
            return work()
        except NameError as error:
            fault = f"{error}.{did_you_mean(error.name or '', [*self.names, *more])}"
        except SyntaxError as error:
            fault = f"it is not a Python expression ({error.msg})."
        except Exception as error:
            fault = f"{type(error).__name__}: {error}"
        message = self.telo.runtime.environment.redact(f"{written} failed: {fault}")
        raise TeloError("ERR_PROMPT_EXPRESSION", message)


@dataclass(frozen=True, repr=False)
class Output:
    """Something to look at, in both of its forms."""

    html: str | None
    plain: str

    def __repr__(self) -> str:
        return self.plain

    def _repr_html_(self) -> str | None:
        return self.html
