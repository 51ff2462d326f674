import pytest

from tests.support.sure_server import SureServer

BOTH = """%%telo
kind: AiOpenai.OpenaiModel
metadata: {name: Large}
model: large
baseUrl: URL
---
kind: Ai.Fallback
metadata: {name: Both}
models: [!ref M, !ref Large]
minConfidence: 0.8
---
kind: Ai.Prompt
metadata: {name: Mood}
model: !ref Both
template: "${{ inputs.said }}"
schema: {enum: [good, bad]}
"""


@pytest.fixture
def server():
    with SureServer() as started:
        yield started


@pytest.fixture(autouse=True)
def _declared(kernel, server):
    kernel.ok(BOTH.replace("URL", server.url))


@pytest.mark.parametrize("magic", ["ai_text", "ai_stream"])
def test_the_footer_says_who_answered_and_how_surely(kernel, magic):
    shown = kernel.ok(f"%{magic} Mood --confidence bad 0.625").text
    assert "[answered by Large · confidence 0.62 · " in shown
    assert "[answered by M · 6 tokens in" in kernel.ok(f"%{magic} Mood bad 0.9").text


def test_a_batch_shows_both_beside_each_answer_and_counts_them(kernel):
    kernel.ok("rows = ['good 0.995', 'bad 0.6', 'good 0.95']")
    lines = [
        " ".join(each.split())
        for each in kernel.ok("%ai_map Mood rows --confidence").text.split("\n")
    ]
    assert "confidence: 0.99 or more 1, 0.9 to 0.99 1, under 0.7 1" in lines
    assert "answered_by: Large 1, M 2" in lines
    assert "1 bad 0.6 bad 0.60 Large" in lines


def test_with_no_schema_it_is_refused(kernel, server):
    for cell in ("%ai_text Bot --confidence Hi", "%%ai_map Bot [1] --confidence\n${{ row }}"):
        assert "A confidence is that of a choice" in kernel.run(cell).error
    assert not server.requests
