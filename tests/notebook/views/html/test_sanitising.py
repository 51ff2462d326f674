from hypothesis import given
from hypothesis import strategies as st

from telo_jupyter.notebook.views.html.sanitising import sanitised
from tests.notebook.views.html.test_markdown import Page

FRAGMENTS = [
    *["<div>", "</div>", "</details>", "<table>", "</table>", "<td colspan=2>", "<li>", "</p>"],
    *["<script>", "</script>", "<style>", "<img src=x>", "<a href=x>", "<b onclick=go()>", "<svg>"],
    *["<td rowspan='\"><i'>", "<button class=x>", "<!--", "<![", "<", ">", "&lt;", "$a$", "x"],
]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join))
def test_only_structure_is_kept_and_all_of_it_is_closed(html):
    safe = sanitised(html)
    page = Page(safe)
    for tag, attributes in page.elements:
        assert tag in {"section", "table", "td", "li", "b", "span"}
        assert attributes in ({}, {"colspan": "2"}, {"class": "telo-table"})
    assert safe.count("</") == len(page.elements)
    assert page.formulas == []


def test_a_chart_that_a_script_draws_leaves_nothing():
    assert sanitised("<div id=chart></div><script>draw()</script>") == ""
