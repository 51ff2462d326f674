"""Colab's package versions, outside Colab."""

import re

import pytest
from packaging.requirements import Requirement

from tests.endurance.support import BusyServer, interrupted, set_up
from tests.packaging.test_contents import REQUIRED, ROOT, normal
from tests.packaging.test_installs import kernel_of, run_the_quickstart

PINS = ROOT / "tests/packaging/colab.txt"
VERSIONS = dict(re.findall(r"(?m)^([\w-]+)==(.+)", PINS.read_text()))
CAREFUL = """%%telo
kind: Ai.Agent
metadata: {name: Careful}
model: !ref M
toolProviders: [{provider: !ref Own, approve: all}]
"""


def test_no_requirement_would_replace_a_package_of_colabs():
    shared = [each for each in REQUIRED if normal(each) in VERSIONS]
    assert shared
    assert [
        each for each in shared if VERSIONS[normal(each)] not in Requirement(each).specifier
    ] == []


@pytest.mark.install
@pytest.mark.real_model
@pytest.mark.timeout(900)
def test_it_runs_on_colabs_versions(environment, built, monkeypatch):
    environment.install(f"{built['wheel']}[local,mcp]", "--requirements", PINS)
    run_the_quickstart(environment)

    with BusyServer() as server, kernel_of(environment, monkeypatch) as kernel:
        set_up(kernel, server.url)
        assert kernel.value("sys.modules['IPython'].__version__") == VERSIONS["ipython"]
        assert kernel.ok("%ai_stream Bot Hello").of_type("comm_msg")
        assert "42" in kernel.ok('%ai_agent Agent call add {"a": 40, "b": 2}').text

        kernel.ok(CAREFUL)
        for answer, has_run in (("y", True), ("n", False)):
            cell = kernel.ok("%ai_agent Careful call quick {}", answers=[answer])
            assert (len(cell.questions), "Working." in cell.everything) == (1, has_run)

        for code in ("%ai_stream Bot endless", "%ai_agent Agent call spin {}"):
            cell, _ = interrupted(kernel, code, 0.3)
            assert "Interrupted" in cell.error

        for typed, completed in [
            ("%ai_agent Caref", "%ai_agent Careful"),
            ("%ai_text Bot --sys", "%ai_text Bot --system"),
            ("%%ai_map Bot rows --fre", "%%ai_map Bot rows --fresh"),
        ]:
            reply = kernel.client.complete(typed, reply=True, timeout=120)["content"]
            assert completed in [typed[: reply["cursor_start"]] + each for each in reply["matches"]]
