"""How often an answer from a Docs.Index holds the gold span, on a file in SQuAD's format."""

import argparse
import json
import random
import re
import tempfile
from contextlib import chdir
from pathlib import Path

from telo_jupyter import Telo
from telo_jupyter.modules.local.named import DEFAULT_MODEL

#: Of the shuffled questions, so many at the start were used to choose the wording.
TUNING = 38
ASKERS = """
{kind: Ai.Text, metadata: {name: WithContext}, model: !ref Model, context: !ref Documents}
---
kind: Ai.Agent
metadata: {name: WithTool}
model: !ref Model
onMaxSteps: return
toolProviders: [{provider: !ref Documents}]
"""


def declare(telo: Telo, paragraphs: list[dict], arguments: argparse.Namespace) -> None:
    """Each paragraph is a file, with no title."""
    for number, paragraph in enumerate(paragraphs):
        Path(f"{number}.txt").write_text(paragraph["context"], encoding="utf-8")
    model = {"kind": "Local.Model", "metadata": {"name": "Model"}, "model": arguments.model}
    telo.declare(json.dumps(model | {"threads": arguments.threads, "options": {"temperature": 0}}))
    index = {"kind": "Docs.Index", "metadata": {"name": "Documents"}, "sources": ["*.txt"]}
    embedding = {"kind": "Local.Embedding", "threads": arguments.threads}
    telo.declare(json.dumps(index | {"embedding": embedding}))
    telo.declare(ASKERS)


def words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.lower()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--limit", type=int, default=100, help="how many questions")
    parser.add_argument("--agent", action="store_true", help="a search tool in place of context")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    articles = json.loads(arguments.file.read_bytes())["data"]
    paragraphs = [paragraph for article in articles for paragraph in article["paragraphs"]]
    questions = [question for paragraph in paragraphs for question in paragraph["qas"]]
    random.Random(0).shuffle(questions)
    questions = questions[TUNING:][: arguments.limit]
    right = nearly = searched = 0
    with tempfile.TemporaryDirectory() as folder, chdir(folder), Telo() as telo:
        declare(telo, paragraphs, arguments)
        asker = telo["WithTool" if arguments.agent else "WithContext"]
        for question in questions:
            result = asker.invoke(prompt=question["question"])
            spans = [answer["text"] for answer in question["answers"]]
            is_right = any(span.lower() in result.text.lower() for span in spans)
            right, searched = right + is_right, searched + bool(result.sources)
            nearly += any(words(span) in words(result.text) for span in spans)
            print("right" if is_right else "WRONG", spans[0], repr(result.text), flush=True)
    count = len(questions)
    print(f"{right} of {count} ({right / count:.0%}) hold the gold span")
    print(f"{nearly} do if punctuation is left aside, and {searched} had passages")


if __name__ == "__main__":
    main()
