"""Files of format 1, with scripted answers. Every later release must replay them as they are."""

from pathlib import Path

import pytest

SAMPLE = Path(__file__).with_name("recorded-by-0.1.0.jsonl")
MANIFEST = """
kind: AiOpenai.OpenaiModel
metadata: {name: M}
model: scripted
options: {temperature: 0.5}
---
kind: Ai.Agent
metadata: {name: A}
model: !ref M
system: Be brief.
toolProviders: [{provider: {kind: Python.Tools, functions: [capital]}}]
"""


def ask_everything(telo, names):
    def capital(country: str):
        """Names a country's capital."""
        return telo["M"].invoke(prompt=f"Capital of {country}?").text

    names["capital"] = capital
    telo.declare(MANIFEST)
    model, picture = telo["M"], {"type": "image", "data": b"pixels", "mediaType": "image/png"}
    answers = [
        [part.get("delta") for part in model.stream(prompt="Olá")],
        model.invoke(prompt="Olá").text,
        model.invoke(prompt=["How many?", picture], schema={"type": "integer"}).value,
    ]
    return [*answers, list(telo["A"].map(["Peru"], prompt=str).text)]


def test_a_recording_of_the_first_release_replays(telo, names):
    telo.record(SAMPLE, "replay")
    assert ask_everything(telo, names) == [["Hm.", "Bom", " dia", None], "Oi", 3, ["Lima."]]


def ask_what_the_second_release_added(telo):
    telo.declare(MANIFEST)
    model = telo["M"]
    choice = model.invoke(prompt="Well?", schema={"enum": ["yes", "no"]}, confidence=True)
    rows = model.map(["cut", "whole"], prompt=str, concurrency=1)
    return [
        model.invoke(prompt="How many?", schema={"type": "integer"}).value,
        (choice.value, round(choice.confidence, 2)),
        list(rows.error.isna()),
    ]


@pytest.mark.filterwarnings("ignore:.*1 of 2 rows")
def test_a_recording_of_the_second_release_replays(telo):
    telo.record(SAMPLE.with_name("recorded-by-0.2.0.jsonl"), "replay")
    assert ask_what_the_second_release_added(telo) == [3, ("yes", 0.75), [False, True]]
