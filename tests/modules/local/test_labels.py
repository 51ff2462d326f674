"""The words in which a local model is shown choices."""

import pytest

from telo_jupyter.modules.local.labels import messages_for_choices

TEAM = {"enum": ["billing", "repair, or parts"]}
URGENT = {"type": "boolean", "description": "Whether it cannot wait."}


def record(**fields):
    return {"type": "object", "properties": fields, "required": list(fields)}


def shown(schema, earlier_answer="None."):
    turns = [("system", "Be fair."), ("user", '"billing"'), ("assistant", earlier_answer)]
    messages = [{"role": role, "content": content} for role, content in turns]
    return [each["content"] for each in messages_for_choices(messages, schema)]


def test_the_choices_follow_the_system_text_one_to_a_line():
    assert shown(TEAM)[0] == (
        "Be fair.\n\nReply with exactly one of these labels:\n- billing\n- repair, or parts"
    )
    assert shown(record(team=TEAM, urgent=URGENT))[0].split("\n\n") == [
        "Be fair.",
        "For team, reply with exactly one of these labels:\n- billing\n- repair, or parts",
        "Whether it cannot wait.\n"
        "For urgent, reply with exactly one of these labels:\n- true\n- false",
    ]


@pytest.mark.parametrize(
    ("schema", "answer", "lines"),
    [
        (TEAM, '"billing"', "Label: billing"),
        (record(team=TEAM), '{"team":"billing"}', "Label: billing"),
        (
            record(team=TEAM, urgent=URGENT),
            '{"urgent":false,"team":"billing"}',
            "team: billing\nurgent: false",
        ),
        ({"enum": ["1", 1, True]}, "true", "Label: true"),
        ({"enum": ["1", 1, True]}, '"1"', 'Label: "1"'),
    ],
)
def test_an_example_is_shown_in_the_form_that_is_scored(schema, answer, lines):
    assert shown(schema, answer)[1:] == ['"billing"', lines]


@pytest.mark.parametrize("schema", [TEAM, record(team=TEAM)])
@pytest.mark.parametrize("answer", ["Billing, I think.", '"sales"', "[1]", '{"a":1}', "null", ""])
def test_any_other_earlier_answer_stays_as_it_is(schema, answer):
    assert shown(schema, answer)[2] == answer
