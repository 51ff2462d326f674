"""`Run.Sequence`: steps, one after another."""

from typing import Annotated, Any

from pydantic import Field

from telo_jupyter.modules.run.execution import Execution
from telo_jupyter.modules.run.steps import Computed, Step, check_steps
from telo_jupyter.plugin import (
    Context,
    Controller,
    Json,
    Kind,
    Map,
    Mistakes,
    Ref,
    RefersTo,
    Resource,
    Seq,
    TypedConfig,
)
from telo_jupyter.plugin.system.tasks import run_together


class SequenceConfig(TypedConfig):
    steps: list[Step] = Field(description="What is done, in order.")
    outputs: Computed = Field(None, description="What a call gives. Default: the `steps` map.")
    with_: list[Annotated[Resource, RefersTo(scoped=True)]] = Field(
        [], alias="with", description="Named resources that live for one execution."
    )
    targets: list[Annotated[Resource, RefersTo("Telo.Runnable")]] = Field(
        [], description="Resources of `with` that are started together, before the steps."
    )


class Sequence:
    def __init__(self, config: SequenceConfig, context: Context) -> None:
        self.config = config
        self.context = context

    async def invoke(self, inputs: Json) -> Any:
        return await self._execute(inputs, self.config.outputs)

    async def run(self) -> Any:
        return await self._execute({}, None)

    async def _execute(self, inputs: Json, outputs: Any) -> Any:
        execution = Execution.start(self.context, inputs=inputs)
        async with self.context.scope():
            await run_together(each.instance.call(Controller.run) for each in self.config.targets)
            await execution.run(self.config.steps)
            return execution.results if outputs is None else await execution.evaluate(outputs)


def _check(fields: Map, mistakes: Mistakes) -> None:
    check_steps(fields.get("steps"), fields.get("outputs"), mistakes)
    for entry in fields["with"] if isinstance(fields.get("with"), Seq) else ():
        # The runtime has put a reference to `Owner/with[n]` in the place of each inline resource.
        if isinstance(entry, Ref) and "/" not in entry.name:
            message = "'with' declares resources of its own, each with 'kind' and 'metadata'."
            mistakes.add("INVALID_REFERENCE_FORM", message, entry.position)


SEQUENCE = Kind(
    "Sequence",
    "Runs steps in order, with branches, loops and error handling.",
    Sequence,
    SequenceConfig,
    "Telo.Runnable",
    call_names=lambda _: ["inputs", "steps", "error"],
    check=_check,
)
