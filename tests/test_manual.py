"""The manual: its examples run in a real kernel, with the real local model, and its links hold."""

import re
import subprocess
import sys

import pytest

from tests.support.kernel import Kernel
from tests.support.manual import PAGES, ROOT, examples

# Its blocks are generated outlines, which name resources that are not there.
REFERENCE = ROOT / "docs/kinds.md"


def pages_with_examples():
    for page in PAGES:
        code = "".join(example.code for example in examples(page))
        if code and page != REFERENCE:
            marks = [pytest.mark.real_model] if "Local." in code else []
            yield pytest.param(page, marks=marks, id=page.name)


@pytest.mark.parametrize("page", list(pages_with_examples()))
def test_the_examples_of_a_page_run(page, tmp_path):
    with Kernel(tmp_path) as kernel:
        kernel.ok("%load_ext telo_jupyter")
        for _, language, code in examples(page):
            if language == "python" or code.startswith("%%"):
                kernel.ok(code)
            elif re.search(r"(?m)^targets:", code):
                assert run_as_a_file(code, tmp_path).strip()
            else:
                kernel.ok(f"%%telo\n{code}")


def run_as_a_file(manifest, folder):
    (folder / "telo.yaml").write_text(manifest, "utf-8")
    command = [sys.executable, "-m", "telo_jupyter", "run", folder]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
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
