import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

SOURCES = "[...panel.model.cells].map(cell => cell.sharedModel.getSource())"


@pytest.mark.parametrize("front_end", ["lab", "notebook"])
def test_code_and_a_correction_get_cells_of_their_own_and_are_not_run(lab, server, front_end):
    model = "kind: AiOpenai.OpenaiModel\nmetadata: {name: M}\nmodel: scripted"
    cells = [
        "%load_ext telo_jupyter",
        f"%%telo\n{model}\nbaseUrl: {server.url}",
        "%ai_stream M --code Greet",
        "prnt(1)",
        "%ai_fix M",
        "'typed'",
    ]
    notebook = lab.open(f"code-{front_end}", cells, front_end=front_end, extension=False)
    server.reply("```python\nprint('hello')\n```")
    server.reply("A letter is missing.\n```python\nprint(1)\n```")
    server.reply("```python\nprint('hello again')\n```")

    notebook.run(0, 1, 2)
    cells.insert(3, "print('hello')")
    assert notebook.page.evaluate(SOURCES) == cells
    notebook.start(4)
    notebook.wait()
    notebook.run(5)
    cells.insert(6, "print(1)")
    assert notebook.page.evaluate(SOURCES) == cells
    expect(notebook.output(5)).to_contain_text("A letter is missing.")
    for added in (3, 6):
        expect(notebook.prompt(added)).to_have_text("[ ]:")

    notebook.command("notebook:run-all-cells")
    expect(notebook.output(2)).to_contain_text("has added a cell before")
    assert notebook.page.evaluate(SOURCES) == cells
