"""`context`, on each kind that takes it."""

import pytest

from telo_jupyter import InvokeError
from tests.support.retriever import LEAVE, WIFI, retriever
from tests.support.scripted import calls, scripted

QUESTION = "How many days of leave?"


def declare(telo, kind="Ai.Text", model="!ref M", more=""):
    telo.declare(
        f"kind: {kind}\nmetadata: {{name: L}}\nmodel: {model}\ncontext: !ref Handbook\n{more}"
    )
    return telo["L"]


def contents(request):
    return [message["content"] for message in request["messages"]]


def files(result):
    return [passage["source"] for passage in result.sources]


@pytest.mark.parametrize("kind", ["Ai.Text", "Ai.TextStream", "Ai.Agent"])
def test_the_passages_go_with_the_question(telo, kind):
    model, _ = scripted(telo, "25 [1]."), retriever(telo)
    result = declare(telo, kind, more="system: Be brief.").invoke(prompt=QUESTION)
    system, asked = contents(model.requests[0])
    assert system.startswith("Be brief.\n\nAnswer the question")
    assert asked == (
        "[2] hours.md\nPart-timers get leave by their hours.\n\n"
        "[1] handbook.pdf, page 3: Leave\nStaff get 25 days of leave.\n\n"
        f"Question: {QUESTION}"
    )
    assert (result.text, files(result)) == ("25 [1].", ["handbook.pdf", "hours.md"])
    assert result.to_dict()["sources"][0] == LEAVE | {"score": 2}


def test_a_stream_ends_with_the_sources(telo):
    scripted(telo), retriever(telo)
    *_, last = declare(telo).stream(prompt="wifi?")
    assert last["sources"] == [WIFI | {"score": 1}]


def test_a_follow_up_has_its_own_passages_and_no_old_numbers(telo):
    model, _ = scripted(telo, "25 days [1].", "By their hours [1]."), retriever(telo)
    librarian = declare(telo)
    second = librarian.invoke(prompt="And part-timers?", after=librarian.invoke(prompt=QUESTION))
    _, first, answer, asked = contents(model.requests[1])
    assert (first, answer) == (QUESTION, "25 days.")
    # Only the earlier question has the word "leave".
    assert sorted(files(second)) == ["handbook.pdf", "hours.md"]
    assert asked.count("Staff get") == 1


def test_a_follow_up_may_change_the_subject(telo):
    scripted(telo, "25.", "Kitchen."), retriever(telo)
    librarian = declare(telo, more="maxPassages: 2")
    earlier = librarian.invoke(prompt="Days of leave for staff and part-timers?")
    assert "office.md" in files(librarian.invoke(prompt="The wifi?", after=earlier))


def test_a_prompts_examples_are_not_searched_for(telo):
    model, handbook = scripted(telo, "25."), retriever(telo)
    more = """
template: "Tell me: ${{ inputs.topic }}"
examples: [{inputs: {topic: wifi}, output: "In the kitchen [1]."}]"""
    result = declare(telo, "Ai.Prompt", more=more).invoke(topic="leave days")
    assert handbook.queries == ["Tell me: leave days"]
    assert contents(model.requests[0])[1:3] == ["Tell me: wifi", "In the kitchen [1]."]
    assert files(result) == ["handbook.pdf", "hours.md"]


def test_a_prompt_keeps_the_context_of_its_text_kind(telo):
    scripted(telo), retriever(telo), declare(telo)
    telo.declare("kind: Ai.Prompt\nmetadata: {name: P}\nmodel: !ref L\ntemplate: ${{ inputs.q }}")
    assert files(telo["P"].invoke(q="wifi")) == ["office.md"]


def test_a_typed_answer_keeps_its_lists_and_its_passages_when_corrected(telo):
    model, _ = scripted(telo, "Hm.", '{"days": [1]}'), retriever(telo)
    result = declare(telo).invoke(prompt=QUESTION, schema={"type": "object"})
    assert "Staff get" in contents(model.requests[1])[1]
    assert result.messages[-1]["content"] == '{"days": [1]}'


def test_an_agent_has_the_passages_in_each_step(telo):
    model, handbook = scripted(telo, calls(("unknown", {})), "25."), retriever(telo)
    declare(telo, "Ai.Agent").invoke(prompt=QUESTION)
    assert contents(model.requests[1])[1] == contents(model.requests[0])[1] != QUESTION
    assert len(handbook.queries) == 1


def test_a_dry_run_shows_what_is_sent(telo):
    model, _ = scripted(telo), retriever(telo)
    preview = declare(telo).preview(prompt=QUESTION)
    assert not model.requests
    telo["L"].invoke(prompt=QUESTION)
    assert preview["messages"] == model.requests[0]["messages"]


@pytest.mark.parametrize(("size", "count"), [(8192, 3), (1024, 1), (512, 1)])
def test_only_what_fits_the_window_is_sent(telo, size, count):
    retriever(telo, *({"text": "leave " * 250, "source": f"{n}.md"} for n in range(3)))
    librarian = declare(telo, model=f"{{kind: Local.Model, contextSize: {size}}}")
    _, asked = contents(librarian.preview(prompt=QUESTION))
    assert (asked.count(".md"), "…" in asked) == (count, size == 512)
    assert len(asked) < 3 * size


def test_a_question_that_leaves_no_room_is_refused(telo):
    retriever(telo)
    with pytest.raises(InvokeError, match="no room left for a passage of Handbook"):
        declare(telo, model="{kind: Local.Model, contextSize: 512}").preview(prompt="leave " * 200)


def test_it_is_said_when_passages_are_left_out_or_none_is_found(telo):
    scripted(telo)
    retriever(telo, *({"text": "leave " * 2000, "source": f"{n}.md"} for n in range(2)))
    librarian = declare(telo)
    assert librarian.invoke(prompt=QUESTION).notices == [
        "Of 2 passages, the model had room for 1 passage."
    ]
    assert librarian.invoke(prompt="Why?").notices == [
        "Handbook found no passage for this question."
    ]


def test_a_context_that_gives_no_passages_is_named(telo, names):
    scripted(telo), retriever(telo)
    names["search"] = lambda query, topK: {"passages": [{"text": "Hi"}]}
    with pytest.raises(InvokeError, match=r"Handbook.*'passages\[0\].source' is missing"):
        declare(telo).invoke(prompt=QUESTION)


def test_a_secret_in_a_document_is_masked(telo, monkeypatch):
    key = "sk-" + "a1B2" * 12
    monkeypatch.setenv("OPENAI_API_KEY", key)
    model, _ = scripted(telo), retriever(telo, {"text": f"The wifi key: {key}", "source": "a.md"})
    result = declare(telo).invoke(prompt="wifi")
    assert "[secret]" in result.sources[0]["text"]
    assert key not in str(model.requests)
