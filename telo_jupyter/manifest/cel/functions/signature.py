"""Checking a call against a signature such as `split(string, string, whole?)`."""

from collections.abc import Callable
from typing import Any

from telo_jupyter.manifest.cel import budget
from telo_jupyter.manifest.cel.values import Failure, is_whole, kind

#: Signatures and what they run. A parameter is `any`, `whole`, or kinds joined by `|`.
Table = dict[str, Callable[..., Any]]


class Function:
    def __init__(self, signature: str, run: Callable[..., Any]) -> None:
        self.signature = signature
        self.run = run
        self.name, _, listed = signature.removesuffix(")").partition("(")
        self.parameters = [each.rstrip("?").split("|") for each in listed.split(", ") if each]
        self.required = len(self.parameters) - listed.count("?")

    def __str__(self) -> str:
        return self.signature

    def takes(self, count: int) -> bool:
        return self.required <= count <= len(self.parameters)

    def __call__(self, arguments: list[Any]) -> Any:
        kinds = [kind(argument) for argument in arguments]
        for index, (argument, allowed) in enumerate(zip(arguments, self.parameters, strict=False)):
            if allowed == ["whole"] and is_whole(argument):
                arguments[index] = int(argument)
            elif allowed != ["any"] and kinds[index] not in allowed:
                raise Failure(f"{self} does not take ({', '.join(kinds)}).")
            if self.name != "size":
                budget.spend_on(argument)
        try:
            result = self.run(*arguments)
        except (ValueError, OverflowError):
            # Only a function of containers reads members, so there the error is a lazy scope's.
            if {"list", "map", "optional"}.intersection(kinds):
                raise
            # Python's own message would quote the value.
            raise Failure(f"{self.name}() was given a value that it cannot read.") from None
        budget.spend_on(result)
        return result
