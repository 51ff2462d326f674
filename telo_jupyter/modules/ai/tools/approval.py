"""Asking a person before a tool runs."""

import json
import secrets

from telo_jupyter.modules.ai.result import ToolRun
from telo_jupyter.modules.ai.session import calling
from telo_jupyter.plugin import Context

_ANSWERS = {
    "y": "yes",
    "yes": "yes",
    "n": "no",
    "no": "no",
    "": "no",
    "a": "always",
    "always": "always",
}
_MAX_TRIES = 3


class Approver:
    """Belongs to one agent. "Always" holds until that agent is changed."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._always: set[str] = set()

    async def refusal(self, call: ToolRun) -> str | None:
        """Why the call may not run, in words for the model and the trace."""
        call.is_always_allowed = call.name in self._always
        if calling().approve_all or call.is_always_allowed:
            return None
        call.state, call.approval_id = "waiting", secrets.token_hex(8)
        question = f"Run {_as_shown(call)}? [y]es, [n]o, [a]lways for this tool: "
        for _ in range(_MAX_TRIES):
            typed = await self._context.ask(question, approval_id=call.approval_id)
            if typed is None:
                return (
                    f'"{call.name}" needs approval, and nobody is there to give it, so it was not '
                    "run. An unattended run needs --approve all, or approve: []."
                )
            answer = _ANSWERS.get(typed.strip().lower())
            if answer == "always":
                self._always.add(call.name)
            if answer in ("yes", "always"):
                return None
            if answer == "no":
                break
        return f'the user did not allow this call of "{call.name}", so it was not run.'


def _as_shown(call: ToolRun) -> str:
    """Whole, and with nothing invisible: the person must see exactly what would run."""
    text = f"{call.name}({json.dumps(call.arguments, ensure_ascii=False, default=repr)})"
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
