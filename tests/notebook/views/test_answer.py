import pytest

from telo_jupyter.modules.ai.result import Result
from telo_jupyter.notebook.views import answer
from telo_jupyter.notebook.views.html import tables
from telo_jupyter.notebook.views.request import request_html, request_plain
from telo_jupyter.plugin.calls.cost import Charges, Pricing
from telo_jupyter.plugin.calls.usage import Usage

CHARGES = Charges({(Pricing("gpt-4o", vendor="openai"), Usage(480, 0)): 1})


def finished(**fields):
    usual = {
        "text": "Hello.",
        "state": "finished",
        "finish_reason": "stop",
        "usage": Usage(6, 3, 9),
    }
    return Result("Bot", "tiny", **usual | fields)


@pytest.mark.parametrize(
    ("fields", "lines"),
    [
        ({}, ["tiny · 6 tokens in, 3 out · stop"]),
        ({"usage": Usage()}, ["tiny · tokens unknown · stop"]),
        ({"usage": Usage(None, 0)}, ["tiny · unknown tokens in, 0 out · stop"]),
        (
            {"usage": Usage(1200, 30, 1230, 1000, 20), "charges": CHARGES, "replayed": True},
            [
                "tiny · 1,200 tokens in (1,000 cached), 30 out (20 reasoning) · about $0.0012"
                " · stop · replayed"
            ],
        ),
        (
            {"finish_reason": "length"},
            ["This answer was cut off by the token limit.", "tiny · 6 tokens in, 3 out · length"],
        ),
        (
            {"finish_reason": "content-filter"},
            [
                "This answer was stopped by the provider's content filter.",
                "tiny · 6 tokens in, 3 out · content-filter",
            ],
        ),
        (
            {"state": "interrupted", "usage": Usage()},
            ["tiny · tokens unknown · unfinished"],
        ),
    ],
)
def test_both_forms_say_how_the_answer_ended(fields, lines):
    result = finished(**fields)
    assert answer.plain(result) == "Hello.\n\n" + "\n".join(f"[{line}]" for line in lines)
    html = answer.html(result).replace("<span>$</span>", "$")
    assert all(f"{line}</div>" in html for line in lines)


def test_an_empty_answer_is_not_silent():
    assert "The model gave no text." in answer.html(finished(text=""))


def test_reasoning_is_folded():
    html = answer.html(finished(reasoning="Greet them."))
    assert html.index("<details>") < html.index("Greet them.") < html.index("</details>")
    assert html.index("</details>") < html.index("Hello.")


def test_a_recorded_answer_and_its_replay_are_saved_alike():
    first, again = finished(stable=True, charges=CHARGES), finished(stable=True, replayed=True)
    assert answer.html(first) == answer.html(again)
    assert answer.plain(first) == answer.plain(again)


def test_the_saved_form_needs_no_stylesheet():
    html = answer.html(finished(text="`a`\n\n|a|\n|-|\n|b|\n\n```py\nif\n```", reasoning="Hm."))
    assert html.count("telo-") == html.count('class="telo-output"') == 1
    assert "var(" not in html


def test_plain_text_holds_nothing_that_a_terminal_acts_on():
    result = Result("Bot", "m\x1b[2J", "finished", "a\x1b]0;title\x07b\r\nc\rd\x9b\ud800")
    assert answer.plain(result).startswith("a�]0;title�b\nc�d��\n\n[m�[2J")


@pytest.mark.parametrize(("number", "lines"), [("1.5", 3), ("0.12345678901234567890", 1)])
def test_a_typed_answer_is_indented_unless_that_would_change_it(number, lines):
    html = answer.html(finished(text=f'{{"a": {number}}}', typed=True))
    assert f'<span class="m">{number}</span>' in html
    assert html.count("\n") == lines


def test_a_table_aligns_numbers_and_keeps_text_as_text():
    headers, rows = ["Name", "Calls"], [["<b>$a$</b>", 3], ["two\nlines", "1,200"]]
    assert tables.table_plain(headers, rows).split("\n") == [
        "Name        Calls",
        "<b>$a$</b>      3",
        "two lines   1,200",
    ]
    assert "&lt;b&gt;<span>$</span>a<span>$</span>&lt;/b&gt;" in tables.table_html(headers, rows)
    assert tables.table_plain(headers, []) == "Name  Calls"


def test_a_dry_run_shows_the_request_without_image_data():
    image = {"type": "image", "mediaType": "image/png", "data": "AAAA"}
    messages = [
        {"role": "system", "content": "Be <brief>."},
        {"role": "user", "content": [{"type": "text", "text": "See:"}, image]},
    ]
    request = {"model": "tiny", "messages": messages, "options": {"temperature": 0}}
    assert request_plain(request) == (
        "[system]\nBe <brief>.\n\n[user]\nSee:\n<image/png>\n\n"
        '[options]\n{"temperature": 0}\n\n[Dry run: nothing was sent to tiny.]'
    )
    assert "Be &lt;brief&gt;." in request_html(request)
