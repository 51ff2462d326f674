"""Takes the README's screenshots, in JupyterLab with the default local model.

From the project's folder: python -m docs.images.take [stream] [agent]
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
system: You teach Python. Be brief."""

TOOLS = '''import pandas as pd

people = pd.Series({"Lisbon": 545_923, "Porto": 231_800, "Braga": 193_333})

def population(city: str) -> int:
    """The number of people who live in a city."""
    return people[city]'''

ANALYST = """%%telo
kind: Ai.Agent
metadata: {name: Analyst}
model: !ref Smol
toolProviders:
  - provider: {kind: Python.Tools, functions: [population]}"""

#: For each picture, the cells that run out of view and those that it shows.
SCENES = {
    "stream": ([], [TUTOR, "%ai_stream Tutor How do I reverse a string?"]),
    "agent": (
        [TUTOR, "%ai_text Smol -o maxTokens=1 Load the model."],
        [TOOLS, ANALYST, "%ai_agent Analyst How many people live in Porto, and how many in Braga?"],
    ),
}


def take(lab, name):
    hidden, shown = SCENES[name]
    cells = ["%load_ext telo_jupyter", *hidden, *shown, ""]
    notebook = lab.open(name, cells)
    last = len(cells) - 2
    notebook.run(*range(last + 1))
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
