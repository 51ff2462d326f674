import pytest

from tests.support.network import Network
from tests.support.protocols import SERVERS


@pytest.fixture(params=SERVERS)
def api(request):
    return request.param


@pytest.fixture
def server(api):
    with SERVERS[api]() as started:
        yield started


@pytest.fixture
def model(telo, server):
    telo.declare(server.declaration("M"))
    return telo["M"]


@pytest.fixture
def network(monkeypatch):
    return Network(monkeypatch)


@pytest.fixture
def agent(telo, names):
    """Declares an agent over a model. `names["asked"]` has the cities that its tool ran for."""
    asked = names["asked"] = []

    def population(city: str):
        """How many people live in a city."""
        asked.append(city)
        return {"Porto": 231800, "Chart": names.get("chart")}[city]

    def declare(model="M", **fields):
        telo.declare(f"""
            kind: Python.Tools
            metadata: {{name: Lookups}}
            functions: [population]
            ---
            kind: Ai.Agent
            metadata: {{name: {model}Agent}}
            model: !ref {model}
            toolProviders: [{{provider: !ref Lookups}}]
            {"".join(f"{chr(10)}            {name}: {value}" for name, value in fields.items())}
        """)
        return telo[f"{model}Agent"]

    names["population"] = population
    return declare
