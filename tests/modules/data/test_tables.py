import datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from telo_jupyter import TeloError

SALES = {"city": ["Oslo", "Graz", "Oslo"], "unit price": [1.5, None, 4.0], "order": [7, 8, 9]}


def test_every_kind_of_table_can_be_joined(agent, names, tmp_path):
    names.update(a=pd.DataFrame(SALES), b=pl.DataFrame(SALES), c=pa.table(SALES))
    names["a"].to_csv(tmp_path / "d.csv", index=False)
    names["a"].to_parquet(tmp_path / "e [1].parquet")
    db = agent(["a", "b", "python:c", "d.csv", "e [1].parquet"])
    parts = [f'SELECT sum("unit price"), sum("order") FROM {t}' for t in [*"abcd", "e_1"]]
    assert db.rows(" UNION ALL ".join(parts)) == [(5.5, 24)] * 5


def test_the_model_is_told_the_columns_their_types_and_typical_values(agent, names, telo):
    notes = [f"note {n}" for n in range(29)] + ["two\nlines, it's " + "x" * 50] * 4
    names.update(sales=pd.DataFrame(SALES), log=pd.DataFrame({"note": notes}))
    assert agent({"sales": "sales", "my log": "log"}).instructions().splitlines()[1:] == [
        "Table sales, 3 rows:",
        "- city (varchar): 'Oslo', 'Graz'",
        '- "unit price" (double): 1.5 to 4, or NULL',
        '- "order" (bigint): 7 to 9',
        'Table "my log", 33 rows:',
        f"- note (varchar): such as 'two lines, it''s {'x' * 24}…', 'note 0', 'note 1'",
        "To answer a question, call query with DuckDB SQL. For example: "
        "SELECT city, COUNT(*) AS n FROM sales GROUP BY city ORDER BY n DESC LIMIT 3",
    ]


def test_codes_and_names_are_told_in_pairs(agent, names):
    names["t"] = pd.DataFrame(
        {"code": ["AT", "DE", "XK"], "name": ["Österreich", "Deutschland", None]}
    )
    rows = "Its rows: ('AT', 'Österreich'), ('DE', 'Deutschland'), ('XK', NULL)"
    assert rows in agent(["t"]).instructions()


def test_a_key_in_a_table_is_not_sent_as_a_typical_value(agent, names, telo):
    key = "sk-" + "a1B2" * 12
    telo.runtime.environment.protect(key)
    names["t"] = pd.DataFrame({"key": [key]})
    db = agent(["t"])
    assert key[:20] not in db.instructions()
    assert key[:20] not in db.call("FROM t").content


def test_a_change_is_seen_at_the_next_call(agent, names, tmp_path):
    names["t"] = pd.DataFrame({"n": [1, 2]})
    (tmp_path / "f.csv").write_text("n\n10\n")
    db, sql = agent(["t", "f.csv"]), "SELECT sum(t.n), max(f.n) FROM t, f"
    assert db.rows(sql) == [(3, 10)]
    names["t"].loc[0, "n"] = 5
    assert db.rows(sql) == [(7, 10)]
    names["t"] = pl.DataFrame({"n": [9]})
    (tmp_path / "f.csv").write_text("n\n200\n")
    assert db.rows(sql) == [(9, 200)]


def test_what_only_pandas_has_can_be_queried(agent, names):
    names["t"] = pd.DataFrame(
        {
            "mixed": [1, "two"],
            "bin": pd.cut([1, 9], [0, 5, 10]),
            "month": pd.period_range("2024-01", periods=2, freq="M"),
            "at": pd.to_datetime(["2024-06-01 23:30"] * 2).tz_localize("America/New_York"),
            "took": pd.to_timedelta(["90s", None]),
            5: [1, 2],
            "MIXED": [True, False],
        },
        index=pd.Index(["a", "b"], name="key"),
    )
    sql = 'SELECT key, mixed, bin, month, hour("at"), "at"::DATE, took, "5", mixed_2 FROM t LIMIT 1'
    day = datetime.date(2024, 6, 1)
    assert agent(["t"]).rows(sql) == [("a", "1", "(0, 5]", "2024-01", 23, day, "00:01:30", 1, True)]


def test_an_index_is_left_out_only_if_a_column_repeats_it(agent, names):
    cities = pd.DataFrame({"city": ["Oslo", "Oslo"]})
    names["counts"] = cities.groupby("city").city.count()
    names["both"] = cities.set_index("city", drop=False)
    db = agent({"counts": "counts", "kept": "both"})
    assert db.rows("SELECT city, city_2 FROM counts") == [("Oslo", 2)]
    assert db.rows("FROM kept") == [("Oslo",), ("Oslo",)]


def test_a_query_may_end_in_a_comment(agent, names):
    names["sales"] = pd.DataFrame(SALES)
    db = agent(["sales"])
    assert db.rows("SELECT 1; -- the answer\n") == [(1,)]
    assert db.rows("SELECT '; -- a text'") == [("; -- a text",)]


def test_the_step_holds_the_result_and_a_long_one_says_that_it_was_cut(agent, names):
    names["t"] = pd.DataFrame({"n": range(300)})
    db = agent(["t"], maxRows=200)
    whole = db.call("SELECT n, n FROM t ORDER BY 1 DESC LIMIT 200")
    assert whole.table.data.to_pandas().n_2.tolist() == list(range(299, 99, -1))
    assert not whole.notice
    cut = db.call("FROM range(1000000000000)")
    assert cut.table.data.num_rows == 200
    assert cut.content.startswith("[The result was cut after 200 rows (maxRows).]")


def test_an_sql_error_goes_back_to_the_model(agent, names):
    names["sales"] = pd.DataFrame(SALES)
    db = agent(["sales"])
    assert '"city"' in db.error("SELECT citty FROM sales")
    assert "citty" in db.model.requests[-1]["messages"][-1]["content"]
    assert "syntax error" in db.error("SELEC 1")


def test_a_filter_that_no_row_meets_is_named(agent, names):
    names["trips"] = pd.DataFrame({"origin": ["Oslo", "Graz"], "dest": ["Lima", "Oslo"], "v": 1})
    db = agent(["trips"])

    def notice(condition):
        return db.call(f"SELECT count(*) FROM trips t WHERE {condition}").notice

    assert notice("t.origin = 'oslo'") == (
        "[No row has origin = 'oslo'. Did you mean trips.origin = 'Oslo'?]"
    )
    assert "Did you mean trips.dest = 'Lima'?" in notice("origin = 'Lima'")
    assert notice("dest = 'Kyiv'") == "[No row has dest = 'Kyiv'.]"
    assert notice("origin = 'Oslo' AND dest = 'Oslo'") == ""


def test_results_repeat_in_another_process(agent, names, telo):
    names["t"] = pd.DataFrame({"k": [n * 7919 % 40 for n in range(300_000)]}).eval(
        "x = 1 / (k + 3)"
    )
    queries = ["SELECT k, sum(x * k) FROM t GROUP BY k", "SELECT random()", "FROM t USING SAMPLE 3"]
    db = agent(["t"])
    first = [db.rows(sql) for sql in queries]
    db = agent(["t"], timeout=31)
    assert [db.rows(sql) for sql in reversed(queries)] == first[::-1]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("salse", "Db (Data.Tables): 'salse' is not defined. Did you mean 'sales'?"),
        ("number", "'number' is no pandas, polars or Arrow table. Its type is int."),
        ("lazy", "Call .collect()"),
        ("brokn.parquet", "Did you mean 'broken.parquet'?"),
        ("broken.parquet", "broken.parquet cannot be read"),
    ],
)
def test_a_bad_table_stops_the_run_before_the_model_is_asked(
    agent, names, tmp_path, source, message
):
    names.update(sales=pd.DataFrame(SALES), number=3, lazy=pl.LazyFrame(SALES))
    (tmp_path / "broken.parquet").write_text("a,b\n" * 9)
    db = agent([source])
    with pytest.raises(TeloError) as raised:
        db.instructions()
    assert message in str(raised.value)
    assert not db.model.requests


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ([], "at least one table"),
        (["a/x.csv", "b/X.csv"], "Two tables are named 'X'"),
        (["book.xlsx"], "Read it into a DataFrame"),
        (["http://127.0.0.1/x.csv"], "nor a local"),
    ],
)
def test_a_bad_list_is_a_mistake_in_the_declaration(agent, tables, message):
    with pytest.raises(TeloError, match=message):
        agent(tables)


def test_a_missing_package_names_the_extra(agent, monkeypatch):
    monkeypatch.setattr("telo_jupyter.modules.data.tables.find_spec", lambda name: None)
    with pytest.raises(TeloError, match=r"(?s)'data' extra.*duckdb"):
        agent(["t"]).instructions()
