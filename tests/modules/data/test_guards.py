"""A query can only read the listed tables, within its limits."""

import asyncio
import socket

import pandas as pd
import psutil
import pytest

from tests.support.scripted import calls

ENDLESS = "SELECT sum(hash(range)) FROM range(1000000000000)"


def workers():
    children = psutil.Process().children(recursive=True)
    running = (child for child in children if child.status() != psutil.STATUS_ZOMBIE)
    return [child for child in running if "data.worker" in " ".join(child.cmdline())]


@pytest.fixture
def table(names):
    names["t"] = pd.DataFrame({"n": [1, 2]})


def test_nothing_else_is_read_written_or_fetched(agent, names, table, tmp_path):
    names["unlisted"] = pd.DataFrame({"word": ["private"]})
    names["unlisted"].to_csv("other.csv")
    names["unlisted"].to_parquet("other.parquet")
    names["t"].to_parquet("listed.parquet")
    before = {path: path.read_bytes() for path in tmp_path.glob("*.*")}
    db = agent(["t", "listed.parquet"])
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        for sql in [
            "FROM unlisted",
            "FROM 'other.csv'",
            "FROM 'other.parquet'",
            "FROM '*.parquet'",
            "SELECT (SELECT content FROM read_text('other.csv'))",
            "WITH files AS (FROM glob('*')) FROM files",
            "FROM query('FROM read_csv(''other.csv'')')",
            f"FROM '{address}/x.csv'",
            f"INSTALL httpfs FROM '{address}'",
            f"SET custom_extension_repository = '{address}'",
            "ATTACH 'new.duckdb'",
            "COPY t TO 'listed.parquet'",
            "EXPLAIN ANALYZE DELETE FROM t",
            "SELECT 1; DROP TABLE t",
            "SELECT 1; SELECT 2",
            "UPDATE t SET n = 0",
            "FROM enable_logging()",
            "",
        ]:
            assert "private" not in db.error(sql)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert {path: path.read_bytes() for path in tmp_path.glob("*.*")} == before
    assert db.rows("SELECT sum(n) FROM (FROM t UNION ALL FROM listed)") == [(6,)]
    # The second line of defence, should the check of the SQL miss something.
    settings = ["autoinstall_known_extensions", "autoload_known_extensions"]
    settings += ["enable_external_access", "lock_configuration"]
    read = ", ".join(f"current_setting('{name}')" for name in settings)
    assert db.rows(f"SELECT {read}") == [(False, False, False, True)]


def test_a_slow_query_is_ended_and_the_next_one_runs(agent, table):
    db = agent(["t"], timeout=3)
    assert "more than 3 s (timeout)" in db.error(ENDLESS)
    assert not workers()
    assert db.rows("SELECT count(*) FROM t") == [(2,)]


def test_memory_is_limited_even_where_duckdb_does_not_count_it(agent, table):
    db = agent(["t"], maxMemory=50)
    for sql in [
        "SELECT count(DISTINCT range) FROM range(50000000)",
        "SELECT repeat('x', n * 200000000) FROM t",
    ]:
        assert "more than 50 MB (maxMemory)" in db.error(sql)


def test_stop_ends_the_query(agent, table, telo):
    db = agent(["t"], timeout=200)
    db.instructions()
    db.model.replies.append(calls(("query", {"sql": ENDLESS})))
    [worker] = [each for each in workers() if "-m" in each.cmdline()]
    idle = worker.cpu_times().user

    async def stop_once_it_works():
        run = asyncio.create_task(telo["A"].ainvoke(prompt="?"))
        while worker.cpu_times().user < idle + 0.2:  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        run.cancel()
        await asyncio.gather(run, return_exceptions=True)

    asyncio.run(stop_once_it_works())
    assert not psutil.wait_procs([worker], timeout=20)[1]
    assert db.rows("SELECT count(*) FROM t") == [(2,)]
