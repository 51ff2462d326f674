"""Takes the README's screenshots, in JupyterLab with the default local model.

From the project's folder: python -m docs.images.take [evaluation] [batch] [sources] [agent]
"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.lab import Lab

MODEL = """%%telo
kind: Local.Model
metadata: {name: Smol}
options: {temperature: 0}"""
WARM_UP = "%ai_text Smol -o maxTokens=1 Load the model."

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

# The reviews are made up, and their labels are model-labelled.
REVIEWS = """import pandas as pd

liked = [
    "Wonderful coffee, the best in town.",
    "I loved the carrot cake.",
    "Friendly people, and they remember your order.",
    "Not bad at all.",
    "I meant to stay ten minutes and stayed all day.",
    "Worth every minute in the queue.",
    "Nothing to complain about.",
    "The scones are dangerously good.",
    "We came back twice that week.",
    "Quiet enough to work in.",
]
disliked = [
    "My tea was cold and tasted awful.",
    "The sandwich was stale. Never again.",
    "Forty minutes for a toast.",
    "It used to be good.",
    "They forgot our order.",
    "Nice chairs, shame about the food.",
    "Nine euros for that?",
    "The music was too loud to talk.",
    "I have had better from a machine.",
    "Sticky tables.",
]
reviews = pd.DataFrame(
    [row for good, bad in zip(liked, disliked) for row in ((good, "positive"), (bad, "negative"))],
    columns=["review", "label"],
)"""

PROMPTS = """%%telo
kind: Ai.Prompt
metadata: {name: Sentiment}
model: !ref Smol
system: Say whether a café's review is positive or negative.
template: "Review: ${{ inputs.review }}"
schema: {enum: [positive, negative]}
---
kind: Ai.Prompt
metadata: {name: Terse}
model: !ref Smol
template: ${{ inputs.review }}
schema: {enum: [positive, negative]}"""

LIBRARIAN = """%%telo
kind: Ai.Text
metadata: {name: Librarian}
model: !ref Smol
context: {kind: Docs.Index, sources: ["docs/*.md"]}"""
#: The pages of the manual that it reads.
PAGES = ["binder.md", "recording.md", "views.md"]

#: For each picture, the cells that run out of view and those that it shows.
SCENES = {
    "evaluation": ([REVIEWS, PROMPTS], ["%ai_eval Sentiment,Terse reviews --expected label"]),
    "batch": ([REVIEWS, PROMPTS], ["%ai_map Sentiment reviews --confidence --fresh --into labels"]),
    "sources": ([], [LIBRARIAN, "%ai_stream Librarian How much memory does Binder allow?"]),
    "agent": (
        [],
        [
            TOOLS,
            ANALYST,
            "%ai_agent Analyst --into run How many people live in each city of Portugal?",
        ],
    ),
}


def take(lab, name):
    hidden, shown = SCENES[name]
    hidden = ["%load_ext telo_jupyter", MODEL, WARM_UP, *hidden]
    cells = [*hidden, *shown, ""]
    notebook = lab.open(name, cells)
    last = len(cells) - 2
    notebook.run(*range(last + 1))
    if name in ("agent", "sources"):
        notebook.output(last).locator("summary").first.click()
    # The active cell has a frame and a toolbar, so the empty last one takes them.
    notebook.cell(last + 1).click()
    top, bottom = (notebook.cell(index).bounding_box() for index in (len(hidden), last))
    clip = top | {"height": bottom["y"] + bottom["height"] - top["y"]}
    notebook.page.screenshot(path=Path(__file__).with_name(f"{name}.png"), clip=clip)
    notebook.close()


if __name__ == "__main__":
    with TemporaryDirectory() as folder, Lab(folder, size=(940, 1800), scale=2) as lab:
        (Path(folder) / "docs").mkdir()
        for page in PAGES:
            shutil.copy(Path(__file__).parents[1] / page, Path(folder) / "docs")
        for scene in sys.argv[1:] or SCENES:
            take(lab, scene)
