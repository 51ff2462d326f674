import re

import pytest

from telo_jupyter.modules.ai.result import Result
from telo_jupyter.notebook.views import answer
from telo_jupyter.notebook.views.result.reply import LiveAnswer
from tests.support.retriever import LEAVE, PART_TIME


def answered(text, sources=(LEAVE, PART_TIME), state="finished", **fields):
    return Result("Bot", "tiny", state, text, sources=list(sources), finish_reason="stop", **fields)


def citations(html):
    return re.findall(r'<summary [^>]*title="([^"]*)">\[(\d+)\]</summary>', html)


@pytest.mark.parametrize("text", ["Yes [1, 2].", "Yes.[1][2]", "- **Yes [1]**\n\n|a|\n|-|\n|[2]|"])
def test_a_citation_holds_its_passage_live_and_saved(text):
    live = "".join(LiveAnswer(answered(text, state="running")).blocks())
    for html in (live, answer.html(answered(text))):
        assert citations(html) == [("handbook.pdf, page 3: Leave", "1"), ("hours.md", "2")]
        # Once in the citation, and once in the list.
        assert html.count(LEAVE["text"]) == 2
        assert "<p " not in html


@pytest.mark.parametrize(
    "text",
    [
        "Not [3], [0] or [1, 3].",
        "Take `x [1]`, x[1] or f(x)[1].",
        "```python\ny = [1]\n```",
        "Then $y = [1] + x^2$.",
        "[see [1]](https://example.org)",
    ],
)
def test_what_cites_no_passage_is_not_a_citation(text):
    assert citations(answer.html(answered(text))) == []


def test_a_list_in_a_typed_answer_is_not_a_citation():
    assert citations(answer.html(answered('{"days": [1]}', typed=True))) == []


def test_a_documents_text_stays_text():
    marked_up = '<b id="x">**a** $x$ [1]</b>'
    passage = {"text": marked_up, "source": marked_up, "metadata": {"heading": marked_up}}
    html = answer.html(answered("Yes [1].", [passage]))
    assert len(citations(html)) == 1
    assert not any(markup in html for markup in ("<b ", "<strong", 'id="x"'))
    assert "&gt;**a** <span>$</span>x<span>$</span> [1]&lt;/b&gt;" in html


def test_the_plain_form_names_the_sources():
    assert answer.plain(answered("Yes [1].")).startswith(
        "Yes [1].\n\n[1: handbook.pdf, page 3: Leave]\n[2: hours.md]\n"
    )
