"""An evaluation in a notebook that a colleague opens: untrusted, and with no kernel."""

import pytest
from playwright.sync_api import expect

from tests.support.sure_server import SureServer

pytestmark = pytest.mark.browser


def test_the_plot_and_the_intervals_show_in_an_untrusted_notebook(lab):
    rows = [{"prompt": f"good 0.{99 - n}", "y": "good" if n < 8 else "bad"} for n in range(10)]
    with SureServer() as server:
        cells = [
            f"%load_ext telo_jupyter\nrows, mood = {rows}, {{'enum': ['good', 'bad']}}",
            f"%%telo\nkind: AiOpenai.OpenaiModel\nmetadata: {{name: M}}\nmodel: m\n"
            f"baseUrl: {server.url}",
            "%ai_eval M rows --expected y --schema mood --confidence",
        ]
        notebook = lab.open("evaluation", cells)
        notebook.run(0, 1, 2)
    output = lab.reopen(notebook).output(2)
    expect(output).to_contain_text("49.0% to 94.3%")
    plot = output.get_by_alt_text("Accuracy against the share of rows kept")
    assert plot.evaluate("image => image.decode().then(() => image.width)") == 400
    assert output.locator("span[style*='43,136,224']").first.bounding_box()["width"] > 40
    assert lab.foreign_requests == []
