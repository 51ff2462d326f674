"""Measure Docs.Index: how well it ranks, how fast it indexes, and how fast it searches."""

import argparse
import json
import os
import resource
import statistics
import tempfile
import time
import zlib
from collections.abc import Callable
from pathlib import Path

import apsw
import numpy as np
import sqlite_vec

from telo_jupyter import Telo
from telo_jupyter.modules.docs.ranking import CANDIDATES
from telo_jupyter.plugin.system import indexes

DIMENSIONS = 384
PARAGRAPHS_PER_TURN = 20
PASSAGES_PER_FILE = 50
QUERIES = 30


def ranking(telo: Telo, arguments: argparse.Namespace) -> None:
    """Each paragraph is a file, with no title."""
    paragraphs = _paragraphs(arguments.file)
    _start_model(telo, arguments)
    index = _index(telo, "paragraphs", [each["context"] for each in paragraphs])
    first = in_five = count = 0
    for number, paragraph in enumerate(paragraphs):
        for question in paragraph["qas"]:
            passages = index.invoke(query=question["question"], topK=5)["passages"]
            found = [int(Path(each["source"]).stem) for each in passages]
            first, in_five = first + (found[0] == number), in_five + (number in found)
            count += 1
    print(f"{count} questions, {len(paragraphs)} paragraphs")
    print(f"first: {first / count:.1%}, in the first five: {in_five / count:.1%}")


def indexing(telo: Telo, arguments: argparse.Namespace) -> None:
    """The model alone and the index take turns on the same paragraphs."""
    texts = [each["context"] for each in _paragraphs(arguments.file)]
    _start_model(telo, arguments)
    _index(telo, "warm", ["This loads the libraries."]).invoke(query="libraries")
    bare = ours = 0.0
    for start in range(0, len(texts), PARAGRAPHS_PER_TURN):
        turn = texts[start : start + PARAGRAPHS_PER_TURN]
        index = _index(telo, f"turn{start}", turn)
        bare += _seconds(telo["Model"].invoke, input=turn)
        ours += _seconds(index.invoke, query="What happened?")
    print(f"embedding alone {bare:.1f} s, indexing {ours:.1f} s: {ours / bare:.2f} times")


class RandomVectors:
    def __init__(self, config: object) -> None:
        pass

    def embed(self, request: dict) -> dict:
        return {"embeddings": [_vector(text).tolist() for text in request["texts"]]}


def searching(telo: Telo, arguments: argparse.Namespace) -> None:
    """Among made-up passages with random vectors, in turns with the two queries of a bare store."""
    texts, queries = _made_up(arguments.passages, 60), _made_up(QUERIES, 8)
    telo.declare("""
        kind: Telo.Definition
        metadata: {name: Random}
        extends: Embedding.Model
        controllers: ["python:RandomVectors"]
        ---
        {kind: Self.Random, metadata: {name: Model}}
    """)
    os.environ["TELO_CACHE_DIR"] = str(Path("cache").absolute())
    size = arguments.per_file
    files = ["\n\n".join(texts[n : n + size]) for n in range(0, len(texts), size)]
    index, before = _index(telo, "passages", files), _peak_megabytes()
    built = _seconds(index.invoke, query=queries[0])
    index.invoke(query=queries[1])
    print(f"{len(texts):,} passages in {len(files):,} files, indexed in {built:.0f} s")
    print(f"{sum(indexes.sizes()) / 1e6:.0f} MB on disk")
    print(f"peak memory rose by {_peak_megabytes() - before:.0f} MB")
    search = _bare_store(texts)
    turns = [(_seconds(search, query=each), _seconds(index.invoke, query=each)) for each in queries]
    bare, ours = (statistics.median(times) * 1000 for times in zip(*turns, strict=True))
    print(f"bare store {bare:.0f} ms, a search {ours:.0f} ms: {ours / bare:.2f} times")


def _bare_store(texts: list[str]) -> Callable[[str], None]:
    database = apsw.Connection("bare.sqlite3")
    database.enable_load_extension(True)
    database.load_extension(sqlite_vec.loadable_path())
    with database:
        database.execute("CREATE VIRTUAL TABLE words USING fts5 (text, tokenize = porter)")
        database.execute(f"CREATE VIRTUAL TABLE vectors USING vec0 (vector float[{DIMENSIONS}])")
        for text in texts:
            database.execute("INSERT INTO words VALUES (?)", [text])
            database.execute("INSERT INTO vectors (vector) VALUES (?)", [_vector(text).tobytes()])

    def search(query: str) -> None:
        best = "SELECT text FROM words (?) ORDER BY rank LIMIT ?"
        database.execute(best, [" OR ".join(query.split()), CANDIDATES]).fetchall()
        nearest = "SELECT rowid, distance FROM vectors WHERE vector MATCH ? AND k = ?"
        database.execute(nearest, [_vector(query).tobytes(), CANDIDATES]).fetchall()

    return search


def _made_up(count: int, length: int) -> list[str]:
    """As in a language, the nth commonest word has a frequency of 1/n."""
    words = np.array([f"word{n}" for n in range(30_000)], dtype=object)
    ends, random = np.cumsum(1 / np.arange(1, len(words) + 1)), np.random.default_rng(length)
    draws = (ends.searchsorted(random.uniform(0, ends[-1], length)) for _ in range(count))
    return [" ".join(words[draw]) for draw in draws]


def _vector(text: str) -> np.ndarray:
    return np.random.default_rng(zlib.crc32(text.encode())).standard_normal(DIMENSIONS, np.float32)


def _paragraphs(file: Path) -> list[dict]:
    articles = json.loads(file.read_bytes())["data"]
    return [paragraph for article in articles for paragraph in article["paragraphs"]]


def _start_model(telo: Telo, arguments: argparse.Namespace) -> None:
    model = {"kind": "Local.Embedding", "metadata": {"name": "Model"}, "threads": arguments.threads}
    telo.declare(json.dumps(model | ({"model": arguments.model} if arguments.model else {})))
    telo["Model"].invoke(input="Ready?")
    # Only now: the model is in the usual cache, but no vector may come from there.
    os.environ["TELO_CACHE_DIR"] = str(Path("cache").absolute())


def _index(telo: Telo, name: str, texts: list[str]):
    Path(name).mkdir()
    for number, text in enumerate(texts):
        Path(name, f"{number}.txt").write_text(text, encoding="utf-8")
    fields = f"metadata: {{name: {name}}}, sources: [{name}], embedding: !ref Model"
    telo.declare(f"{{kind: Docs.Index, {fields}}}")
    return telo[name]


def _seconds(function: Callable[..., object], **inputs: object) -> float:
    started = time.perf_counter()
    function(**inputs)
    return time.perf_counter() - started


def _peak_megabytes() -> float:
    """On Linux."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    jobs = parser.add_subparsers(required=True)
    for job in (ranking, indexing, searching):
        options = jobs.add_parser(job.__name__, help=job.__doc__)
        options.set_defaults(job=job)
        if job is searching:
            options.add_argument("--passages", type=int, default=100_000)
            options.add_argument("--per-file", type=int, default=PASSAGES_PER_FILE)
        else:
            options.add_argument("file", type=lambda path: Path(path).absolute(), help="as SQuAD's")
            options.add_argument("--model", help="of Local.Embedding")
            options.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    os.environ["TELO_CACHE"] = "on"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        with Telo({"RandomVectors": RandomVectors}) as telo:
            arguments.job(telo, arguments)


if __name__ == "__main__":
    main()
