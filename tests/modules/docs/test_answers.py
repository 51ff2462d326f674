"""An index as a text kind's context, and as an agent's search tool."""

import pytest

from telo_jupyter.notebook.views import answer
from tests.support.documents import write
from tests.support.scripted import calls, scripted

AGENT = """
kind: Ai.Agent
metadata: {name: A}
model: !ref M
toolProviders: [{provider: !ref Docs}]
"""


def searches(*queries):
    return calls(*(("search_docs", {"query": query}) for query in queries))


@pytest.fixture
def telo(start, handbook):
    return start()


def test_an_index_is_a_context(telo):
    model = scripted(telo)
    telo.declare("kind: Ai.Text\nmetadata: {name: L}\nmodel: !ref M\ncontext: !ref Docs")
    result = telo["L"].invoke(prompt="Where is the wifi password?")
    assert result.sources[0]["source"] == "docs/office/wifi.txt"
    assert (
        "[1] docs/office/wifi.txt\nThe wifi password"
        in model.requests[0]["messages"][-1]["content"]
    )


def test_an_agents_searches_are_numbered_in_turn_and_shown(telo):
    write({f"docs/leave{n}.md": f"Days of leave, rule {n}." for n in range(5)})
    model = scripted(telo, searches("days of leave", "wifi password"), "In the kitchen [6].")
    telo.declare(AGENT)
    result = telo["A"].invoke(prompt="Leave and wifi?")
    assert "[6] docs/office/wifi.txt\n" in model.requests[1]["messages"][-1]["content"]
    assert result.sources[5]["source"] == "docs/office/wifi.txt"
    html = answer.html(result)
    assert "5 passages of docs/leave" in html
    assert 'title="docs/office/wifi.txt">[6]</summary>' in html
    # In the card, and below the answer.
    assert html.count(">[6] docs/office/wifi.txt</summary>") == 2


def test_an_earlier_search_has_no_numbers_in_a_follow_up(telo):
    model = scripted(telo, searches("leave"), "25 [1].", searches("wifi"), "Kitchen [1].")
    telo.declare(AGENT)
    telo["A"].invoke(prompt="And the wifi?", after=telo["A"].invoke(prompt="Leave?"))
    _, *earlier, latest = model.requests[-1]["messages"]
    assert "Staff get 25 days." in str(earlier)
    assert "[1]" not in str(earlier)
    assert "[1] docs/office/wifi.txt\n" in latest["content"]


def test_an_agents_rows_say_what_it_found(telo):
    scripted(telo, searches("wifi password"), "Kitchen [1].")
    telo.declare(AGENT)
    assert telo["A"].map(["Wifi?"], prompt=str).sources[0].startswith("[1] docs/office/wifi.txt; ")


def test_a_repeated_search_adds_no_passage(telo):
    model = scripted(telo, searches("leave"), searches("days of leave"), "25 [1].")
    telo.declare(AGENT)
    assert len(telo["A"].invoke(prompt="Leave?").sources) == 3
    assert "nothing new" in model.requests[-1]["messages"][-1]["content"]


@pytest.mark.parametrize(
    "fields",
    [
        "kind: Ai.Text\ncontext: !ref Docs",
        "kind: Ai.Agent\ntoolProviders: [{provider: !ref Docs}]",
        "kind: Ai.Agent\ntoolProviders: [{provider: {kind: Ai.Tools, tools: [{tool: !ref Docs}]}}]",
    ],
    ids=["context", "provider", "tool"],
)
def test_resume_keeps_a_row_only_while_the_documents_are_the_same(telo, fields):
    scripted(telo, "25 days.", "30 days.")
    telo.declare(f"{fields}\nmetadata: {{name: A}}\nmodel: !ref M")

    def resumed(table):
        return telo["A"].map(["Leave?"], prompt=str, resume=table)

    table = resumed(None)
    table.loc[0, "text"] = "Five weeks."
    assert list(resumed(table).text) == ["Five weeks."]
    write({"docs/leave.md": "Staff get 30 days."})
    with pytest.warns(UserWarning, match="edits in 1 row whose request has changed"):
        assert list(resumed(table).text) == ["30 days."]


def test_resume_asks_again_with_more_passages(telo):
    scripted(telo, "Unknown.", "25 days.")
    table = None
    for most in (1, 2):
        fields = f"model: !ref M, context: !ref Docs, maxPassages: {most}"
        telo.declare(f"{{kind: Ai.Text, metadata: {{name: L}}, {fields}}}")
        table = telo["L"].map(["Leave?"], prompt=str, resume=table)
    assert list(table.text) == ["25 days."]
