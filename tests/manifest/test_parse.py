import math
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from telo_jupyter.errors import TeloError
from telo_jupyter.manifest.diagnostics import ManifestError, Mistakes
from telo_jupyter.manifest.expressions import Expression
from telo_jupyter.manifest.nodes import Ref, dotted, locate, map_leaves, walk
from telo_jupyter.manifest.parse import MAX_CHARACTERS, MAX_DEPTH, parse, read_source
from telo_jupyter.manifest.source import Source
from telo_jupyter.secrets.excerpts import Excerpts


def documents(text):
    mistakes = Mistakes()
    found = parse(Source(text, Path()), mistakes)
    mistakes.raise_if_any()
    return found


def fields(text):
    [document] = documents(text)
    return document.fields


def mistakes_in(text):
    with pytest.raises(ManifestError) as caught:
        documents(text)
    return [each.to_dict() for each in caught.value.diagnostics]


@pytest.mark.parametrize(
    "text", ["no", "yes", "on", "off", "y", "2026-06-01", "1:30", "1_000", "0b11", "1.0.0", "tRue"]
)
def test_what_older_yaml_would_convert_stays_text(text):
    assert fields(f"a: {text}") == {"a": text}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[(word, True) for word in ["true", "True", "TRUE"]],
        *[(word, False) for word in ["false", "False", "FALSE"]],
        *[(word, None) for word in ["null", "Null", "NULL", "~", ""]],
        ("1e3", 1000.0),
        ("010", 10),
        ("0o10", 8),
        ("0x1F", 31),
        (".5", 0.5),
        ("-.inf", -math.inf),
        ("9007199254740993", 9007199254740993),
        ("'12'", "12"),
        ("!!str 12", "12"),
        ("!!int '12'", 12),
        ("|\n  12\n", "12\n"),
        ("'1,5'", "1,5"),
        ("[1,5]", [1, 5]),
        (r'"\ud83d\ude00"', "😀"),
        ("!literal ${{ x }}", "${{ x }}"),
        ("!literal 12", "12"),
    ],
)
def test_scalars(text, expected):
    value = map_leaves(fields(f"a: {text}")["a"], lambda leaf: leaf)
    assert (value, type(value)) == (expected, type(expected))


def test_keys_are_texts_and_hold_no_expressions():
    found = fields('200: a\ntrue: b\n"${{ x }}": c\n"\\ud83d\\ude00": d\n"<<": e')
    assert list(found) == ["200", "true", "${{ x }}", "😀", "<<"]


def test_references_and_expressions():
    found = fields("a: !ref Lib.model\nb: !cel 1 + 1\nc: x is ${{ 2 * 2 }}")
    assert isinstance(found["a"], Ref)
    assert found["a"].name == "Lib.model"
    assert isinstance(found["b"], Expression)
    assert [found[key].evaluate({}) for key in "bc"] == [2, "x is 4"]


def test_documents_keep_their_text_and_empty_ones_are_skipped():
    found = documents("---\n# one\na: 1\n---\n---\nb: 2 # two\n...\n---\n")
    assert [(each.fields, each.text) for each in found] == [
        ({"a": 1}, "# one\na: 1"),
        ({"b": 2}, "b: 2 # two"),
    ]
    assert documents("") == documents("# nothing\n") == []


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_values_and_positions_do_not_depend_on_how_a_file_was_saved(mark, newline):
    found = fields(mark + newline.join(["é😀: |", "  x", "  y", "tools:", "  - {name: b}", ""]))
    assert found == {"é😀": "x\ny\n", "tools": [{"name": "b"}]}
    path, value = locate(found, ["tools", 0, "name", "absent"])
    _, key = locate(found, path, key=True)
    assert dotted(path) == "tools[0].name"
    assert (value.line, value.column, key.column) == (5, 12, 6)
    assert value.line_text == "  - {name: b}"
    assert found.value_at["é😀"].column == 5


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a:\tb", "b"),
        ("a: b\t", "b"),
        ("a: b\tc", "b\tc"),
        ("a: b\t# note", "b"),
        ("a: 'b'\t# note", "b"),
        ("a: b\n\t\n", "b"),
        ("\t# note\na: b", "b"),
        ("a: [b,\tc]", ["b", "c"]),
        ("a: {\n\tb: 1,\n\tc: 2\n}", {"b": 1, "c": 2}),
        ("a:\n-\tb", ["b"]),
        ("a: !literal\tb", "b"),
        ("a: |\t\n  b\n  \tc", "b\n\tc"),
        ("a: |\n  b\tc\t\n  \t# d\n", "b\tc\t\n\t# d\n"),
        ("a: b\tc\t\n  d\te", "b\tc d\te"),
        ('a: [b\tc, \U00010000, "\\U00010001"]', ["b\tc", "\U00010000", "\U00010001"]),
    ],
)
def test_a_tab_is_allowed_where_it_does_not_indent(text, expected):
    assert fields(text) == {"a": expected}


@pytest.mark.parametrize("character", "\x85\u2028\u2029")
@pytest.mark.parametrize("form", ["{}", "'{}'", '"{}"', "|-\n  {}", ">-\n  {}"])
def test_a_unicode_line_separator_is_ordinary_text(form, character):
    text = f"x {character} y{character}z"
    assert fields(f"a: {form.format(text)}\nb: 1") == {"a": text, "b": 1}


def test_joined_files_may_each_have_a_byte_order_mark():
    assert [each.fields for each in documents("\ufeffa: 1\n---\n\ufeffb: 2")] == [
        {"a": 1},
        {"b": 2},
    ]


def test_an_alias_is_a_copy():
    found = fields("a: &x {b: [1]}\nc: *x\n&k d: *k")
    found["a"]["b"].append(2)
    assert found["c"] == {"b": [1]}
    assert found["d"] == "d"
    assert [path for path, _ in walk(found["c"])] == [(), ("b",), ("b", 0)]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("a:\n\tb: 1", 2, "indented with a tab"),
        ("a:\n  b: 1\n\tc: 2", 3, "indented with a tab"),
        ("a: b\n\tc", 2, "indented with a tab"),
        ("a:\n-\tb: 1", 2, "indented with a tab"),
        ("a:\n\u00a0\u00a0b: 1", 2, "non-breaking"),
        ("a: 1\nb:\u00a02", 2, "non-breaking"),
        ("a:\u00a01\nb: 2", 1, "non-breaking"),
        ("a: &x {b: 1}\nc:\n  <<: *x", 3, "no '<<' merge key"),
        ("a: 1,5", 1, "cannot hold a comma"),
        ("a: 1,000,000", 1, "cannot hold a comma"),
        ("a: {temperature: 0,5}", 1, "cannot hold a comma"),
        ("a: {b: one, two}", 1, "has no value"),
        ("a: {b:1}", 1, "a space after the colon"),
        ("a: !reff x", 1, "Did you mean '!ref'?"),
        ("a: !!python/object/apply:os.getcwd []", 1, "Unknown tag"),
        ("a: !ref", 1, "needs a name"),
        ("a: !cel [1]", 1, "Put it in quotes"),
        ("!ref a: 1", 1, "takes no tag"),
        ("a: 1\nb: 2\na: 3", 3, "here and on line 1"),
        ("1: a\n'1': b", 2, "given twice"),
        ("kind: A\nkind: B", 2, "'---' between documents"),
        ("a: 1\nb: 'open\nc: 2", 2, "never closed"),
        ("a: ${{ x", 1, "never closed"),
        ("a: {b: ${{ x }}}", 1, "in quotes"),
        ("a: {{name}}", 1, "Quote a value"),
        ("a: Note: this", 1, "quote the text"),
        ('a: "C:\\data"', 1, "single quotes"),
        ('a: "\\ud83d"', 1, "half of a character"),
        ('a: "\\UFFFFFFFF"', 1, "escapes"),
        ("a: *bold*", 1, "starts with '*'"),
        ("a: &x [*x]", 1, "No anchor above"),
        ("a: &x 1\n---\nb: *x", 3, "No anchor above"),
        ("a: 1\nb: \x00", 2, "U+0000"),
        ("```yaml\na: 1\n```", 1, "Markdown"),
        ("a: 1\n%%telo\nb: 2", 2, "first line"),
        ("Write a poem", 1, "starts with 'kind:'"),
        ("- a", 1, "starts with 'kind:'"),
    ],
)
def test_a_mistake_names_its_line_and_cause(text, line, words):
    [mistake] = mistakes_in(text)
    assert words in mistake["message"]
    assert mistake["line"] == line


def test_mistakes_are_reported_together():
    assert [m["line"] for m in mistakes_in("a: 1,5\nb: !x 1\n---\nc: 1\nc: 2")] == [1, 2, 5]


def test_the_limit_of_size():
    assert fields("a: 1\n#".ljust(MAX_CHARACTERS, "x")) == {"a": 1}
    with pytest.raises(TeloError, match="limit of 1,000,000 characters"):
        documents("x" * (MAX_CHARACTERS + 1))


def test_the_limit_of_nesting():
    def nested(levels, inner=""):
        return "[" * levels + inner + "]" * levels

    assert fields("a: " + nested(MAX_DEPTH - 1))
    through_alias = f"a: &x {nested(40)}\nb: {nested(40, '*x')}"
    for text in [
        "a: " + nested(MAX_DEPTH),
        "[" * 500_000,
        "[\t" * 400_000,
        "- " * 500_000,
        through_alias,
    ]:
        assert "limit of 64 levels" in mistakes_in(text)[0]["message"]


@pytest.mark.parametrize(("seed", "levels"), [("x", 30), ("x" * 20_000, 3)], ids=["many", "long"])
def test_the_limit_of_aliases(seed, levels):
    lines = [f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]" for n in range(levels)]
    [mistake] = mistakes_in("\n".join([f"a0: &a0 {seed}", *lines]))
    assert "Aliases expand past the limit" in mistake["message"]


def test_reading_a_file(tmp_path):
    path = tmp_path / "telo.yaml"
    with pytest.raises(TeloError, match="Cannot read"):
        read_source(path)
    path.write_text("a: é", encoding="utf-16")
    with pytest.raises(TeloError, match="Save it as UTF-8"):
        read_source(path)
    path.write_bytes("\ufeffa: é\r\n".encode())
    source = read_source(path)
    assert (source.text, source.directory) == ("a: é\n", tmp_path)


FRAGMENTS = [
    *"\n\n\t :-?[]{},#&*!|>'\"%@`\\\r\x85\u2028\ufeff\u00a0\ud800",
    *["a", "a: ", "kind: ", "\n  ", "- ", "---\n", "...\n", "&x ", "*x", "!ref ", "!cel ", "!!"],
    *[
        "${{",
        "}}",
        "1,5",
        "<<",
        "%YAML 1.1\n",
        "%YAML 2.0\n",
        "%TAG ! x\n",
        "|2",
        "\\u",
        "!<",
        "%e9",
    ],
]


@settings(derandomize=True, max_examples=600, deadline=None, database=None)
@given(st.text() | st.lists(st.sampled_from(FRAGMENTS), max_size=20).map("".join))
def test_any_text_gives_documents_or_a_printable_telo_error(text):
    try:
        assert all(isinstance(each.fields, dict) for each in documents(text))
    except ManifestError as error:
        assert str(Excerpts(()).explain(error)).encode()
        assert all(m.position.line >= 1 and m.position.column >= 1 for m in error.diagnostics)
