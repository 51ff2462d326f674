"""An application's `targets`, as a resource that runs them."""

from __future__ import annotations

from typing import Annotated, Self

from pydantic import Field, model_validator

from telo_jupyter.invocation import Invocation, invoke_step, truthy
from telo_jupyter.manifest.diagnostics import Mistakes
from telo_jupyter.manifest.nodes import Map, Ref, Seq, copy_of
from telo_jupyter.plugin import Config, Context, Json, Kind, RefersTo, Resource
from telo_jupyter.runtime.declaration import Declaration, examine
from telo_jupyter.runtime.names import written_name
from telo_jupyter.runtime.scope import Scope
from telo_jupyter.runtime.unit import APPLICATION

TARGETS_KEY = "/targets"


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
    targets: list[Target]


class _Runner:
    def __init__(self, config: Targets, context: Context) -> None:
        self.targets = config.targets
        self.context = context

    async def run(self) -> Json:
        steps: Json = {}
        names = {"steps": steps}
        for index, target in enumerate(self.targets):
            if not truthy(await self.context.evaluate(target.when, names)):
                continue
            if target.ref is not None:
                await target.ref.lifecycle.call("run")
            elif target.invoke is not None:
                name = target.name or f"Target{index}"
                result = await invoke_step(target, name, target.invoke, self.context, names)
                steps[name] = {"result": result}
        return steps


_KIND = Kind("Application", "", _Runner, Targets, "Telo.Runnable", call_names=lambda _: ["steps"])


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
    examine(declaration, mistakes)
    return declaration
