import base64
import csv
import json
import subprocess
import sys
import threading
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from telo_jupyter import Telo
from telo_jupyter.cli import main
from telo_jupyter.cli.map import reading
from tests.support.chat_server import NumberingServer
from tests.support.image_server import ImageServer, item, png

OWN = ["finish_reason", "error", "prompt_tokens", "completion_tokens", "total_tokens"]


def manifest(server, more=""):
    return f"""
kind: AiOpenai.OpenaiModel
metadata: {{name: M}}
model: m
baseUrl: {server.url}
maxRetries: 0
price: {{input: 10000, output: 0}}
---
kind: Ai.Prompt
metadata: {{name: P}}
model: !ref M
template: "${{{{ inputs.review }}}}"
{more}"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, server):
    """Chunks have two rows, so that every test crosses their edges."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(reading, "CHUNK_ROWS", 2)
    monkeypatch.setenv("TELO_CACHE", "on")
    monkeypatch.setenv("TELO_CACHE_DIR", str(tmp_path / "cache"))
    Path("telo.yaml").write_text(manifest(server))

    def run(source, output, *options, name="P", file="telo.yaml"):
        status = main(["map", file, name, source, "-o", output, "--concurrency", "1", *options])
        return status, "".join(capsys.readouterr())

    return run


def write(name, text, encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return name


def cells(name, separator=","):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=separator))


def records(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def test_a_csv_keeps_its_columns_exactly(run):
    text = ',id,text,review\n0,007,NA, padded \n1,1.50,=1+1,"two\r\nlines, ""quoted"""\n2,1e3,,é\n'
    status, told = run(write("in.csv", text), "out.csv")
    assert status == 0
    assert told == "P: 3 of 3 rows answered · 27 tokens · about $0.18\nWrote out.csv.\n"
    header, *rows = out = cells("out.csv")
    assert [row[:4] for row in out] == cells("in.csv")
    assert header[4:] == ["text_ai", *OWN, "request_key"]
    assert [row[4] for row in rows] == [row[3] for row in rows]
    assert sorted(path.name for path in Path().iterdir()) == [
        *["cache", "in.csv", "out.csv", "telo.yaml"]
    ]


def test_a_long_cell_and_a_last_cell_of_spaces_are_kept(run):
    lines = ["review,page,note", "a,short,x", f"b,{'x' * 300_000},  "]
    assert run(write("in.csv", "\n".join(lines)), "out.jsonl")[0] == 0
    assert [(len(r["page"]), r["note"]) for r in records("out.jsonl")] == [
        (5, "x"),
        (300_000, "  "),
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_a_spreadsheet_goes_back_in_its_form(run, encoding):
    write("in.csv", "id;Review\r\n\r\n007;schön, ja\r\n;\r\n", encoding)
    assert run("in.csv", "out.csv")[0] == 0
    assert Path("out.csv").read_bytes().startswith(b"\xef\xbb\xbfid;Review;text;")
    assert [row[:3] for row in cells("out.csv", ";")[1:]] == [["007", "schön, ja", "schön, ja"]]


def test_an_answer_is_never_a_formula(run):
    answers = ["=1+1", "@SUM(A1)", "- a list", "+cmd", "\t=1", "-3.5", "a=b"]
    write("in.jsonl", "".join(json.dumps({"review": each}) + "\n" for each in answers))
    run("in.jsonl", "out.csv")
    guarded = [f"'{each}" for each in answers[:5]]
    assert [row[1] for row in cells("out.csv")[1:]] == [*guarded, "-3.5", "a=b"]
    run("in.jsonl", "out.jsonl")
    assert [each["text"] for each in records("out.jsonl")] == answers


def test_json_lines_keep_their_digits_and_may_lack_a_member(run):
    lines = ['{"n": 1.10, "review": "a"}', '{"review":"b\\ud83d"}', "{}"]
    status, told = run(write("in.jsonl", "\n\n".join(lines)), "out.jsonl")
    written = Path("out.jsonl").read_text().splitlines()
    assert all(out.startswith(line[:-1]) for line, out in zip(lines, written, strict=True))
    assert [each["error"] is None for each in records("out.jsonl")] == [True, True, False]
    assert status == 1
    assert "1 row failed with ERR_MISSING_VALUE. Row 3: " in told


def test_json_lines_may_stand_in_a_code_fence(run):
    assert run(write("in.jsonl", '```jsonl\n{"review": "a"}\n```\n'), "out.jsonl")[0] == 0
    assert [each["text"] for each in records("out.jsonl")] == ["a"]


def test_parquet_keeps_its_types_and_gains_typed_columns(run, server):
    schema = "{type: object, properties: {score: {type: number}, tags: {type: array}, more: {}}}"
    Path("telo.yaml").write_text(manifest(server, f"schema: {schema}"))
    table = pa.table(
        {
            "review": pa.array([None, None, "a", "b", "c"]).dictionary_encode(),
            "price": [Decimal("1.10")] * 5,
            "at": pa.array([datetime(2024, 1, 2)] * 5, pa.timestamp("ms", "Europe/Oslo")),
        }
    )
    pq.write_table(table, "in.parquet")
    server.reply('{"score": 1, "tags": [], "more": 1}')
    server.reply('{"score": 2, "tags": ["x"], "more": "one"}')
    server.reply('{"score": 2.5}')
    assert run("in.parquet", "out.parquet")[0] == 1
    out = pq.read_table("out.parquet")
    assert out.select(table.column_names).schema == table.schema
    assert out.select(table.column_names).to_pylist() == table.to_pylist()
    assert out["score"].to_pylist() == [None, None, 1.0, 2.0, 2.5]
    assert out["tags"].to_pylist() == [None, None, [], ["x"], None]
    assert out["more"].to_pylist() == [None, None, "1", '"one"', None]
    run("in.parquet", "out.csv")
    assert cells("out.csv")[3][:5] == ["a", "1.10", "2024-01-02T01:00:00+01:00", "1", "[]"]


def test_a_csv_stays_text_in_parquet_and_an_empty_one_has_the_columns(run):
    run(write("in.csv", "id,review\n007,a\n"), "out.parquet")
    full = pq.read_table("out.parquet")
    assert full["id"].to_pylist() == ["007"]
    assert run(write("in.csv", "id,review\n"), "out.parquet")[0] == 0
    assert pq.read_table("out.parquet").schema == full.schema


def test_identical_rows_in_different_chunks_are_those_of_one_batch(run):
    with NumberingServer() as server:
        Path("telo.yaml").write_text(manifest(server))
        with Telo({}) as notebook:
            notebook.load("telo.yaml")
            earlier = notebook["P"].map(["same"] * 3, concurrency=1)
        write("in.csv", "review\n" + "same\n" * 5)
        assert "Rows to ask: 2 (of 5 rows, 3 cached)" in run("in.csv", "out.jsonl", "--dry-run")[1]
        assert not Path("out.jsonl").exists()
        assert "3 reused" in run("in.csv", "out.jsonl")[1]
    out = records("out.jsonl")
    assert [each["text"] for each in out] == [f"same #{n}" for n in range(5)]
    assert [each["request_key"] for each in out[:3]] == list(earlier.request_key)


def test_after_a_kill_nothing_is_written_and_it_goes_on(run, server):
    write("in.csv", "review\n" + "same\n" * 5)
    write("out.jsonl", "before")
    for number in range(3):
        server.reply(f"answer {number}")
    server.reply(gate := threading.Event(), "never")
    command = "map telo.yaml P in.csv -o out.jsonl --concurrency 1".split()  # noqa: SIM905
    with subprocess.Popen([sys.executable, "-m", "telo_jupyter", *command]) as child:
        assert server.waiting.wait(120)
        child.kill()
    gate.set()
    assert Path("out.jsonl").read_text() == "before"
    assert len(list(Path().iterdir())) == 4
    assert run("in.csv", "out.jsonl")[0] == 0
    texts = [each["text"] for each in records("out.jsonl")]
    assert texts == ["answer 0", "answer 1", "answer 2", "same", "same"]


@pytest.mark.parametrize("limit", [("--max-cost", "0.15"), ("--max-total-tokens", "20")])
def test_a_limit_holds_for_the_whole_file_and_keeps_the_work(run, server, limit):
    status, told = run(write("in.csv", "review\na\nb\nc\nd\ne\n"), "out.jsonl", *limit)
    assert (status, len(server.requests)) == (1, 3)
    assert f"It reached its {limit[0]} with 2 rows still to run." in told
    assert [each["text"] for each in records("out.jsonl")] == ["a", "b", "c", None, None]
    assert run("in.csv", "out.jsonl", *limit)[0] == 0
    assert len(server.requests) == 5


def test_an_error_that_hits_every_row_writes_nothing(run, server):
    server.reply("a")
    server.raw(401, {"error": {"message": "No"}})
    status, told = run(write("in.csv", "review\na\nb\nc\n"), "out.csv")
    assert (status, Path("out.csv").exists()) == (1, False)
    assert told.startswith("out.csv was not written. To go on from the cache, run this again.")


def test_a_notebook_serves_and_inputs_come_from_any_column(run, server):
    cell = {"cell_type": "code", "source": "%%telo" + manifest(server)}
    write("n.ipynb", json.dumps({"cells": [cell]}))
    write("in.csv", "My text,stars\nFine,\n")
    words = "${{ row['My text'] }} / ${{ row.stars }}"
    for name, pair in [("P", f"review={words}"), ("M", f"prompt={words}")]:
        assert run("in.csv", "out.jsonl", "-i", pair, name=name, file="n.ipynb")[0] == 0
        assert records("out.jsonl")[0]["text"] == "Fine / (missing)"


def test_a_class_that_only_a_notebooks_cell_defines_is_explained(run, server):
    cell = {"cell_type": "code", "source": "%%telo" + manifest(server, "schema: python:Verdict")}
    write("n.ipynb", json.dumps({"cells": [cell]}))
    status, told = run(write("in.csv", "review\na\n"), "out.csv", file="n.ipynb")
    assert status == 1
    assert "the notebook's Python cells do not run" in told


def test_a_function_gets_its_inputs_and_may_add_a_column_late(run):
    write("count.py", "def count(n: int, by: int):\n    return {f'is_{n * by > 4}': n * by}\n")
    write("telo.yaml", "kind: Python.Function\nmetadata: {name: P}\nfunction: count.py:count")
    assert run(write("in.csv", "N,note\n1,\n2,\n03,\n"), "out.csv", "-i", "by=2")[0] == 0
    header, *rows = cells("out.csv")
    added = [[row[header.index(name)] for name in ("N", "is_False", "is_True")] for row in rows]
    assert added == [["1", "2", ""], ["2", "4", ""], ["03", "", "6"]]


def test_a_csv_cell_gets_the_type_that_its_input_declares(run):
    types = {"n": {"type": "integer"}, "tags": {"type": "array"}, "id": {"type": "string"}}
    value = {"kind": "Run.Value", "metadata": {"name": "P"}, "value": "${{ [inputs] }}"}
    write("telo.yaml", json.dumps(value | {"inputType": {"type": "object", "properties": types}}))
    write("in.csv", 'n,list,id\n1,"[""a""]",7\n,[],8\n')
    assert run("in.csv", "out.jsonl", "-i", "tags=${{ row.list }}")[0] == 0
    assert [each["value"] for each in records("out.jsonl")] == [
        [{"n": 1, "tags": ["a"], "id": "7"}],
        [{"tags": [], "id": "8"}],
    ]


def test_pictures_need_no_pandas_and_are_written_in_the_usual_base64(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    picture = png() + b"\xff" * 6
    with ImageServer() as painter:
        painter.reply(item(picture))
        model = "kind: AiOpenai.OpenaiImageModel\nmetadata: {name: P}\nmodel: m\nbaseUrl: "
        write("telo.yaml", model + painter.url)
        assert run(write("in.csv", "prompt\nA fox\n"), "out.jsonl")[0] == 0
    assert base64.b64decode(records("out.jsonl")[0]["images"][0]["data"]) == picture


def test_vectors_need_no_pandas(run, server, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    server.raw(200, {"data": [{"index": 0, "embedding": [0.5, 1.0]}]})
    model = f"{{kind: EmbeddingOpenai.Model, model: m, baseUrl: '{server.url}'}}"
    write("telo.yaml", f"kind: Embedding.Passage\nmetadata: {{name: P}}\nmodel: {model}")
    status, told = run(write("in.csv", "text\na\n"), "out.jsonl", "-i", "input=${{ row.text }}")
    assert status == 0, told
    assert records("out.jsonl") == [{"text": "a", "embedding": [0.5, 1.0], "error": None}]


@pytest.mark.parametrize(
    ("source", "text", "arguments", "told"),
    [
        ("in.csv", "reviews\na\n", ["out.csv"], "Did you mean 'reviews'?"),
        ("in.csv", "My review\na\n", ["out.csv"], 'review=${{ row["My review"] }}'),
        ("in.csv", "t\na\n", ["out.csv", "-i", "review=t"], "the text 't' as its 'review'"),
        ("in.csv", "t\na\n", ["out.csv", "-i", "review=${{ row.u }}"], "no column 'u'"),
        ("in.csv", "t\na\n", ["out.csv", "-i", "review=${{ row.t[:9] }}"], "only name a column"),
        ("in.csv", "review\na\n", ["./in.csv"], "is the input"),
        ("in.csv", "review\na\n", ["out.xlsx"], "must end in one of .csv"),
        ("in.csv", "review\na\n", ["no/out.csv"], "Cannot write no/out.csv: No such file"),
        ("in.csv", 'n,review\n1,a\n2,b\n3,c\n4,"d\n', ["out.csv"], "from line 5"),
        ("in.jsonl", '{"review": "a"}\n' * 3 + "[1]", ["out.csv"], "Line 4 of in.jsonl is not an"),
        ("in.parquet", "review\na\n", ["out.csv"], "in.parquet cannot be read"),
    ],
)
def test_a_mistake_is_found_before_any_call(run, server, source, text, arguments, told):
    status, said = run(write(source, text), *arguments)
    assert (status, server.requests) == (1, [])
    assert told in said
