"""What a model is shown when its chat template has no place for tools or their results.

Small models follow examples far better than instructions, so each prompt is mostly examples.
"""

import json
import re
import textwrap
from typing import Any

from telo_jupyter.errors import printable
from telo_jupyter.modules.local.transcript import Exchange, Round
from telo_jupyter.plugin import Json

MAX_STEPS = 4
STEP_CHARACTERS = 200
_DESCRIPTION_CHARACTERS = 200
_CONTEXT_CHARACTERS = 600

STEPS_GRAMMAR = f"""root ::= step ("\\n" step){{0,{MAX_STEPS - 1}}}
step ::= "- " [^\\n]+"""
NO_TOOL = "none: Small talk and general knowledge."

_SPLITS = [
    ("Whose song is Yesterday?", "- Whose song is Yesterday?"),
    (
        "How many emails are in Inbox and in Spam?",
        "- How many emails are in Inbox?\n- How many emails are in Spam?",
    ),
    ("Good morning!", "- Good morning!"),
    ("How old is the coach of Ajax?", "- Who is the coach of Ajax?\n- How old is that coach?"),
    ("My car is red. Find a route between Bonn and Ulm.", "- Find a route between Bonn and Ulm."),
    (
        "How long is the film Heat, and who directed it?",
        "- How long is the film Heat?\n- Who directed the film Heat?",
    ),
    (
        "Divide 84 by 6, then round the result.",
        "- Divide 84 by 6.\n- Round the result.",
    ),
    ("Play Help by the Beatles and tell me when done.", "- Play Help by the Beatles."),
]
_SINGER = "singer(title): Find who sings a song."
_COUNT_EMAILS = "count_emails(folder): Count the emails in a folder."
_REQUESTS = [
    (_SINGER, "Whose song is Yesterday?"),
    (NO_TOOL, "Why is the sky blue?"),
    (_COUNT_EMAILS, "Is there anything new in my Drafts?"),
    (NO_TOOL, "Good morning!"),
]
_ARGUMENTS = [
    (
        "Function: singer(title: string): Find who sings a song.\n"
        "Request: Whose song is Yesterday?",
        '{"title": "Yesterday"}',
    ),
    (
        "Function: age(person: string): Get the age of a person.\n"
        'Known: coach(team="Ajax") returned Jan Smit\n'
        "Request: How old is that coach?",
        '{"person": "Jan Smit"}',
    ),
    (
        'Function: resize(size: number, unit: "cm" | "in", to: "cm" | "in"): Change the unit.\n'
        "Request: My desk is 48 inches wide. What is that in centimetres?",
        '{"size": 48, "unit": "in", "to": "cm"}',
    ),
    (
        "Function: divide(x: number, y: number): Divide two numbers.\n"
        "Known: subtract(x=90, y=6) returned 84\n"
        "Request: Divide the result by 7.",
        '{"x": 84, "y": 7}',
    ),
]
_ANSWERS = [
    Round(
        "Which playlists do I have?",
        [Exchange("playlists", {}, '["Focus","Road Trip"]')],
        "Your playlists are Focus and Road Trip.",
    ),
    Round(
        "What is 18% of 7350?",
        [Exchange("percent", {"rate": 18, "of": 7350}, "1323.0")],
        "18% of 7350 is 1323.",
    ),
    Round(
        "Put on some jazz.",
        [Exchange("play", {"genre": "jazz"}, "Now playing So What")],
        "So What is now playing.",
    ),
    Round(
        "How did my savings change in May and in June?",
        [
            Exchange("change", {"month": "May"}, '{"percent":-2.5}'),
            Exchange("change", {"month": "June"}, '{"percent":4}'),
        ],
        "Your savings changed by -2.5% in May and by 4% in June.",
    ),
]
# Shown only after a failure: given the chance, a small model reports one that did not happen.
_FAILURE = Round(
    "Archive my Drafts folder.",
    [Exchange("archive", {"folder": "Drafts"}, "Error: the folder is locked")],
    "I could not archive Drafts: the folder is locked.",
)


def splitting(request: str) -> list[Json]:
    """Asks for a request as steps that each stand alone."""
    task = "Rewrite the request as a list of its separate questions."
    return _by_example(task, _SPLITS, excerpt(request, _CONTEXT_CHARACTERS))


def fit(summary: str, step: str) -> tuple[str, str, str]:
    """A message, the start of its answer, and the step as a request that suits the tool."""
    examples = "".join(f"Function: {tool}\nRequest: {request}\n\n" for tool, request in _REQUESTS)
    task = "Write a request that each function could answer."
    return task, f"{examples}Function: {summary}\nRequest:", f" {excerpt(step)}"


def naming(tools: list[Json], step: str, tool: Json | None) -> tuple[str, str, str]:
    """The other way round: the tool's name as the choice for the step."""
    listed = "\n".join([_SINGER, *map(summary, tools), _COUNT_EMAILS, NO_TOOL])
    examples = "".join(
        f"Request: {request}\nFunction: {re.split('[(:]', chosen)[0]}\n\n"
        for chosen, request in _REQUESTS
    )
    return (
        f"Match each request to the function it needs.\n\nFunctions:\n{listed}",
        f"{examples}Request: {excerpt(step)}\nFunction:",
        f" {tool['name'] if tool else 'none'}",
    )


def filling(tool: Json, step: str, known: list[str]) -> list[Json]:
    """Asks for a tool's arguments."""
    parameters = tool.get("parameters") or {}
    fields = _fields(tool)
    typed = ", ".join(f"{name}: {_type(field, parameters)}" for name, field in fields.items())
    lines = [f"Function: {tool['name']}({typed}): {tool.get('description', '')}"]
    lines += [f"  {name}: {f['description']}" for name, f in fields.items() if "description" in f]
    lines += [f"Known: {fact}" for fact in known]
    task = "Write the function's arguments for the request, as JSON."
    return _by_example(task, _ARGUMENTS, "\n".join([*lines, f"Request: {step}"]))


def answering(system: list[Json], rounds: list[Round], in_prose: bool) -> list[Json]:
    """The conversation, with each round's results inside its user message."""
    if in_prose and rounds[-1].exchanges:
        rounds = [*_ANSWERS, *([_FAILURE] if rounds[-1].failure else []), *rounds]
    messages = list(system)
    for round in rounds:
        request = round.request
        if results := "\n".join(map(fact, round.outcomes)):
            # After a long request the results would be too far back to be heeded.
            whole = f"{request}\n\n" if len(request) > STEP_CHARACTERS else ""
            question = _question(request) if whole else request
            request = f"{whole}{results}\n\nAnswer from these results: {question}"
        messages.append({"role": "user", "content": request})
        if round.answer:
            messages.append({"role": "assistant", "content": round.answer})
    return messages


def admitting(failure: Exchange) -> str:
    """The grammar of an answer that says what went wrong, in the tool's own words."""
    reason = excerpt(printable(failure.result.removeprefix("Error:")))
    return f'root ::= "I could not " [^\\n:.,]+ {_json(f": {reason}")}'


def summary(tool: Json) -> str:
    description = (tool.get("description") or "").strip().partition("\n\n")[0]
    short = textwrap.shorten(description, _DESCRIPTION_CHARACTERS, placeholder="...")
    return f"{tool['name']}({', '.join(_fields(tool))}): {short}".strip()


def fact(exchange: Exchange) -> str:
    arguments = ", ".join(f"{name}={_json(value)}" for name, value in exchange.arguments.items())
    return f"{exchange.name}({arguments}) returned {exchange.result}"


def excerpt(text: str, limit: int = STEP_CHARACTERS) -> str:
    """One line of `text`. Of a long one, the two ends, where people put the question."""
    line = " ".join(text.split())
    return line if len(line) <= limit else f"{line[: limit // 2]} ... {line[-limit // 2 :]}"


def _question(request: str) -> str:
    lines = request.strip().splitlines() or [""]
    return excerpt(next((line for line in reversed(lines) if line.endswith("?")), lines[0]))


def _by_example(task: str, examples: list[tuple[str, str]], request: str) -> list[Json]:
    messages = [{"role": "system", "content": task}]
    for asked, answered in examples:
        messages += [{"role": "user", "content": asked}, {"role": "assistant", "content": answered}]
    return [*messages, {"role": "user", "content": request}]


def _fields(tool: Json) -> dict[str, Json]:
    fields = (tool.get("parameters") or {}).get("properties") or {}
    return {name: field if isinstance(field, dict) else {} for name, field in fields.items()}


def _type(field: Json, root: Json) -> str:
    if "$ref" in field:
        field = root.get("$defs", {}).get(field["$ref"].rpartition("/")[2], {})
    if "enum" in field:
        return " | ".join(map(_json, field["enum"]))
    kind = field.get("format") or field.get("type") or "any"
    return kind if isinstance(kind, str) else " | ".join(kind)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
