"""Reads the list of tables, then one query a line, and answers each with a line of JSON."""

import json
import sys

import duckdb

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.data.worker.guards import connect, lock
from telo_jupyter.modules.data.worker.loading import load
from telo_jupyter.modules.data.worker.query import run_query
from telo_jupyter.plugin import Json


def _send(message: Json) -> None:
    print(json.dumps(message), flush=True)


def main() -> None:
    requests = sys.stdin.buffer
    job = json.loads(requests.readline())
    connection = connect()
    try:
        profiles = load(connection, job["tables"], requests)
    except InvokeError as error:
        return _send({"error": error.to_dict()})
    files = [table["path"] for table in job["tables"] if table["format"] == "parquet"]
    lock(connection, files, job["maxMemory"])
    _send({"profiles": profiles})
    for request in map(json.loads, requests):
        try:
            _send(run_query(connection, request["sql"], request["rows"]))
        except (duckdb.OutOfMemoryException, MemoryError):
            _send({"isOutOfMemory": True})
        except InvokeError as error:
            _send({"error": error.to_dict()})
    return None


if __name__ == "__main__":
    main()
