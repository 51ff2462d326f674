import pytest

DECLARED = """%%telo
kind: Ai.Prompt
metadata: {name: Review}
model: !ref M
template: "Review: ${{ inputs.review }}"
---
kind: Ai.Prompt
metadata: {name: Translate}
model: !ref M
template: "Into ${{ inputs.language }}: ${{ inputs.text }}"
---
kind: Ai.Prompt
metadata: {name: Quiz}
model: !ref M
template: "${{ inputs.n + 1 }} of ${{ inputs.options }}"
---
kind: Python.Function
metadata: {name: Repeat}
function: repeat
"""
NAMES = """
import pandas as pd
df = pd.DataFrame({'text': ['Hi', '${{ 1/0 }}'], 'other': ['a', 'b']})
def repeat(text: str, times: int): return text * times
"""


@pytest.fixture(autouse=True)
def declared(kernel):
    kernel.ok(NAMES)
    kernel.ok(DECLARED)


@pytest.mark.parametrize(
    ("code", "sent"),
    [
        ("%ai_text Review It's ${{ 1 + 1 }} hours.", "Review: It's 2 hours."),
        ("%%ai_stream Review\nTwo\nlines", "Review: Two\nlines"),
        ("%ai_agent Review ${{ df.text[1] }}", "Review: ${{ 1/0 }}"),
        ("%ai_text Review -i review=O'Brien", "Review: O'Brien"),
        ("%ai_text Review -i review=1.50", "Review: 1.50"),
        ("%ai_text Review --raw -i review=${{x}}", "Review: ${{x}}"),
        ('%ai_text Translate -i language="Old Norse" Hi', "Into Old Norse: Hi"),
        (
            "%ai_text Translate -i text=a=${{ [1, 2] }} -i language=${{ 'x' * 2 }}",
            "Into xx: a=[1,2]",
        ),
        ("%ai_text Quiz -i n=1 -i options=${{ ['a'] }} -o seed=1", '2 of ["a"]'),
    ],
)
def test_inputs_come_from_the_line(kernel, server, code, sent):
    kernel.ok(code)
    assert [each["content"] for each in server.requests[0].body["messages"]] == [sent]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("%ai_text Translate -i langauge=x Hi", "Did you mean 'language'"),
        ("%ai_text Translate Hi", "write -i language=VALUE"),
        ("%ai_text Review", "needs the input 'review'"),
        ("%ai_text Review -i review=two words", "Quote a value that has spaces"),
        ("%ai_text Review -i review=a -i review=b", "given twice"),
        ("%ai_text Review -i review = a", "no space around the ="),
        ("%ai_text Bot -i a=b Hi", "-i is for an Ai.Prompt"),
        ("%ai_map Review df", "no column has that name"),
        ("%ai_map Review df -i review=text", "write -i review=${{ row.text }}"),
        ("%%ai_map Review df\nBe brief.", "does not read the row"),
        ("%ai_map Repeat df -i times=2 -o seed=1", "takes no -o"),
        ("%ai_map Repeat df -i times=2 -i text=other", "write -i text=${{ row.other }}"),
        ("%ai_map Repeat df", "needs the input 'times'"),
    ],
)
def test_mistakes_send_nothing(kernel, server, code, message):
    assert message in kernel.run(code).error
    assert not server.requests


def test_a_follow_up_is_sent_as_typed(kernel, server):
    kernel.ok("%ai_text Review --into r Dull.\n%ai_text Review --after r Why?")
    sent = [each["content"] for each in server.requests[1].body["messages"]]
    assert sent == ["Review: Dull.", "Review: Dull.", "Why?"]


def test_the_line_form_runs_a_prompt_and_resumes(kernel, server):
    code = "%ai_map Translate df -i language=Dutch --into dutch --resume dutch"
    assert "Into Dutch: Hi" in kernel.ok(f"{code} --dry-run").text
    assert "Translate: 2 of 2 rows answered" in kernel.ok(code).text
    assert "2 reused" in kernel.ok(code).text
    assert kernel.value("list(dutch.text)") == ["Into Dutch: Hi", "Into Dutch: ${{ 1/0 }}"]
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    "code",
    [
        "%ai_map Review df -i review=${{ row.other }} --into out",
        "%%ai_map Review df --into out\n${{ row.other }}",
    ],
)
def test_an_input_may_come_from_another_column(kernel, code):
    kernel.ok(code)
    assert kernel.value("list(out.text)") == ["Review: a", "Review: b"]


def test_the_line_form_runs_a_function(kernel):
    cell = kernel.ok("%ai_map Repeat ['Hi', None] -i times=2 --into out")
    assert "Repeat: 1 of 2 rows answered" in cell.text
    assert "HiHi" in cell.text
    assert "--resume" not in cell.text
    assert kernel.value("out.value[0]") == "HiHi"


def test_a_text_that_is_a_columns_name_can_be_given_as_a_value(kernel):
    kernel.ok("%ai_map Translate df.head(1) -i language=${{ 'other' }} --into out")
    assert kernel.value("list(out.text)") == ["Into other: Hi"]
