"""A network's own certificate authority, against a real TLS server."""

import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from telo_jupyter.errors import InvokeError
from tests.modules.mcp.servers.support import http
from tests.support.protocols import declaration


class Refusing(BaseHTTPRequestHandler):
    def refuse(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.paths.append(self.path)
        self.send_error(403)

    do_GET = do_HEAD = do_POST = refuse

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.url, server.paths = f"https://127.0.0.1:{server.server_port}", []
        server.bundle = str(tmp_path / "company.pem")
        authority.cert_pem.write_to_path(server.bundle)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def ask(telo, url):
    telo.declare(declaration("chat", "M", url))
    with pytest.raises(InvokeError) as caught:
        telo["M"].invoke(prompt="Hi")
    return caught.value.message


@pytest.mark.parametrize("variable", ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
def test_a_hosted_model(telo, server, monkeypatch, variable):
    monkeypatch.setenv(variable, server.bundle)
    assert "HTTP 403" in ask(telo, server.url)


def test_an_unknown_authority_is_refused_with_the_fix(telo, server):
    assert "set REQUESTS_CA_BUNDLE" in ask(telo, server.url)
    assert not server.paths


def test_a_missing_bundle_is_named(telo, server, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", "absent.pem")
    assert "cannot read the certificates in absent.pem" in ask(telo, server.url)


def test_an_mcp_server(telo, server, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", server.bundle)
    telo.declare(http(server.url))
    with pytest.raises(InvokeError, match="HTTP 403"):
        telo["Tools"].list_tools()


def test_a_download(telo, server, monkeypatch, tmp_path):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", server.bundle)
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("TELO_CACHE_DIR", str(tmp_path))
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    telo.declare("kind: Local.Model\nmetadata: {name: M}\nmodel: lab/private-GGUF")
    with pytest.raises(InvokeError):
        telo["M"].invoke(prompt="Hi")
    assert any("lab/private-GGUF" in path for path in server.paths)
