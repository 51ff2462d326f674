"""Typed answers that are not quite JSON."""

import json

import pytest

from telo_jupyter.modules.ai.chat.answer_type import AnswerType
from tests.support.scripted import scripted

RECORD = {"type": "object", "required": ["a"]}
LABEL = {"enum": ["positive", "negative", "None"]}
TEXT = {"type": "string"}
NUMBERS = {"type": "array", "items": {"type": "integer"}}


@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        (RECORD, 'Here\'s {the} answer [1]: {"a": "}"} Hope it\'s fine :-[ ok', {"a": "}"}),
        (RECORD, "{a: [True, None,], 'b': 'it\\'s \"x\"',}", {"a": [True, None], "b": 'it\'s "x"'}),
        (RECORD, '{"a": "x\ny, ] // True" // it\'s\n /* } */}', {"a": "x\ny, ] // True"}),
        (RECORD, 'Not {"b": 1} but {"a": 1}, so {a: 1}', {"a": 1}),
        (LABEL, "positive\n", "positive"),
        (LABEL, "**Negative.**", "negative"),
        (LABEL, "None", "None"),
        (LABEL, 'So: {"value": "positive"}', "positive"),
        (TEXT, "'Porto'", "Porto"),
        (NUMBERS, "They are [1, 2].", [1, 2]),
        ({"type": "boolean"}, "True", True),
        (bool, "False.", False),
        (float, "**-4.5**.", -4.5),
    ],
)
def test_it_is_read(schema, text, value):
    assert AnswerType.of(schema).read(text) == value


@pytest.mark.parametrize(
    ("schema", "text"),
    [
        (RECORD, '{"a": 1} or {"a": 2}'),
        (RECORD, '{"a": "cu'),
        (RECORD, '{"b": {"a": 1}, "a": '),
        (RECORD, 'Like {"a": 1}. Mine: {"a": 2'),
        (RECORD, '{"a": }'),
        (RECORD, '{"a": 1 2}'),
        (RECORD, '{"a": NaN}'),
        (LABEL, "not positive"),
        (TEXT, '"It was cu'),
        (TEXT, ""),
        (TEXT, "I'm sorry, I can't help with that."),
        (str | None, "The city is Porto."),
        (float, ".5"),
        (int, "1,000"),
        (NUMBERS, "I cannot tell [1]."),
    ],
)
def test_nothing_is_guessed(schema, text):
    with pytest.raises(ValueError, match=r"not JSON|2 answers"):
        AnswerType.of(schema).read(text)


def test_a_recorded_correction_is_still_followed(telo, tmp_path):
    def converse():
        first = telo["M"].invoke(prompt="x", schema=RECORD)
        return first.value, telo["M"].invoke(after=first, prompt="more").text

    scripted(telo, "So: {a: 1}", '{"a": 2}', "Done")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(AnswerType, "read", AnswerType.read_strictly)
        telo.record(path := tmp_path / "r.jsonl")
        assert converse() == ({"a": 2}, "Done")
    entries = [json.loads(line) for line in path.read_text().splitlines()]
    assert entries[0].pop("lenient")
    path.write_text("".join(json.dumps(each, separators=(",", ":")) + "\n" for each in entries))
    telo.record(path, "replay")
    assert converse() == ({"a": 2}, "Done")


def test_a_loose_answer_costs_one_call_and_replays(telo, tmp_path):
    model = scripted(telo, "So: {a: 1}")
    for mode in ("auto", "replay"):
        telo.record(tmp_path / "r.jsonl", mode)
        assert telo["M"].invoke(prompt="x", schema=RECORD).value == {"a": 1}
    assert len(model.requests) == 1
