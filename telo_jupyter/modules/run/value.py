"""`Run.Value`: a value computed from the inputs."""

from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter
from typing import Any

from pydantic import ConfigDict, Field

from telo_jupyter.modules.run.steps import Computed
from telo_jupyter.plugin import Context, Json, Kind, Map, Mistakes, TypedConfig, name_fault
from telo_jupyter.plugin.steps import reads_under

_IN_SCOPE = ("inputs", "variables", "secrets", "resources", "module", "ports")
_OPTIONAL_FIELDS = ("bindings", "inputType", "outputType")


class ValueConfig(TypedConfig):
    # Telo tolerates unknown fields on this kind, and its manifests rely on that.
    model_config = ConfigDict(extra="ignore")

    value: Computed = Field(description="What a call gives, with its expressions evaluated.")
    bindings: dict[str, Computed] = Field(
        {}, description="Values read by bare name, each computed when it is first used."
    )
    inputs: Computed = Field(None, description="Has no effect. Declare inputs with `inputType`.")


class _NotComputed(BaseException):
    """Reading a name is sync, so it stops with this to have a binding computed first."""


class _Names(dict[str, Any]):
    def __init__(self, inputs: Json, bindings: Json) -> None:
        super().__init__(dict.fromkeys(bindings, _NotComputed), inputs=inputs)

    def __getitem__(self, name: str) -> Any:
        value = super().__getitem__(name)
        if value is _NotComputed:
            raise _NotComputed(name)
        return value


class Value:
    def __init__(self, config: ValueConfig, context: Context) -> None:
        self.config = config
        self.context = context

    async def invoke(self, inputs: Json) -> Any:
        return await self._computed(self.config.value, _Names(inputs, self.config.bindings))

    async def _computed(self, field: Any, names: _Names) -> Any:
        while True:
            try:
                return await self.context.evaluate(field, names)
            except _NotComputed as missing:
                name = missing.args[0]
            names[name] = await self._computed(self.config.bindings[name], names)


def _bindings(fields: Json) -> Json:
    return fields["bindings"] if isinstance(fields.get("bindings"), Map) else {}


def _check(fields: Map, mistakes: Mistakes) -> None:
    for key in fields:
        close = get_close_matches(key, _OPTIONAL_FIELDS, n=1, cutoff=0.8)
        if close and key not in _OPTIONAL_FIELDS:
            message = f"Run.Value has no field '{key}'. Did you mean '{close[0]}'?"
            mistakes.add("SCHEMA_VIOLATION", message, fields.key_at[key])
    uses = {}
    for name, value in _bindings(fields).items():
        at = fields["bindings"].key_at[name]
        if name in _IN_SCOPE:
            mistakes.add("INVALID_NAME", f"'{name}' is in scope already. Choose another name.", at)
        elif fault := name_fault(name):
            mistakes.add("INVALID_NAME", fault, at)
        else:
            uses[name] = {root for _, (root, _) in reads_under(value)}
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        message = f"These bindings use each other in a circle: {' → '.join(cycle)}."
        mistakes.add("REFERENCE_CYCLE", message, fields["bindings"].key_at[cycle[0]])


VALUE = Kind(
    "Value",
    "Gives a value of any shape, computed from its inputs.",
    Value,
    ValueConfig,
    "Telo.Invocable",
    call_names=lambda fields: ["inputs", *_bindings(fields)],
    check=_check,
)
