import pandas as pd

from telo_jupyter.notebook.views import answer
from tests.support.scripted import calls


def test_the_card_is_open_and_shows_the_sql_and_its_result_as_text(agent, names, telo):
    names["t"] = pd.DataFrame({"word": ["<script>x</script>"]})
    agent(["t"]).model.replies += [calls(("query", {"sql": "SELECT word FROM t"})), "Done."]
    html = answer.html(telo["A"].invoke(prompt="?"))
    summary, _, body = html.partition("</summary>")
    assert " open>" in summary
    assert ">SELECT</span> word" in body
    assert "&lt;script&gt;x" in body
    assert "<script>" not in html


def test_export_keeps_a_file_in_reach_and_names_a_variable(agent, telo, tmp_path):
    agent(["sales", "data/stock.csv"])
    (tmp_path / "out").mkdir()
    notes = " ".join(telo.export(tmp_path / "out/telo.yaml"))
    assert "../data/stock.csv" in (tmp_path / "out/telo.yaml").read_text()
    assert "'sales' lives only in the notebook" in notes
    assert "stock" not in notes
