"""What a resource is, in a form that is the same on every machine and holds no credential."""

from typing import Any

from telo_jupyter.plugin import Json, Kind, Resource
from telo_jupyter.plugin.schemas import with_defaults
from telo_jupyter.runtime.compile import kinds
from telo_jupyter.runtime.compile.declaration import Declaration
from telo_jupyter.runtime.compile.kinds import DefinedKind
from telo_jupyter.runtime.execute.evaluation import Evaluation
from telo_jupyter.runtime.execute.host import Host
from telo_jupyter.secrets.masking import REDACTED


async def settings_of(runtime: Host, declaration: Declaration) -> Json:
    """`{kind, ...fields}`. A definition with `base` gives those of the kind that it stands for."""
    evaluation = Evaluation(runtime, declaration.label, without_secrets=True)
    names: Json = {}
    own_name = declaration.name
    keys: list[str] = []
    while True:
        keys += declaration.typed_keys
        values = await evaluation.fields(declaration, names)
        kind = kinds.implementation(declaration.kind) or declaration.kind
        values = _with_defaults(kind, values)
        if not (isinstance(kind, DefinedKind) and kind.base):
            break
        declaration, names = kind.base, {"self": {"name": own_name, **values}}

    async def portable(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: await portable(member) for key, member in value.items()}
        if isinstance(value, list):
            return [await portable(item) for item in value]
        if isinstance(value, Resource):
            return await value.instance.settings()
        if not isinstance(value, str):
            return value if isinstance(value, int | float | bytes | None) else str(value)
        for key in keys:
            value = value.replace(key, REDACTED) if key == value or len(key) >= 8 else value
        return value

    for name in kind.credential_fields:
        values.pop(name, None)
    return {"kind": kinds.usual_name(kind), **await portable(values)}


def _with_defaults(kind: Kind, values: Json) -> Any:
    if isinstance(kind, DefinedKind):
        return with_defaults(kind.schema, values)
    fields = kind.config.model_fields.items()
    texts = {f.alias or name: f.default for name, f in fields if isinstance(f.default, str)}
    return texts | values
