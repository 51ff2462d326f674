import json
import re
import shutil

import nbformat
import pytest

from tests.endurance.support import BusyServer, assert_holds_no_more, interrupted, set_up
from tests.packaging.test_contents import REQUIRED, ROOT
from tests.support.kernel import Kernel
from tests.support.protocols import SERVERS

pytestmark = pytest.mark.install

ASK = """
%load_ext telo_jupyter
from telo_jupyter import TeloError
%telo load models.yaml
%ai_stream Chat Hello from the base install
%ai_stream Claude Hello there.
for magic, line in [("ai_text", "Smol Hi"), ("ai_agent", "Agent Hi")]:
    try:
        get_ipython().run_line_magic(magic, line)
    except TeloError as error:
        print(error.code, error)
"""
NEEDING_EXTRAS = """
kind: Local.Model
metadata: {name: Smol}
---
kind: Ai.Agent
metadata: {name: Agent}
model: !ref Chat
toolProviders:
  - provider:
      kind: AiMcp.ToolProvider
      client: {kind: Mcp.StdioClient, command: python, args: [-c, pass]}
"""
JOB = """
kind: Ai.Prompt
metadata: {name: Sentiment}
model: {kind: Local.Model}
system: Say whether a review is positive or negative.
template: "Review: ${{ inputs.review }}"
schema: {enum: [positive, negative]}
---
kind: Docs.Index
metadata: {name: Handbook}
sources: ["handbook/*"]
embedding: {kind: Local.Embedding, model: all-MiniLM-L6-v2}
---
kind: Data.Tables
metadata: {name: Labels}
tables: [labels.csv]
"""
MEASURE_AND_EXPORT = """
import pandas, telo_jupyter
telo = telo_jupyter.Telo()
telo.load("job.yaml")
report = telo.evaluate(["Sentiment"], pandas.read_csv("reviews.csv"), expected="label")
print("score", report.summary.score.iloc[0])
print(telo["Handbook"].invoke(query="How long are my holidays?")["passages"][0]["source"])
telo.export("exported.yaml")
"""
QUERY = """
import telo_jupyter
telo = telo_jupyter.Telo()
telo.load("exported.yaml")
print(telo["Labels"].call_tool("query", {"sql": "select id from labels where value = 'negative'"}))
"""


def test_the_base_install_asks_a_server_and_says_how_to_get_each_extra(environment, built):
    environment.install(built["wheel"], "pip")
    with SERVERS["chat"]() as chat, SERVERS["messages"]() as claude:
        models = [chat.declaration("Chat"), claude.declaration("Claude"), NEEDING_EXTRAS]
        (environment.folder / "models.yaml").write_text("\n---\n".join(models))
        (environment.folder / "ask.ipy").write_text(ASK)
        said = environment.run("-m", "IPython", "ask.ipy")
        assert "Hello from the base install\n" in said
        assert "Hello there." in said
        found = re.findall(
            r"(?m)^ERR_MISSING_EXTRA .* the '(\w+)' extra.*\n(%pip install .*)", said
        )
        commands = dict(found)
        assert list(commands) == ["local", "mcp"], said
        assert ("xllamacpp" in commands["local"], '"mcp>=' in commands["mcp"]) == (True, True)

        # The advice works as it stands, in the session that got it.
        again = f"{ASK}\n{commands['mcp']}\n{ASK}"
        (environment.folder / "ask.ipy").write_text(again)
        assert "ERR_MCP_TRANSPORT" in environment.run("-m", "IPython", "ask.ipy")


def kernel_of(environment, monkeypatch):
    spec = environment.folder / "kernels/python3/kernel.json"
    spec.parent.mkdir(parents=True)
    argv = [str(environment.python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec.write_text(json.dumps({"argv": argv, "display_name": "", "language": "python"}))
    monkeypatch.setenv("JUPYTER_PATH", str(environment.folder))
    return Kernel(environment.folder)


def run_the_quickstart(environment):
    shutil.copytree(ROOT / "notebooks", environment.folder / "notebooks")
    command = ["nbconvert", "--execute", "--inplace", "notebooks/quickstart.ipynb"]
    environment.run("-m", *command, TELO_RECORD_MODE="refresh")
    cells = nbformat.read(environment.folder / command[-1], as_version=4).cells
    asking = [cell for cell in cells if cell.cell_type == "code" and "%ai_stream" in cell.source]
    assert asking
    assert all("tokens in" in json.dumps(cell.outputs) for cell in asking)
    home = environment.run("-c", "import telo_jupyter; print(telo_jupyter.__file__)")
    assert home.startswith(str(environment.prefix))
    assert (environment.prefix / "share/jupyter/labextensions/telo-jupyter/package.json").exists()


def run_a_whole_job(environment):
    (environment.folder / "handbook").mkdir()
    for name, text in {
        "job.yaml": JOB,
        "reviews.csv": "id,review,label\n001,Wonderful!,positive\n007,Awful.,negative\n",
        "handbook/leave.html": "<h1>Leave</h1><p>Staff get 25 days of paid vacation a year.</p>",
        "handbook/office.md": "# Parking\n\nThere are twelve spaces behind the building.",
    }.items():
        (environment.folder / name).write_text(text)
    assert "score 1.0\nhandbook/leave.html" in environment.run("-c", MEASURE_AND_EXPORT)
    arguments = ["exported.yaml", "Sentiment", "reviews.csv", "-o", "labels.csv"]
    environment.run("-m", "telo_jupyter", "map", *arguments)
    assert "007" in environment.run("-c", QUERY)


@pytest.mark.real_model
@pytest.mark.timeout(900)
def test_the_wheel_runs_the_quickstart_and_a_whole_job(environment, built):
    environment.install(f"{built['wheel']}[all]")
    run_the_quickstart(environment)
    run_a_whole_job(environment)


@pytest.mark.real_model
@pytest.mark.timeout(900)
def test_a_git_url_runs_the_quickstart_at_every_lower_bound_on_ipykernel_6(
    environment, repository, monkeypatch
):
    oldest = [requirement.replace(">=", "==") for requirement in REQUIRED]
    environment.install(f"telo-jupyter[all] @ git+{repository.as_uri()}", *oldest, "ipykernel<7")
    run_the_quickstart(environment)
    run_a_whole_job(environment)

    with BusyServer() as server, kernel_of(environment, monkeypatch) as kernel:
        set_up(kernel, server.url)
        assert kernel.value("sys.modules['ipykernel'].version_info[0]") == 6
        assert "42" in kernel.ok('%ai_agent Agent call add {"a": 40, "b": 2}').text
        held = kernel.value("holdings()")
        for code in ("%ai_stream Bot endless", "%ai_agent Agent call spin {}"):
            interrupted(kernel, code, 0.3)
        assert_holds_no_more(kernel, held)
