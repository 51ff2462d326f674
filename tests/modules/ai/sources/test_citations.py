import pytest

from telo_jupyter.modules.ai.sources.citations import with_references_spaced, without_citations


@pytest.mark.parametrize(
    ("answer", "kept"),
    [
        ("25 days [1].", "25 days."),
        ("25 days.[1][2] Or more [1, 2].", "25 days. Or more."),
        ("二十五天[2]。", "二十五天。"),
        ("[1]", "[1]"),
    ],
)
def test_citations_are_taken_out(answer, kept):
    assert without_citations(answer, 2) == kept


@pytest.mark.parametrize(
    "answer",
    [
        "x[1] and f(x)[1][2]",
        "Use `y = [1]`.",
        "```\ny = [1]\n```",
        "No [3] or [1, 3].",
        "A [1](b).",
    ],
)
def test_what_cites_no_passage_stays(answer):
    assert without_citations(answer, 2) == answer


def test_a_documents_own_references_do_not_look_like_citations():
    assert with_references_spaced("As in [2], x[2] and `[2]`") == "As in [ 2 ], x[2] and `[2]`"
