import pickle
from pathlib import Path

import pytest

from telo_jupyter.manifest.diagnostics import Diagnostic, ManifestError, Mistakes
from telo_jupyter.manifest.source import Position, Source
from telo_jupyter.secrets.excerpts import Excerpts


def shown(text, index, **source):
    position = Position(Source(text, Path(), **source), index)
    return Excerpts(()).show(Diagnostic("CODE", "Wrong.", position))


def test_a_mistake_in_a_cell_counts_the_magic_line():
    assert (shown("a: 1\nb: 2\n", 8, first_line=2)) == "line 3: Wrong.\n    b: 2\n       ^"


def test_a_mistake_in_a_file_names_it():
    assert (shown("a: 1", 3, name="telo.yaml")).startswith("telo.yaml:1:4: Wrong.")


def test_a_long_line_is_cut_around_the_caret():
    _, excerpt, caret = (shown("x" * 500 + "!" + "y" * 500, 500)).split("\n")
    assert excerpt[caret.index("^")] == "!"
    assert len(excerpt.strip()) == 100


def test_an_excerpt_holds_no_key_and_nothing_that_a_terminal_acts_on():
    text = shown("\t\x1b[2J apiKey: hunter2", 0)
    assert text.split("\n")[1] == "    →\ufffd[2J apiKey: *******"


def test_mistakes_are_raised_in_order_and_once_each():
    source, mistakes = Source("a\nb", Path()), Mistakes()
    mistakes.raise_if_any()
    for index in [2, 0, 2]:
        mistakes.add("CODE", "Wrong.", Position(source, index))
    with pytest.raises(ManifestError, match=r"^2 mistakes in the manifest\nline 1") as caught:
        mistakes.raise_if_any()
    error = Excerpts(()).explain(caught.value)
    assert error.code == "ERR_MANIFEST_VALIDATION_FAILED"
    assert error.data["diagnostics"] == [
        {"code": "CODE", "message": "Wrong.", "line": line, "column": 1} for line in (1, 2)
    ]
    assert pickle.loads(pickle.dumps(error)).to_dict() == error.to_dict()


def test_of_very_many_mistakes_twenty_are_shown():
    source = Source("123456789\n" * 100_000, Path())
    error = ManifestError.of(
        Diagnostic("CODE", "Wrong.", Position(source, 10 * line)) for line in range(100_000)
    )
    error = Excerpts(()).explain(error)
    assert str(error).count("Wrong.") == 20
    assert str(error).endswith("... and 99980 more")
    assert error.data["diagnostics"][-1]["line"] == 100_000


def test_an_error_that_nobody_explained_quotes_nothing():
    position = Position(Source("name: hunter2", Path()), 6)
    error = ManifestError.of([Diagnostic("CODE", "'hunter2' is wrong.", position)])
    assert "hunter2" not in f"{error} {error!r} {error.to_dict()} {error.diagnostics}"


def test_a_known_secret_is_hidden_where_the_line_is_cut_through_it():
    position = Position(Source("x" * 90 + " an-ordinary-looking-phrase", Path()), 0)
    text = Excerpts(["an-ordinary-looking-phrase"]).show(Diagnostic("CODE", "Wrong.", position))
    assert text.split("\n")[1].endswith("x *********")
