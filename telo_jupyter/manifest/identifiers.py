"""The names that an expression can read."""

import re
from typing import Any

_RESERVED = re.compile(
    "as|break|const|continue|else|false|for|function|if|import|in|let|loop|namespace|null"
    "|package|return|true|var|void|while"
)


def name_fault(name: Any) -> str | None:
    if not isinstance(name, str) or not re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name):
        return "A name has ASCII letters, digits and '_' only, and starts with no digit."
    return f"'{name}' is reserved in expressions." if _RESERVED.fullmatch(name) else None
