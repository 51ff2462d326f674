"""What instances and evaluations need of the `Runtime` that holds them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeVar

from telo_jupyter.plugin import Resource
from telo_jupyter.runtime.compile.linking import Program
from telo_jupyter.secrets.environment import Environment

T = TypeVar("T")


class Host(Protocol):
    environment: Environment
    program: Program

    def resource(self, key: str) -> Resource: ...

    def instances(self) -> Sequence[Any]: ...

    def shared(self, factory: Callable[[], T]) -> T: ...

    async def target(self, target: str, directory: Path) -> Any: ...
