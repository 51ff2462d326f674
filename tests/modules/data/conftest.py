import json

import pytest

from tests.support.scripted import calls, scripted


class Agent:
    """An agent over `Data.Tables`, whose scripted model sends the SQL that a test gives it."""

    def __init__(self, telo, tables, **fields):
        self.telo, self.model = telo, scripted(telo)
        provider = {"kind": "Data.Tables", "metadata": {"name": "Db"}, "tables": tables, **fields}
        telo.declare(json.dumps(provider))
        telo.declare("""
            kind: Ai.Agent
            metadata: {name: A}
            model: !ref M
            toolProviders: [{provider: !ref Db}]
        """)

    def call(self, sql):
        self.model.replies[:] = [calls(("query", {"sql": sql})), "Done."]
        return self.telo["A"].invoke(prompt="?").steps[0].calls[0]

    def rows(self, sql):
        call = self.call(sql)
        assert call.state == "done", call.content
        return [tuple(row.values()) for row in call.table.data.to_pylist()]

    def error(self, sql):
        call = self.call(sql)
        assert call.state == "failed", call.content
        return call.content

    def instructions(self):
        self.telo["A"].invoke(prompt="?")
        return self.model.requests[-1]["messages"][0]["content"]


@pytest.fixture
def agent(telo):
    return lambda tables, **fields: Agent(telo, tables, **fields)
