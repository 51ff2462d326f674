import os

import pytest
from hypothesis import settings

from telo_jupyter import Telo
from tests.support.chat_server import ChatServer
from tests.support.kernel import Kernel

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_sessionfinish(session):
    """In CI nothing may be skipped: a missing browser or model must not look like a pass."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter.stats.get("skipped"):
        reporter.write_line("\nSkipped tests fail CI.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(autouse=True, scope="session")
def no_ambient_settings():
    """A developer's own keys and addresses must not reach a test."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("OPENAI_", "ANTHROPIC_", "TELO_RECORD")):
                patch.delenv(name)
        yield


@pytest.fixture
def names():
    """Stands for the notebook's variables."""
    return {}


@pytest.fixture
def telo(names, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Telo(names) as application:
        yield application


@pytest.fixture
def server():
    with ChatServer() as chat_server:
        yield chat_server


@pytest.fixture(scope="module")
def module_kernel(tmp_path_factory):
    with Kernel(tmp_path_factory.mktemp("kernel")) as started:
        started.ok("%load_ext telo_jupyter")
        yield started


@pytest.fixture
def kernel(module_kernel, server):
    """A real kernel in which the model `M`, and `Bot` over it, answer from `server`."""
    module_kernel.ok(
        f"""%%telo
kind: AiOpenai.OpenaiModel
metadata: {{name: M}}
model: scripted
baseUrl: {server.url}
maxRetries: 0
---
kind: Ai.Text
metadata: {{name: Bot}}
model: !ref M
"""
    )
    return module_kernel
