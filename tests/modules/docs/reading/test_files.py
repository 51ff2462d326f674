import os
from pathlib import Path

import pytest

from telo_jupyter import TeloError
from telo_jupyter.modules.docs.reading import files
from tests.support.documents import docx, notebook, pdf, write

pytestmark = pytest.mark.usefixtures("handbook")

BOTH = {"docs/leave.md", "docs/office/wifi.txt"}
MARKDOWN = "# Leave\n\nThe café gives 25 days.\n"
HTML = "<title>x</title><nav>Home</nav><h1>Leave</h1><p>The café gives <b>25</b> days."


def sources_of(passages):
    return {each["source"] for each in passages}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.md", MARKDOWN),
        ("a.MD", MARKDOWN.replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.md", MARKDOWN.replace("\n", "\r").encode("utf-16")),
        ("a.md", "Leave\n=====\nThe cafe\u0301 gives 25 days."),
        ("a.html", HTML),
        ("a.htm", f'<meta charset="windows-1252">{HTML}'.encode("cp1252")),
        ("a.html", f"<html><head>{HTML}".encode("utf-16")),
        ("a.xhtml", f'<?xml version="1.0" encoding="iso-8859-1"?>{HTML}'.encode("cp1252")),
        ("a.html", f'<meta charset="UTF-16">{HTML}'),
        ("a.docx", docx("Leave", "The café gives 25 days.")),
        ("a.ipynb", notebook(MARKDOWN, "")),
    ],
    ids=lambda value: value if len(value) < 9 else "",
)
def test_each_type_gives_the_same_passage(search, name, content):
    write({name: content})
    [passage] = search(name)
    assert (passage["text"], passage["metadata"]) == (
        "The café gives 25 days.",
        {"heading": "Leave"},
    )


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<ul><li>one<li>two</ul>", "* one\n* two"),
        ("<table><tr><td>a<td>b<tr><td>c<td>d</table>", "| a | b |\n| --- | --- |\n| c | d |"),
        ("<p>" * 2000 + "Deep", "Deep"),
        ("<details><summary>Why</summary>Because</details>", "Why\n\nBecause"),
        ("10<sup>3</sup> mg", "10^3^ mg"),
    ],
    ids=["list", "table", "paragraphs", "fold", "power"],
)
def test_html_reads_as_a_browser_shows_it(search, html, text):
    write({"a.html": html})
    assert [each["text"] for each in search("a.html")] == [text]


def test_a_name_that_is_not_utf_8_is_spelt_out(search):
    write({os.fsdecode(name): "Text" for name in (b"old/caf\xe9.md", b"old/caf\xe8.md")})
    assert sources_of(search("old")) == {"old/caf\\xe9.md", "old/caf\\xe8.md"}


def test_a_pdf_gives_pages_and_tells_of_those_without_text(search):
    write({"a.pdf": pdf("Wifi", "", "Leave is long")})
    with pytest.warns(UserWarning, match="a.pdf has 1 page of 3 with no text"):
        found = search("a.pdf")
    assert [(each["page"], each["text"]) for each in found] == [(3, "Leave is long"), (1, "Wifi")]


def test_a_notebooks_comments_are_no_headings_and_its_outputs_stay_out(search):
    write({"a.ipynb": notebook("# Leave", "# count\nx = '```'")})
    [passage] = search("a.ipynb")
    assert passage["text"] == "````\n# count\nx = '```'\n````"


@pytest.mark.parametrize(
    ("name", "content", "why"),
    [
        ("a.pdf", pdf(""), "has no text: it may be a scan"),
        ("a.pdf", pdf("x", locked=True), "is locked"),
        ("a.pdf", b"%PDF-1.4", "is a damaged PDF"),
        ("a.docx", b"\xd0\xcf\x11\xe0", "is locked, or in Word's old format"),
        ("a.docx", b"PK", "is damaged"),
        ("a.ipynb", "[]", "is damaged"),
        ("a.md", "", "is empty"),
        ("a.html", "<script>x</script>", "has no text"),
        ("a.txt", "café".encode("cp1252"), "is not UTF-8"),
        ("a.html", "café".encode("cp1252"), "is not UTF-8"),
        ("a.txt", "x" * 1001, "is larger than"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_bad_file_is_named_and_skipped(search, monkeypatch, name, content, why):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 1000)
    write({f"docs/{name}": content})
    for _ in ("built", "reopened"):
        with pytest.warns(UserWarning, match=f"docs/{name} {why}"):
            assert sources_of(search()) == BOTH
    with pytest.raises(TeloError, match=f"has nothing to search.\n  docs/{name} {why}"):
        search(f"docs/{name}")


def test_a_pipe_and_a_link_in_a_circle_hold_nothing_up(search):
    os.mkfifo("docs/pipe.txt")
    Path("docs/again").symlink_to(Path("docs").absolute())
    with pytest.warns(UserWarning, match="pipe.txt is not a file"):
        assert sources_of(search()) == BOTH


@pytest.mark.parametrize(
    "source",
    ["docs", "./docs/", "docs/**", "docs/**/*", "docs/**/*.{md,TXT}", r"docs\**\*.*", "HERE/docs"],
)
def test_hidden_files_and_other_types_are_left_out(search, tmp_path, source, recwarn):
    hidden = [".env", ".notes.md", ".ipynb_checkpoints/a.md", "~$open.docx", "prod.env", "id_rsa"]
    write({f"docs/{name}": "leave" for name in hidden})
    assert sources_of(search(source.replace("HERE", str(tmp_path)), "docs/leave.md")) == BOTH
    assert "{" in source or "of another type: docs/" in str(recwarn.pop(UserWarning).message)


@pytest.mark.parametrize("source", [".notes", ".drafts/*.md", "*.py", "report [2].md"])
def test_what_is_named_is_read(search, source):
    name = source.replace("*", "a")
    write({name: "leave"})
    assert sources_of(search(source)) == {name}


def test_a_glob_that_matches_nothing_is_an_error(search, embedded):
    with pytest.raises(TeloError, match=r"'docs/\*.txt' matches no file.* subfolders"):
        search("docs/*.md", "docs/*.txt")
    assert embedded == []


def test_too_many_files_are_refused(search, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILES", 1)
    with pytest.raises(TeloError, match="matches more than 1 files"):
        search()
