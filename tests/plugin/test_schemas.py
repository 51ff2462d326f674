"""Checking values against the schemas that users bring."""

import enum
import threading
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from telo_jupyter import InvokeError
from telo_jupyter.plugin import Stream
from telo_jupyter.plugin.schemas import Schema, schema_fault, summary

INFINITY = float("inf")


class Colour(enum.StrEnum):
    RED = "red"


def said(schema, value):
    assert schema_fault(schema) is None
    return summary(Schema(schema).violations(value))


@pytest.mark.parametrize(
    ("schema", "value", "message"),
    [
        ({"type": "string"}, b"x", "b'x' is not of type 'string'"),
        ({"x-telo-type": "Telo.Bytes", "type": "object"}, b"x", ""),
        ({"x-telo-type": "Telo.Bytes"}, "x", "must be bytes"),
        ({"x-telo-stream": True}, Stream(None), ""),
        ({"x-telo-stream": True}, [], "must be a stream"),
        ({"required": ["a"]}, {"a": object(), 1: {2}}, ""),
        ({"items": {"type": "null"}}, [Stream(None)], "[0]: <stream> is not of type 'null'"),
        ({"anyOf": [{"type": "string"}, {"x-telo-type": "Telo.Bytes"}]}, b"", ""),
        pytest.param({"type": "integer", "minimum": 1}, 10**5000, "", id="huge"),
        ({"maximum": 2**64}, 2**64 + 1, f"{2**64 + 1} is greater than the maximum of {2**64}"),
        ({"type": "number"}, float("nan"), ""),
        ({"type": "null"}, float("nan"), "nan is not of type 'null'"),
        ({"type": "integer"}, INFINITY, "inf is not of type 'integer'"),
        ({"maximum": 3}, INFINITY, "inf is greater than the maximum of 3"),
        ({"maximum": INFINITY, "default": b""}, 3, ""),
        ({"type": "number", "maximum": 1}, Decimal("0.5"), ""),
        ({"type": "integer"}, 2.0, ""),
        ({"type": "integer"}, True, "True is not of type 'integer'"),
        ({"type": "string", "maxLength": 1}, "\ud800", ""),
        ({"additionalProperties": {"type": "integer"}}, {"\ud800": 1}, ""),
        ({"type": "string", "enum": ["red"]}, Colour.RED, ""),
    ],
)
def test_values_that_are_not_plain_json(schema, value, message):
    assert said(schema, value) == message


@pytest.mark.parametrize(
    ("schema", "value", "message"),
    [
        ({"required": ["a"]}, {}, "'a' is a required property"),
        ({"enum": [*"abcd"]}, "x", "'x' is not one of ['a', 'b', 'c', 'd']"),
        ({"propertyNames": {"maxLength": 1}}, {"ab": 1}, "'ab' is longer than 1 character"),
        ({"additionalProperties": False}, {"a": 1}, "a: not expected"),
        (
            {
                "items": {"$ref": "#/$defs/A"},
                "$defs": {"A": {"properties": {"name": {}}, "additionalProperties": False}},
            },
            [{"nmae": 1}],
            "[0].nmae: not expected. Did you mean 'name'?",
        ),
        ({"prefixItems": [{"type": "null"}]}, [1], "[0]: 1 is not of type 'null'"),
        ({"$schema": "mine", "type": "null"}, 1, "1 is not of type 'null'"),
        ({"format": "email", "contentEncoding": "base64"}, "?", ""),
        ({"pattern": r"^\w+\Z"}, "été", ""),
        ({"pattern": r"^\p{L}(?!b)"}, "éa", ""),
        ({"pattern": "^[^[]+$"}, "[", "'[' does not match \"^[^[]+$\""),
    ],
)
def test_messages(schema, value, message):
    assert said(schema, value) == message


@pytest.mark.parametrize(
    ("schema", "path"),
    [
        ("string", ()),
        ({"properties": {"a": {"type": "text"}}}, ("properties", "a", "type")),
        ({"items": {"$ref": "#/a b"}}, ("items", "$ref")),
        ({"pattern": "("}, ("pattern",)),
        ({"$defs": {"A": {"required": "a"}}}, ("$defs", "A", "required")),
        ({"$ref": "#/$defs/A", "$defs": {"A": {"type": "text"}}}, ("$defs", "A", "type")),
    ],
)
def test_a_faulty_schema_is_told_by_its_place(schema, path):
    assert schema_fault(schema).path == path


def test_a_reference_to_a_server_or_a_file_is_not_followed(tmp_path):
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    (tmp_path / "schema.json").write_text("{}")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        remote = f"http://127.0.0.1:{server.server_port}/schema.json"
        try:
            for address in (remote, (tmp_path / "schema.json").as_uri()):
                assert said({"$schema": address}, 1) == ""
                with pytest.raises(InvokeError, match=r"schema\.json") as caught:
                    said({"$ref": address}, 1)
                assert caught.value.code == "ERR_INVALID_SCHEMA"
        finally:
            server.shutdown()
    assert asked == []


def test_a_value_that_holds_itself_is_refused():
    value = []
    value.append(value)
    with pytest.raises(InvokeError, match="nested too deeply"):
        said({"items": {"$ref": "#"}}, value)
