import threading

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

LIBRARIAN = """%%telo
kind: Ai.Text
metadata: {{name: Librarian}}
model: {{kind: AiOpenai.OpenaiModel, model: scripted, baseUrl: "{url}"}}
context: {{kind: Python.Function, function: search}}
"""
SEARCH = """def search(query, topK):
    return {"passages": [{"text": "Staff get <b>25</b> days.", "source": "leave.pdf", "page": 3}]}
"""


def check_a_citation_opens_its_passage(output):
    expect(output.get_by_text("[1] leave.pdf, page 3")).to_be_visible()
    citation = output.locator("summary[title]")
    expect(citation).to_have_count(1)
    passage = output.get_by_text("Staff get <b>25</b> days.").first
    expect(passage).to_be_hidden()
    # It stands in the sentence, and not on a line of its own.
    assert abs(citation.bounding_box()["y"] - output.locator("em").bounding_box()["y"]) < 5
    citation.click()
    expect(passage).to_be_visible()


def test_a_citation_opens_its_passage_live_saved_and_untrusted(lab, server):
    gate = threading.Event()
    server.reply("You get *25* days [1], not 30 [2].", gate, " Enjoy them.")
    cells = ["%load_ext telo_jupyter", SEARCH, LIBRARIAN.format(url=server.url)]
    notebook = lab.open("sources", [*cells, "%ai_stream Librarian How many days?"])
    notebook.run(0, 1, 2)
    notebook.start(3)
    expect(notebook.live(3)).to_contain_text("not 30")
    check_a_citation_opens_its_passage(notebook.live(3))
    gate.set()
    notebook.wait()
    check_a_citation_opens_its_passage(notebook.output(3).locator(".telo-output"))
    notebook = lab.reopen(notebook)
    check_a_citation_opens_its_passage(notebook.output(3).locator(".telo-output"))
