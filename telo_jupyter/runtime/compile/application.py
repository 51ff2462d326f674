"""An application's `targets`, as a resource that runs them."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from telo_jupyter.errors import TeloError
from telo_jupyter.manifest.diagnostics import Mistakes
from telo_jupyter.manifest.nodes import Map, Ref, Seq, copy_of
from telo_jupyter.plugin import Config, Context, Controller, Json, Kind, RefersTo, Resource
from telo_jupyter.plugin.steps import (
    Invocation,
    check_conditions,
    check_step_name,
    check_step_reads,
    invoke_step,
    note_step,
    truthy,
)
from telo_jupyter.runtime.compile.checking import check_declaration
from telo_jupyter.runtime.compile.declaration import Declaration
from telo_jupyter.runtime.compile.scope import Scope
from telo_jupyter.runtime.compile.unit import APPLICATION, written_name

TARGETS_KEY = "/targets"

#: Given each target's result as soon as there is one, on the caller's thread.
on_result: ContextVar[Callable[[Any], None] | None] = ContextVar("telo_on_result", default=None)


class Target(Invocation):
    ref: Annotated[Resource | None, RefersTo("Telo.Runnable")] = Field(
        None, description="Run this."
    )
    invoke: Annotated[Resource | None, RefersTo("Telo.Executable")] = Field(
        None, description="Call this with `inputs`."
    )
    name: str | None = Field(None, description="Later targets read `steps.<name>.result`.")

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        given = self.model_fields_set
        if ("invoke" in given) == ("ref" in given) or ("ref" in given and given - {"ref", "when"}):
            raise ValueError("a target is '!ref Name', {ref, when} or {invoke, inputs, ...}.")
        return self


class Targets(Config):
    targets: list[Target] = Field(description="What `run` runs, in order.")


class _Runner:
    def __init__(self, config: Targets, context: Context) -> None:
        self.targets = config.targets
        self.context = context

    async def run(self) -> Json:
        """Each target's result, by name. Expressions see those of the invoke steps only."""
        results: Json = {}
        steps: Json = {}
        names = {"steps": steps}
        for index, target in enumerate(self.targets):
            if not truthy(await self.context.evaluate(target.when, names)):
                continue
            name = target.name or f"Target{index}"
            if target.ref is not None:
                name = name if target.ref.name in results else target.ref.name
                results[name] = {"result": await target.ref.instance.call(Controller.run)}
            elif target.invoke is not None:
                try:
                    result = await invoke_step(target, name, target.invoke, self.context, names)
                except TeloError as error:
                    note_step(error, name, "the application's targets")
                    raise
                results[name] = steps[name] = {"result": result}
            if listener := on_result.get():
                await self.context.on_caller(partial(listener, results[name]["result"]))
        return results


def _check(fields: Map, mistakes: Mistakes) -> None:
    earlier: list[str] = []
    for index, target in enumerate(fields["targets"]):
        if isinstance(target, Map):
            check_step_name(target, mistakes)
            check_conditions(target, mistakes)
            check_step_reads(target, earlier, mistakes)
            if "ref" not in target:
                earlier.append(str(target.get("name") or f"Target{index}"))


_KIND = Kind(
    "Application",
    "",
    _Runner,
    Targets,
    "Telo.Runnable",
    call_names=lambda _: ["steps"],
    check=_check,
)


def declare_targets(scope: Scope, mistakes: Mistakes) -> Declaration | None:
    header = scope.unit.header
    if not isinstance(header.get("targets"), Seq) or not header["targets"]:
        return None
    targets: Seq = copy_of(header["targets"])
    for index, (target, at) in enumerate(zip(targets, targets.value_at, strict=True)):
        if isinstance(target, str | Ref):
            targets[index] = Map(at)
            targets[index].put(
                "ref", Ref(target, at) if isinstance(target, str) else target, at, at
            )
    fields = Map(targets.position)
    fields.put("targets", targets, header.key_at["targets"], targets.position)
    declaration = Declaration(
        TARGETS_KEY, str(written_name(header)), APPLICATION, _KIND, scope, fields
    )
    check_declaration(declaration, mistakes)
    return declaration
