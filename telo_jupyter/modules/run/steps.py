"""The forms of a step, and the mistakes in them that show before anything runs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field

from telo_jupyter.plugin import Config, Map, Mistakes, PerCall, RefersTo, Resource
from telo_jupyter.plugin.steps import (
    Invocation,
    check_conditions,
    check_step_name,
    check_step_reads,
    reads_under,
)

Computed = Annotated[Any, PerCall()]

#: The key that gives a step its form, the keys that it then needs, and those that it may have.
FORMS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "invoke": ((), ("inputs", "when", "retry", "timeout")),
    "value": ((), ()),
    "if": (("then",), ("elseif", "else")),
    "while": (("do",), ()),
    "switch": (("cases",), ("default",)),
    "try": ((), ("catch", "finally", "when")),
    "throw": ((), ()),
}
_KEYS = {key for form, (needs, may) in FORMS.items() for key in (form, *needs, *may)}
_BLOCKS = ("then", "else", "do", "default", "try", "catch", "finally")


class Throw(Config):
    code: Computed = Field(description="The error's code.")
    message: Computed = Field(None, description="The error's message. Default: the code.")
    data: Computed = Field(None, description="What a catch reads as `error.data`.")


class Branch(Config):
    if_: Computed = Field(alias="if", description="The condition.")
    then: list[Step] = Field(description="The steps that run if it is true.")


class Step(Invocation):
    name: str = Field(description="Later steps read `steps.<name>.result`.")
    invoke: Annotated[Resource | None, RefersTo("Telo.Executable")] = Field(
        None, description="Call this with `inputs`, and store its result."
    )
    value: Computed = Field(None, description="Store this value.")
    if_: Computed = Field(None, alias="if", description="Run `then` if this is true.")
    then: list[Step] = Field([], description="The steps of `if`.")
    elseif: list[Branch] = Field([], description="Further conditions, tested in order.")
    else_: list[Step] = Field([], alias="else", description="The steps if no condition is true.")
    while_: Computed = Field(None, alias="while", description="Repeat `do` while this is true.")
    do: list[Step] = Field([], description="The steps of `while`.")
    switch: Computed = Field(None, description="The value that, as a text, selects a case.")
    cases: dict[str, list[Step]] = Field({}, description="The steps for each value of `switch`.")
    default: list[Step] | None = Field(None, description="The steps if no case matches.")
    try_: list[Step] = Field([], alias="try", description="Steps whose failure `catch` handles.")
    catch: list[Step] | None = Field(None, description="Run if `try` fails; they see `error`.")
    finally_: list[Step] = Field(
        [], alias="finally", description="Always run; `error` is the failure, or null."
    )
    throw: Throw | None = Field(None, description="Fail with a coded error.")

    @property
    def form(self) -> str | None:
        given = {name.removesuffix("_") for name in self.model_fields_set}
        return next((form for form in FORMS if form in given), None)


def check_steps(steps: Any, outputs: Any, mistakes: Mistakes) -> None:
    """`outputs` is whatever else reads the results of these steps."""
    found = list(_nested(steps, handling=False))
    # A step with no form is a mistake already, and may have been meant to store a result.
    controls = FORMS.keys() - {"invoke", "value"}
    stored = [str(step.get("name")) for step, _ in found if not controls & step.keys()]
    if isinstance(steps, list):
        check_step_reads([steps, outputs], stored, mistakes)
    check_no_error_read(outputs, mistakes)
    for step, handling in found:
        check_step_name(step, mistakes)
        _check_form(step, mistakes)
        for each in [step, *_maps(step.get("elseif"))]:
            check_conditions(each, mistakes)
            if not handling:
                own = each.keys() - {*_BLOCKS, "elseif", "cases"}
                check_no_error_read([each[key] for key in own & _KEYS], mistakes)


def check_no_error_read(node: Any, mistakes: Mistakes) -> None:
    for expression, (root, _) in reads_under(node):
        if root == "error":
            message = "'error' exists only inside 'catch', 'finally' and 'catches'."
            mistakes.add("CEL_UNKNOWN_FIELD", message, expression.position)


def _maps(node: Any) -> list[Map]:
    return [item for item in node if isinstance(item, Map)] if isinstance(node, list) else []


def _nested(steps: Any, handling: bool) -> Iterator[tuple[Map, bool]]:
    """Every step at any depth, and whether it is inside a `catch` or a `finally`."""
    for step in _maps(steps):
        yield step, handling
        for key in _BLOCKS:
            yield from _nested(step.get(key), handling or key in ("catch", "finally"))
        cases = step["cases"].values() if isinstance(step.get("cases"), Map) else ()
        for block in [*cases, *(branch.get("then") for branch in _maps(step.get("elseif")))]:
            yield from _nested(block, handling)


def _check_form(step: Map, mistakes: Mistakes) -> None:
    forms = [key for key in step if key in FORMS]
    is_misspelt = bool(step.keys() - _KEYS - {"name"})
    if not forms:
        if not is_misspelt:
            message = f"A step needs one of: {', '.join(FORMS)}."
            mistakes.add("SCHEMA_VIOLATION", message, step.position)
        return
    form = forms[0]
    needs, may_have = FORMS[form]
    if form == "throw" and step[form] is None:
        mistakes.add("SCHEMA_VIOLATION", "'throw' needs a code: {code: ...}.", step.key_at[form])
    for key in needs:
        if key not in step and not is_misspelt:
            mistakes.add("SCHEMA_VIOLATION", f"'{form}' needs '{key}'.", step.key_at[form])
    for key in step:
        if key in _KEYS and key not in (form, *needs, *may_have):
            message = f"A step with '{form}' takes no '{key}'."
            if key == "when":
                message += " Put the step inside an 'if' step."
            elif key in FORMS:
                message += " Start another step with '- name:'."
            mistakes.add("SCHEMA_VIOLATION", message, step.key_at[key])
