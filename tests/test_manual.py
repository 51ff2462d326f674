"""The examples of the manual, as cells of a real kernel with the real local model."""

import re
from pathlib import Path

import pytest

from tests.support.kernel import Kernel

ROOT = Path(__file__).parents[1]
RUN = ["magics", "agents", "tables", "recording", "extending", "security", "mcp", "local-model"]


@pytest.mark.real_model
@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in RUN)])
def test_the_cells_of_a_page_run(page, tmp_path):
    cells = re.findall(r"(?ms)^```(?:yaml|python)\n(.*?)^```", (ROOT / page).read_text("utf-8"))
    assert cells
    with Kernel(tmp_path) as kernel:
        for code in ["%load_ext telo_jupyter", *cells]:
            kernel.ok(code)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *ROOT.glob("docs/*.md")], ids=lambda p: p.name
)
def test_the_links_of_a_page_lead_somewhere(page):
    def anchors(path):
        headings = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8"))
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    broken = []
    for name, anchor in re.findall(
        r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")
    ):
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{name}#{anchor}")
    assert broken == []
