import pytest
from hypothesis import settings

from telo_jupyter import Telo
from tests.support.chat_server import ChatServer
from tests.support.kernel import Kernel

pytest_plugins = ["tests.support.plugin"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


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
