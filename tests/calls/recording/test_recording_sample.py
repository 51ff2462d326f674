"""A file of format 1, with scripted answers. Every later release must replay it as it is."""

from pathlib import Path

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
