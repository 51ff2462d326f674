import base64
import io
import os
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from telo_jupyter import TeloError
from telo_jupyter.modules.ai.content import files
from telo_jupyter.modules.anthropic.request import MessagesRequest
from telo_jupyter.modules.hosted.transport.endpoint import Endpoint
from telo_jupyter.modules.openai.chat_request import ChatRequest
from telo_jupyter.modules.openai.responses_request import ResponsesRequest

PDF = b"""%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 300 99]/Contents 4 0 R
/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>> endobj
4 0 obj <</Length 41>> stream
BT /F 12 Tf 9 50 Td (Leave is long) Tj ET
endstream endobj
trailer <</Root 1 0 R>>
"""
LOCK = b"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O(%b)/U(%b)>>/ID[(a)(a)]" % (b"o" * 32, b"u" * 32)


@pytest.fixture
def model(telo, server):
    telo.declare(
        "kind: AiOpenai.OpenaiModel\nmetadata: {name: M}\n"
        f"model: m\nbaseUrl: {server.url}\napiKey: none"
    )
    return telo["M"]


def sent(model, prompt):
    return model.preview(prompt=prompt)["messages"][-1]["content"]


def written(name, data):
    Path(name).write_bytes(data)
    return Path(name)


def picture(size, format):
    file = io.BytesIO()
    Image.new("RGB", size).save(file, format)
    return file


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", [bytes, io.BytesIO, lambda data: written("a.txt", data)])
def test_a_text_file_is_its_text(model, encoding, form):
    assert sent(model, form("café\r\ntea".encode(encoding))) == "café\ntea"


def test_an_open_file_is_sent_whole_each_time(model):
    with written("a.txt", "café au lait".encode("cp1252")).open(encoding="cp1252") as file:
        file.read(5)
        assert [sent(model, file), sent(model, file)] == ["café au lait"] * 2
        assert file.read() == "au lait"
    with pytest.raises(TeloError, match=r"a\.txt is closed"):
        sent(model, file)


def test_a_pipe_that_was_read_is_refused(model):
    reading, writing = os.pipe()
    os.write(writing, b"once")
    os.close(writing)
    with os.fdopen(reading) as pipe:
        assert sent(model, pipe) == "once"
        with pytest.raises(TeloError, match="read to its end"):
            sent(model, pipe)


def test_an_image_is_converted_only_if_it_must_be(model):
    small = picture((4, 4), "JPEG")
    parts = sent(model, [small, picture((4096, 8), "PNG"), picture((4, 4), "BMP")])
    assert [part["mediaType"] for part in parts] == ["image/jpeg", "image/png", "image/png"]
    assert base64.b64decode(parts[0]["data"]) == small.getvalue()
    assert Image.open(io.BytesIO(base64.b64decode(parts[1]["data"]))).size == (2048, 4)


@pytest.mark.parametrize(
    ("name", "data", "fault"),
    [
        ("a.xlsx", b"PK\3\4\0\0", "is not UTF-8 text"),
        ("old.txt", b"caf\xe9", "is not UTF-8 text"),
        ("a.png", b"\x89PNG and no more", "cannot be sent as an image"),
        ("a.txt", b"", "is empty"),
        ("big.txt", b"x" * 1001, "is larger than"),
        (".env", b"A=b", "is a file for secrets"),
        (".env.local", b"A=b", "is a file for secrets"),
        ("gone.txt", None, "cannot be read: No such file"),
        ("..", None, "is not a file"),
        ("a.pdf", b"%PDF-1.4 and no more", "is a damaged PDF"),
        ("a.pdf", PDF.replace(b"/Root", LOCK + b"/Root"), "is locked"),
        ("a.pdf", PDF.replace(b"Leave is long", b" " * 13), "has no text"),
    ],
)
def test_the_rest_is_refused_by_name(model, server, monkeypatch, name, data, fault):
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    with pytest.raises(TeloError, match=f"{name} {fault}"):
        model.invoke(prompt=["Read", Path(name) if data is None else written(name, data)])
    assert not server.requests


def test_a_known_secret_in_a_file_is_masked(telo, model):
    telo.runtime.environment.protect("a-long-password")
    result = model.invoke(prompt=written("settings.ini", b"pass=a-long-password"))
    assert result.messages[0]["content"] == "pass=a-l[secret]"


def test_a_recording_holds_a_pdfs_digest(telo, model):
    telo.record("r.jsonl")
    model.invoke(prompt=["Sum up", written("a.pdf", PDF)])
    assert "sha256:" in Path("r.jsonl").read_text()
    assert base64.b64encode(PDF).decode() not in Path("r.jsonl").read_text()


def test_a_compatible_server_gets_a_pdfs_text(model, server):
    model.invoke(prompt=["Sum up", written("a.pdf", PDF)])
    assert server.requests[-1].body["messages"][-1]["content"] == (
        "Sum up\n[a.pdf, page 1]\nLeave is long\n"
    )


def test_each_protocol_has_its_file_part(model):
    inputs = model.preview(prompt=written("a.pdf", PDF))
    data = base64.b64encode(PDF).decode()
    file = {"filename": "a.pdf", "file_data": f"data:application/pdf;base64,{data}"}

    def body(protocol):
        return protocol(inputs, Endpoint("http://127.0.0.1", "m"), "M", False, {}).body()

    assert body(ChatRequest)["messages"][0]["content"] == [{"type": "file", "file": file}]
    assert body(ResponsesRequest)["input"][0]["content"] == [{"type": "input_file", **file}]
    source = {"type": "base64", "media_type": "application/pdf", "data": data}
    assert body(MessagesRequest)["messages"][0]["content"] == [
        {"type": "document", "title": "a.pdf", "source": source}
    ]


def test_a_batch_reads_each_rows_file_and_fails_only_the_missing_one(model):
    table = model.map([written("a.txt", b"one"), Path("b.txt")], prompt=lambda row: row)
    assert pd.isna(table.error[0])
    assert "b.txt cannot be read" in table.error[1]


def test_a_tool_gives_a_file_but_lists_names(returned):
    path = written("a.txt", b"one")
    assert returned(lambda: path).content == "one"
    assert returned(lambda: {"files": [path]}).content == '{"files":["a.txt"]}'
    assert returned(lambda: written("a.pdf", PDF)).content[0]["name"] == "a.pdf"
    assert "a file for secrets" in returned(lambda: written(".env", b"A=b")).content


def test_a_cut_table_is_told_once_for_a_batch(model):
    long = pd.DataFrame({"n": range(1200)})
    with pytest.warns(UserWarning, match="only 50 of 1,200 rows") as told:
        model.map(["a", "b"], prompt=lambda row: [row, long])
    assert len(told) == 1
