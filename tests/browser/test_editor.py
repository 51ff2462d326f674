import pytest
from playwright.sync_api import expect

from telo_jupyter.notebook.magics.telo import COMMANDS

pytestmark = pytest.mark.browser

MANIFEST = """%%telo
kind: Ai.Text  # A comment
metadata: {name: Bot}
model: !ref Smol
system: |
  It's for ${{ {'a': '}}'}.a }} and not more.
options: {temperature: 0.5}
---
kind: Local.Model"""
PROMPT = "%%ai_text Bot --into reply\nIt's not for ${{ df }}, if that's # all."
LINE = "r = %ai_text Bot --raw It's not ${{ x }} for you\nimport os"

# The theme's name for the colour in which a word is drawn.
_COLOUR = """(cell, word) => {
    const content = cell.querySelector(".cm-content");
    const texts = document.createTreeWalker(content, NodeFilter.SHOW_TEXT);
    while (texts.nextNode() && !texts.currentNode.data.includes(word));
    const drawn = getComputedStyle(texts.currentNode.parentElement).color;
    const probe = document.body.appendChild(document.createElement("i"));
    const name = ["keyword", "string", "comment", "def", "number"].find(name => {
        probe.style.color = `var(--jp-mirror-editor-${name}-color)`;
        return getComputedStyle(probe).color === drawn;
    });
    probe.remove();
    return name ?? "plain";
}"""


def colours(notebook, index, *words):
    return [notebook.cell(index).evaluate(_COLOUR, word) for word in words]


def editor(notebook, index):
    return notebook.cell(index).locator(".cm-content")


def test_loaded_cells_are_highlighted_in_both_themes(lab):
    quoted = 'text = """\n%ai_text Bot hello\n"""'
    notebook = lab.open("loaded", [MANIFEST, PROMPT, LINE, quoted])
    expect(editor(notebook, 0)).to_have_attribute("data-language", "yaml")
    expect(notebook.cell(0).locator(".cm-telo-expression")).to_have_text("${{ {'a': '}}'}.a }}")
    expect(notebook.cell(0).locator(".cm-telo-magic")).to_have_text(["%%telo", "---"])
    expect(notebook.cell(1).locator(".cm-telo-expression")).to_have_text("${{ df }}")
    assert "".join(notebook.cell(2).locator(".cm-telo-option").all_inner_texts()) == "--raw"
    expect(notebook.cell(2).locator(".cm-telo-expression")).to_have_count(0)
    for theme in ["Dark", "Light"]:
        notebook.use_theme(theme)
        found = colours(notebook, 0, "kind", "A comment", "!ref", "not more", "0.5")
        assert found == ["def", "comment", "keyword", "plain", "number"]
        assert colours(notebook, 1, "reply", "not for", "all.") == ["string", "plain", "plain"]
        assert colours(notebook, 2, "you", "import") == ["plain", "keyword"]
        assert colours(notebook, 3, "hello") == ["string"]
    notebook.close()


def test_the_language_follows_the_first_line_as_it_is_typed(lab):
    notebook = lab.open("typed", ["import os"])
    cell, keyboard = editor(notebook, 0), notebook.page.keyboard
    cell.click()
    for magic, language in [("%%telo", "yaml"), ("%%ai_stream Bot", "prompt")]:
        keyboard.press("Control+Home")
        keyboard.type(f"{magic}\n")
        expect(cell).to_have_attribute("data-language", language)
        assert colours(notebook, 0, "import") == ["plain"]
        keyboard.press("Shift+Control+Home")
        keyboard.press("Backspace")
        expect(cell).to_have_attribute("data-language", "python")
        assert colours(notebook, 0, "import") == ["keyword"]
    notebook.close()


def test_tab_writes_a_document(lab):
    # JupyterLab gives a kernel one second to answer, which a busy machine may need more than.
    settings = lab.folder / ".jupyter/config/lab/user-settings/@jupyterlab/completer-extension"
    settings.mkdir()
    (settings / "manager.jupyterlab-settings").write_text('{"providerTimeout": 120000}')
    model = "%%telo\nkind: Local.Model\nmetadata: {name: Smol}"
    notebook = lab.open("tab", ["%load_ext telo_jupyter", model, ""])
    notebook.run(0, 1)
    cell, keyboard = editor(notebook, 2), notebook.page.keyboard
    cell.click()
    menu = notebook.page.locator(".jp-Completer-item:visible .jp-Completer-match")
    for typed, choices, line in [
        ("%%telo\nkind: Ai.Ag", ["Ai.Agent", "Ai.AgentStream"], "kind: Ai.AgentStream"),
        ("\nmod", ["model:"], "model: "),
        ("", ["!ref Smol"], "model: !ref Smol"),
        ("\nonToolError: ", ["feedback", "throw"], "onToolError: throw"),
    ]:
        keyboard.type(typed)
        keyboard.press("Tab")
        expect(menu).to_have_text(choices)
        menu.last.click()
        expect(cell.locator(".cm-line").last).to_have_text(line)
    cell.fill("%telo ")
    keyboard.press("Tab")
    expect(notebook.page.locator(".jp-Completer-item:visible")).to_have_count(len(COMMANDS))
    notebook.close()
