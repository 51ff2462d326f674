import pytest


@pytest.fixture
def priced(kernel, server):
    """Each call of `Priced` costs $0.06."""
    kernel.ok("def look() -> str: return 'nothing'")
    kernel.ok(
        f"""%%telo
kind: AiOpenai.OpenaiModel
metadata: {{name: Priced}}
model: scripted
baseUrl: {server.url}
price: {{input: 10000, output: 0}}
---
kind: Ai.Agent
metadata: {{name: Looker}}
model: !ref Priced
toolProviders: [{{provider: {{kind: Python.Tools, functions: [look]}}}}]
"""
    )
    return kernel


def test_a_batch_says_that_it_reached_its_limit(priced, server):
    run = priced.ok("%ai_map Priced range(9) --max-cost $0.1 --into kept Row ${{ row }}")
    assert "2 of 9 rows answered · 18 tokens · about $0.12" in run.text
    assert "The batch reached its --max-cost with 7 rows still to run." in run.text
    assert priced.value("int(kept.text.count())") == 2


def test_an_agent_says_that_it_reached_its_limit(priced, server):
    server.reply(tool_calls=[("look", {})])
    run = priced.ok("%ai_agent Looker --max-cost 0.05 Go")
    assert "The agent reached its maxCost limit before it had an answer." in run.text
    assert len(server.requests) == 1


@pytest.mark.parametrize("amount", ["1,50", "0", "two", "2€"])
def test_an_amount_that_is_not_plain_is_refused(priced, amount):
    run = priced.run(f"%ai_agent Looker --max-cost {amount} Go")
    assert f"such as 2 or 0.25, not '{amount}'" in run.error


def test_a_dry_run_gives_the_estimate_and_the_first_request(priced, server):
    cell = "%ai_map Priced range(4, 1004) --dry-run Row ${{ row }}"
    text = priced.ok(cell).text
    assert text.startswith("Rows to ask: 1,000 (of 1,000 rows)\nTokens in: about ")
    assert "\nCost: about $" in text
    assert "[user]\nRow 4" in text
    priced.ok("%telo record dry.jsonl")
    recorded = priced.ok(cell).everything
    priced.ok("%telo record off")
    assert "Tokens in" in recorded
    assert "Cost" not in recorded
    assert not server.requests


def test_a_dry_run_of_a_batch_does_not_search(priced):
    priced.ok("def search(query: str, topK: int): raise RuntimeError")
    priced.ok(
        "%%telo\nkind: Ai.Text\nmetadata: {name: Reader}\nmodel: !ref Priced\n"
        "context: {kind: Python.Function, function: search}"
    )
    assert "Nothing was searched" in priced.ok("%ai_map Reader [1] --dry-run Q ${{ row }}").text
