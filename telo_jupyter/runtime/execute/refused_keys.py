"""When a server refuses a key: saying where it came from, and not using a typed one again."""

from telo_jupyter.errors import ERR_AUTHENTICATION, TeloError
from telo_jupyter.runtime.execute.context import ControllerContext
from telo_jupyter.runtime.execute.evaluation import Evaluation

_HEADING = "Where the key is from:"


def is_a_refused_key(failure: TeloError) -> bool:
    status = failure.data.get("status") if isinstance(failure.data, dict) else None
    return failure.code == ERR_AUTHENTICATION or status == 401


def note_refused_keys(
    failure: TeloError, evaluation: Evaluation, context: ControllerContext
) -> None:
    environment = evaluation.runtime.environment
    origins = {}
    for variable in context.key_variables():
        if origin := environment.origin(variable, context.directory):
            origins[variable] = f"  {variable} {origin}."
    for variable, (name, directory) in evaluation.secrets.items():
        origin = environment.origin(variable, directory) or "is not set"
        origins[variable] = f"  secrets.{name} reads {variable}, which {origin}."
    # One failure may pass through several resources, and each may have read the key.
    if origins and _HEADING not in failure.message:
        failure.message = "\n".join([failure.message, _HEADING, *origins.values()])
        failure.args = (failure.code, failure.message, failure.data)
    environment.forget_refused([*evaluation.secrets, *context.secrets])
