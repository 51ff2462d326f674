"""Small documents of each type, and an embedding model that needs no download."""

import io
import json
import re
import zipfile
import zlib
from pathlib import Path

_LOCK = b"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O(%b)/U(%b)>>/ID[(a)(a)]" % (b"o" * 32, b"u" * 32)
_WORD_NAMESPACE = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"

EMBEDDING = """
kind: Telo.Definition
metadata: {name: Hashing}
extends: Embedding.Model
controllers: ["python:Hashing"]
schema: {type: object, properties: {contextSize: {type: integer}, seed: {type: integer}}}
"""


class Hashing:
    """A word is a token, and adds to one number of the vector. A holiday is leave."""

    def __init__(self, config):
        self.seed = config.get("seed", 0)

    def embed(self, request):
        count = sum(self.count_tokens(request["texts"]))
        usage = {"promptTokens": count, "totalTokens": count}
        return {"embeddings": [self.vector(text) for text in request["texts"]], "usage": usage}

    def count_tokens(self, texts):
        return [len(text.split()) for text in texts]

    def vector(self, text):
        vector = [0.0] * 251
        for word in re.findall(r"\w+", text.lower().replace("holiday", "leave")):
            vector[zlib.crc32(word.encode(), self.seed) % len(vector)] += 1
        return vector


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def pdf(*pages, locked=False):
    kids = " ".join(f"{3 + 2 * n} 0 R" for n in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    for text in pages:
        drawing = f"BT /F 12 Tf 9 50 Td ({text}) Tj ET"
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 99]/Contents {len(objects) + 2} 0 R"
            "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>",
            f"<</Length {len(drawing)}>> stream\n{drawing}\nendstream",
        ]
    body = "".join(f"{n} 0 obj {each} endobj\n" for n, each in enumerate(objects, 1))
    return b"%%PDF-1.4\n%btrailer <<%b/Root 1 0 R>>\n" % (body.encode(), _LOCK if locked else b"")


def docx(heading, text):
    body = (
        f'<w:p><w:pPr><w:pStyle w:val="Heading1"/></w:pPr><w:r><w:t>{heading}</w:t></w:r></w:p>'
        f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>"
    )
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        document = f'<w:document xmlns:w="{_WORD_NAMESPACE}"><w:body>{body}</w:body></w:document>'
        archive.writestr("word/document.xml", document)
    return data.getvalue()


def notebook(markdown, code):
    output = {"output_type": "stream", "name": "stdout", "text": "printed"}
    cells = [
        {"cell_type": "markdown", "source": markdown.splitlines(keepends=True)},
        {"cell_type": "code", "source": code, "outputs": [output]},
    ]
    return json.dumps({"nbformat": 4, "cells": cells})
