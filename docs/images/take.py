"""Takes the README's screenshots, in JupyterLab with the default local model.

From the project's folder: python -m docs.images.take [stream] [agent] [batch]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.lab import Lab

TUTOR = """%%telo
kind: Local.Model
metadata: {name: Smol}
options: {temperature: 0}
---
kind: Ai.Text
metadata: {name: Tutor}
model: !ref Smol
system: You teach Python. Explain briefly, with an example."""

TOOLS = '''import pandas as pd

census = pd.DataFrame({
    "city": ["Lisbon", "Porto", "Madrid"],
    "country": ["Portugal", "Portugal", "Spain"],
    "people": [545_923, 231_800, 3_305_408],
})

def cities(country: str) -> pd.DataFrame:
    """The cities of a country, and how many people live in each."""
    return census[census.country == country]'''

ANALYST = """%%telo
kind: Ai.Agent
metadata: {name: Analyst}
model: !ref Smol
toolProviders:
  - provider: {kind: Python.Tools, functions: [cities]}"""

REVIEWS = """from typing import Literal

import pandas as pd

reviews = pd.DataFrame({"text": [
    "Wonderful coffee, the best in town.",
    "I loved the carrot cake.",
    "My tea was cold and tasted awful.",
    "The sandwich was stale. Never again.",
    "Friendly people, and they remember your order.",
    "Great espresso, and quick too!",
]})
Sentiment = Literal["positive", "negative"]"""

LABELLING = """%%ai_map Smol reviews --schema Sentiment --into labels
Is this review positive or negative? ${{ row.text }}"""

#: For each picture, the cells that run out of view and those that it shows.
SCENES = {
    "stream": ([], [TUTOR, "%ai_stream Tutor How do I reverse a string?"]),
    "agent": (
        [TUTOR, "%ai_text Smol -o maxTokens=1 Load the model."],
        [
            TOOLS,
            ANALYST,
            "%ai_agent Analyst --into run How many people live in each city of Portugal?",
        ],
    ),
    "batch": ([TUTOR, "%ai_text Smol -o maxTokens=1 Load the model.", REVIEWS], [LABELLING]),
}


def take(lab, name):
    hidden, shown = SCENES[name]
    cells = ["%load_ext telo_jupyter", *hidden, *shown, ""]
    notebook = lab.open(name, cells)
    last = len(cells) - 2
    notebook.run(*range(last + 1))
    for card in notebook.output(last).locator("summary").all():
        card.click()
    # The active cell has a frame and a toolbar, so the empty last one takes them.
    notebook.cell(last + 1).click()
    top, bottom = (notebook.cell(index).bounding_box() for index in (len(hidden) + 1, last))
    clip = top | {"height": bottom["y"] + bottom["height"] - top["y"]}
    notebook.page.screenshot(path=Path(__file__).with_name(f"{name}.png"), clip=clip)
    notebook.close()


if __name__ == "__main__":
    with TemporaryDirectory() as folder, Lab(folder, size=(940, 1800), scale=2) as lab:
        for scene in sys.argv[1:] or SCENES:
            take(lab, scene)
