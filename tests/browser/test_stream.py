import threading

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

SMOL = """%%telo
kind: Local.Model
metadata: {name: Smol}
"""
LONG_STORY = (
    "%ai_stream Smol --into r -o temperature=0 -o maxTokens=2000 "
    "Write a very long essay on the history of mathematics, in twenty sections."
)


@pytest.mark.real_model
def test_a_real_answer_grows_stops_at_an_interrupt_and_is_saved(lab):
    cells = ["%load_ext telo_jupyter", SMOL, LONG_STORY, "print(r.state, len(r.text))"]
    notebook = lab.open("real", cells)
    notebook.run(0, 1)
    notebook.start(2)
    paragraphs = "[...document.querySelectorAll('.telo-live p')].map(p => p.innerText).join()"
    # The first run downloads and converts the model.
    notebook.page.wait_for_function(f"{paragraphs}.length > 20", timeout=280_000)
    seen = notebook.page.evaluate(paragraphs)
    notebook.page.wait_for_function(f"{paragraphs}.length > {len(seen) + 20}")
    expect(notebook.prompt(2)).to_have_text("[*]:")

    notebook.interrupt()
    notebook.wait()
    saved = notebook.output(2).locator(".telo-output")
    expect(saved).to_contain_text("· unfinished")
    expect(saved).to_contain_text(seen[:15])
    expect(notebook.page.locator(".telo-live")).to_have_count(0)
    notebook.run(3)
    expect(notebook.output(3)).to_contain_text("interrupted")

    text = saved.text_content()
    notebook = lab.reopen(notebook)
    expect(notebook.output(2).locator(".telo-output")).to_have_text(text)
    expect(notebook.output(2)).not_to_contain_text("widget")


def test_model_text_is_drawn_and_never_acts_live_saved_or_reopened(lab, server):
    address = f"{server.url}/leak"
    gate = threading.Event()
    server.reply(
        "It costs $5 and $6, and $x^2$ is maths.\n\n```python\nimport os\n```\n\n",
        f'<script>window.ran = 1</script> <img src="{address}" onerror="window.ran = 1">\n\n',
        f"![plot]({address}) [link](javascript:window.ran=1) <iframe src='{address}'></iframe>\n\n",
        rf"$\href{{{address}}}{{a}}$ $\style{{background:url({address})}}{{a}}$ ",
        r"$\require{html}$ ",
        rf"\begin{{x}}\href{{{address}}}{{a}}\end{{x}} The end.",
        gate,
        reasoning=f"Hidden thought ![]({address})",
    )
    declaration = (
        "%%telo\nkind: AiOpenai.OpenaiModel\nmetadata: {name: M}\n"
        f"model: scripted\nbaseUrl: {server.url}"
    )
    notebook = lab.open("guarded", ["%load_ext telo_jupyter", declaration, "%ai_stream M Hi"])

    def check(notebook, output):
        expect(output).to_contain_text("The end.")
        expect(output.locator("mjx-container")).to_have_count(1)
        expect(output).to_contain_text("It costs $5 and $6")
        expect(output).to_contain_text("<script>window.ran = 1</script>")
        expect(output.get_by_text("Hidden thought")).to_be_hidden()
        expect(output.locator("img, iframe, script, a[href^=javascript]")).to_have_count(0)
        colour = "element => getComputedStyle(element).color"
        assert output.locator(".k").evaluate(colour) != output.locator(".highlight").evaluate(
            colour
        )
        assert notebook.page.evaluate("window.ran") is None
        assert lab.foreign_requests == []

    notebook.run(0, 1)
    notebook.start(2)
    check(notebook, notebook.live(2))
    gate.set()
    notebook.wait()
    expect(notebook.output(2).locator(".telo-output")).to_be_visible()
    check(notebook, notebook.output(2))
    notebook = lab.reopen(notebook)
    check(notebook, notebook.output(2))
