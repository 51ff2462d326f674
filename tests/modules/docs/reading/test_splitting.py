import textwrap

from hypothesis import given
from hypothesis import strategies as st

from telo_jupyter.modules.docs.reading.documents import Section
from telo_jupyter.modules.docs.reading.formats import markdown_sections
from telo_jupyter.modules.docs.reading.splitting import LONGEST, split
from tests.support.documents import write


def sentences(count, word="Rule"):
    return " ".join(f"{word} {n} is about leave." for n in range(count))


def test_markdown_is_cut_at_its_headings_and_not_in_its_code():
    text = "---\ntitle: T\n---\n# A\n## B\n```\n# no\n```\n## Bare\n## C\nc\n# D\n"
    assert [(each.headings, each.text) for each in split(markdown_sections(text))] == [
        ((), "title: T"),
        (("A", "B"), "```\n# no\n```"),
        (("A", "Bare"), "Bare"),
        (("A", "C"), "c"),
        (("D",), "D"),
    ]


def test_a_short_answer_is_found_by_its_whole_heading(search, embedded):
    write({"a.md": "# FAQ\n## Is there parking?\nNo.\n## May I bring my d\xadog to work?\nYes."})
    assert search("a.md", query="dog")[0]["text"] == "Yes."
    assert "FAQ > May I bring my dog to work?\n\nYes." in embedded


def test_headings_that_the_model_cannot_read_give_way_and_are_still_shown(search, embedded):
    long = " ".join(["word"] * 30)
    write({"a.md": f"# {long}\nFirst.\n## Dogs\nSecond."})
    found = search("a.md", contextSize=20)
    assert embedded[-2:] == ["First.", "Dogs\n\nSecond."]
    assert {each["metadata"]["heading"] for each in found} == {long, "Dogs"}


def test_a_paragraph_above_a_line_is_no_heading():
    text = f"{sentences(20)}\n---\nMore."
    assert split(markdown_sections(text)) == [Section(text)]


def test_a_paragraph_is_a_passage_unless_it_is_short():
    one, other = sentences(20), sentences(20, "Law")
    passages = split([Section(f"Short.\n\n{one}\n\n{other}\n\nEnd.")])
    assert [each.text for each in passages] == [f"Short.\n\n{one}", f"{other}\n\nEnd."]


def test_wrapped_prose_is_cut_after_a_sentence_and_a_list_after_a_line():
    for text, end in [(textwrap.fill(sentences(200)), "leave."), ("a line ends\n" * 3000, "ends")]:
        passages = split([Section(text)])
        assert len(passages) > 2
        assert all(each.text.strip().endswith(end) for each in passages)


def test_what_is_not_seen_does_not_count():
    assert split([Section("\x1b[32m25\xa0holi\xaddays\x1b[0m")]) == [Section("25 holidays")]


def test_no_passage_is_longer_than_the_model_reads(search, embedded):
    write({"a.md": f"# Rules\n{sentences(200)}"})
    found = search("a.md", contextSize=40)
    assert max(len(text.split()) for text in embedded) <= 40
    assert all(each["text"].endswith("leave.") for each in found)
    assert sum(each["text"].count("Rule ") for each in found) == 200


@given(
    st.lists(st.sampled_from(["word ", "End. ", "\n", "\n\n", "x" * 900, "語" * 400]), max_size=40)
)
def test_nothing_is_lost(pieces):
    text = "".join(pieces)
    passages = [each.text for each in split([Section(text)])]
    assert "".join("".join(passages).split()) == "".join(text.split())
    assert all(0 < len(each) <= LONGEST for each in passages)
