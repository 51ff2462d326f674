import datetime

import pytest
from pydantic import BaseModel

from telo_jupyter import InvokeError
from tests.support.scripted import calls, scripted


class Trip(BaseModel):
    city: str
    day: datetime.date


GOOD = '{"city": "Porto", "day": "2026-05-01"}'
TRIP = Trip(city="Porto", day=datetime.date(2026, 5, 1))


@pytest.mark.parametrize(
    "text",
    [GOOD, f"```json\n{GOOD}\n```", f"Here:\r\n```\r\n{GOOD}\r\n```\r\nDone.", f"```{GOOD}```"],
)
def test_an_answer_becomes_the_model_fenced_or_not(telo, text):
    model = scripted(telo, text)
    result = telo["M"].invoke(prompt="x", schema=Trip)
    assert (result.value, result.text) == (TRIP, text)
    assert result["value"] == {"city": "Porto", "day": "2026-05-01"}
    assert [request["schema"] for request in model.requests] == [Trip.model_json_schema()]


def test_an_invalid_answer_is_sent_back_and_never_streamed(telo):
    model = scripted(telo, '{"city": "Porto"}', GOOD)
    stream = telo["M"].stream(prompt="x", schema=Trip)
    assert "".join(part.get("delta", "") for part in stream) == GOOD
    assert "day: Field required" in model.requests[1]["messages"][-1]["content"]
    assert (stream.result.value, stream.result.usage.total_tokens) == (TRIP, 12)


def test_after_three_tries_it_fails_with_the_raw_text(telo):
    model = scripted(telo, "NaN", "[]", "Porto")
    telo.declare("kind: Ai.Text\nmetadata: {name: T}\nmodel: !ref M\nschema: {type: number}")
    with pytest.raises(InvokeError, match="after 3 tries") as caught:
        telo["T"].invoke(prompt="x")
    assert (caught.value.code, len(model.requests)) == ("ERR_SCHEMA_MISMATCH", 3)
    assert (caught.value.partial.text, caught.value.partial.value) == ("Porto", None)


def test_a_cut_answer_is_no_value_even_where_it_parses(telo):
    model = scripted(telo, {"text": "12", "finishReason": "length"})
    with pytest.raises(InvokeError, match="cut by the token limit"):
        telo["M"].invoke(prompt="x", schema={"type": "integer"})
    assert len(model.requests) == 1


def test_an_agents_last_answer_is_typed(telo, names):
    names["today"] = lambda: "2026-05-01"
    scripted(telo, calls(("today", {})), "Porto!", GOOD)
    telo.declare(
        "kind: Ai.Agent\nmetadata: {name: A}\nmodel: !ref M\nmaxSteps: 2\n"
        "toolProviders: [{provider: {kind: Python.Tools, functions: [today]}}]"
    )
    result = telo["A"].invoke(prompt="x", schema=Trip)
    assert (result.value, len(result.steps)) == (TRIP, 1)


@pytest.mark.parametrize("schema", [TRIP, "int", {"type": "text"}, {"city": "string"}])
def test_what_is_no_schema_is_refused_before_the_call(telo, schema):
    model = scripted(telo)
    with pytest.raises(InvokeError) as caught:
        telo["M"].invoke(prompt="x", schema=schema)
    assert (caught.value.code, model.requests) == ("ERR_INVALID_SCHEMA", [])
