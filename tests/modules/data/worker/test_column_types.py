from datetime import date, datetime

import pytest

from telo_jupyter.modules.data.worker.guards import connect
from telo_jupyter.modules.data.worker.loading import load


@pytest.fixture
def read(tmp_path):
    def read(*lines):
        path = tmp_path / "t.csv"
        path.write_text("\n".join(lines), encoding="utf-8")
        with connect() as connection:
            [profile] = load(connection, [{"name": "t", "format": "csv", "path": path}], None)
            values = [value for (value,) in connection.execute("SELECT x FROM t").fetchall()]
        return values, " ".join(note["text"] for note in profile["notes"])

    return read


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["1", " -2 ", "n/a", ""], [1, -2, None, None]),
        (["9007199254740993"], [9007199254740993]),
        (["1,234.5", "$7", "1e-3"], [1234.5, 7.0, 0.001]),
        (["1.234,5", "7 €", "0,25"], [1234.5, 7.0, 0.25]),
        (["1 200", "(3)", "−4", "5-", "6.0"], [1200, -3, -4, -5, 6]),
        (["007", "12"], ["007", "12"]),
        (["12345678901234567890"], ["12345678901234567890"]),
        (["NA", "DE", ""], ["NA", "DE", None]),
        (["TRUE", "false"], [True, False]),
        (["2024-02-01"], [date(2024, 2, 1)]),
        (["01.02.2024", "28.02.2024"], [date(2024, 2, 1), date(2024, 2, 28)]),
        (["2/1/24", "2/28/24"], [date(2024, 2, 1), date(2024, 2, 28)]),
        (["2/28/2024 1:05 PM"], [datetime(2024, 2, 28, 13, 5)]),
        (["1 Feb 2024", "March 3, 2024"], [date(2024, 2, 1), date(2024, 3, 3)]),
    ],
)
def test_a_column_gets_the_type_that_all_its_values_fit(read, written, meant):
    values, notes = read("id;x", *(f"a;{value}" for value in written))
    assert (repr(values), notes) == (repr(meant), "")


@pytest.mark.parametrize(
    ("written", "doubt"),
    [
        (["1.234", "5"], "'1.234' can be read in two ways: decimal point or decimal comma"),
        (["01/02/2024"], "'01/02/2024' can be read in two ways: day first or month first"),
        (["9%", "12%"], "no one form of number or date fits all its values"),
        (["1,5", "2.5"], "no one form of number or date fits all its values"),
        (["1", "2", "#DIV/0!"], "'#DIV/0!' is not a number or a date"),
    ],
)
def test_a_doubtful_column_stays_text_and_says_why(read, written, doubt):
    values, notes = read("id;x", *(f"a;{value}" for value in written))
    assert values == written
    assert notes == f"The column x of t.csv was read as text, since {doubt}."


def test_the_rest_of_the_file_settles_a_doubt(read):
    assert read("x;y", "1.234;0,5") == ([1234], "")
    assert read("x,y", "1.234,a") == ([1.234], "")
    assert read("x,y", "01/02/2024,01/13/2024") == ([date(2024, 1, 2)], "")


def test_a_file_may_have_no_rows(read):
    assert read("x,y") == ([], "")


def test_a_text_far_down_is_not_lost(read):
    values, notes = read("x", *map(str, range(25_000)), "unknown")
    assert (values[-1], "'unknown'" in notes) == ("unknown", True)


def test_the_card_and_the_model_get_the_note_when_a_query_uses_the_column(agent, tmp_path):
    (tmp_path / "t.csv").write_text("city,due\nOslo,01/02/2024\n")
    db = agent(["t.csv"])
    assert not db.call("SELECT city FROM t").notice
    assert db.call("SELECT max(due) FROM t").content.startswith("[The column due of t.csv was read")
