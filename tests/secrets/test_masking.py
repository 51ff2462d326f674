"""Which secrets masking knows of, and where it applies them."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from telo_jupyter import TeloError
from tests.support.scripted import calls, scripted

VALUE = "made-up-0451-value"
MASKED = "mad[secret]"
HEADER = "kind: Telo.Application\nmetadata: {name: app}\n"
DECLARED = HEADER + "secrets: {db: {env: TEST_DB, type: string}, no: {env: TEST_NO, type: string}}"


@pytest.fixture
def run(telo, names):
    def run(tool):
        names["tool"] = tool
        scripted(telo, calls(("tool", {})), "ok")
        telo.declare(
            "kind: Ai.Agent\nmetadata: {name: A}\nmodel: !ref M\n"
            "toolProviders: [{provider: {kind: Python.Tools, functions: [tool]}}]"
        )
        return telo["A"].invoke(prompt="x").steps[0].calls[0]

    return run


def test_an_unread_secret_is_in_no_result_print_error_or_recording(telo, run, monkeypatch, capsys):
    telo.declare(DECLARED)
    telo.record("calls.jsonl")

    def returns():
        monkeypatch.setenv("TEST_DB", VALUE)
        print(VALUE)
        return {"password": VALUE}

    def raises():
        raise ValueError(f"refused {VALUE}")

    call = run(returns)
    assert (call.content, call.printed) == (f'{{"password":"{MASKED}"}}', f"{MASKED}\n")
    assert VALUE not in Path("calls.jsonl").read_text() + capsys.readouterr().out
    telo.record("other.jsonl")
    assert run(raises).content == "Error: ValueError: refused [secret]"


def test_a_secret_that_a_tools_thread_prints_is_masked(telo, run, monkeypatch, capsys):
    telo.declare(DECLARED)
    monkeypatch.setenv("TEST_DB", VALUE)

    def tool():
        with ThreadPoolExecutor() as pool:
            pool.submit(print, f"GET /?key={VALUE}")

    run(tool)
    assert capsys.readouterr().out == f"GET /?key={MASKED}\n"


@pytest.mark.parametrize("rest", ["", "a line that is no setting\n"])
def test_a_value_in_dotenv_is_known_even_where_it_is_not_used(telo, run, monkeypatch, rest):
    telo.declare(DECLARED)
    monkeypatch.setenv("TEST_DB", "another-value")
    Path(".env").write_text(f"TEST_DB={VALUE}\n{rest}")
    assert run(lambda: Path(".env").read_text()).content == f"TEST_DB={MASKED}\n{rest}"


def test_the_members_of_an_unread_secret_are_known(telo, run, monkeypatch):
    monkeypatch.setenv("TEST_DB", json.dumps({"password": VALUE}))
    telo.declare(HEADER + "secrets: {db: {env: TEST_DB, type: object}}")
    assert run(lambda: VALUE).content == MASKED


def test_an_unread_secret_of_a_library_is_known(telo, run, monkeypatch):
    Path("lib.yaml").write_text(
        "kind: Telo.Library\nmetadata: {name: lib}\nsecrets: {db: {type: string}}"
    )
    telo.declare(
        HEADER + "variables: {db: {env: TEST_DB, type: string}}\n"
        "imports: {Lib: {source: ./lib.yaml, secrets: {db: !cel variables.db}}}"
    )
    monkeypatch.setenv("TEST_DB", VALUE)
    assert run(lambda: VALUE).content == MASKED


@pytest.mark.parametrize("name", ["OPENAI_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ACME_API_KEY"])
def test_a_vendors_key_is_known_with_no_declaration(run, monkeypatch, name):
    monkeypatch.setenv(name, VALUE)
    assert run(lambda: os.environ[name]).content == MASKED


@pytest.fixture
def remote(telo, server, monkeypatch):
    monkeypatch.setenv("TEST_DB", "analytics")

    def declare(fields=""):
        telo.declare(
            f"{DECLARED}\n---\nkind: AiOpenai.OpenaiModel\nmetadata: {{name: R}}\n"
            f"model: m\nbaseUrl: {server.url}\n{fields}\n---\n"
            "kind: Run.Value\nmetadata: {name: User}\nvalue: !cel secrets.db"
        )
        telo["User"].invoke()
        return telo["R"]

    return declare


def test_a_word_that_the_model_never_saw_stays_live_and_replayed(telo, remote, server):
    model = remote()
    server.reply("the ana", "lytics team")
    for mode in ("auto", "replay"):
        telo.record("calls.jsonl", mode)
        assert model.invoke(prompt="Who?").text == "the analytics team"
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("fields", "prompt"),
    [
        ("", "Log in as analytics."),
        ("apiKey: !cel secrets.db", "Who?"),
        ("headers: {X-User: !cel secrets.db}", "Who?"),
        ('options: {user: "db-${{ secrets.db }}"}', "Who?"),
    ],
)
def test_what_the_model_saw_is_masked_live_and_replayed(telo, remote, server, fields, prompt):
    model = remote(fields)
    server.reply("the ana", "lytics team")
    for mode in ("auto", "replay"):
        telo.record("calls.jsonl", mode)
        assert model.invoke(prompt=prompt).text == "the ana[secret] team"
    assert "analytics" not in Path("calls.jsonl").read_text()


def test_a_word_that_the_schema_offers_stays(remote, server):
    server.reply('{"team": "analytics"}')
    schema = {"type": "object", "properties": {"team": {"enum": ["analytics", "sales"]}}}
    answer = remote().invoke(prompt="Is this for analytics?", schema=schema)
    assert answer.value == {"team": "analytics"}


def test_a_secret_in_a_system_text_is_in_no_output_of_a_cell(kernel, server):
    kernel.ok(f"import os; os.environ['TEST_DB'] = {VALUE!r}")
    kernel.ok(
        f"%%telo\n{DECLARED}\n---\nkind: Ai.Agent\nmetadata: {{name: A}}\nmodel: !ref M\n"
        "system: The password is ${{ secrets.db }}"
    )
    server.reply(f"It is {VALUE}")
    cells = ["%ai_agent A --into run Say it", "run", "run.iterations", "run.to_dict()"]
    cells += ["%ai_agent A --dry-run --after run Again", "%telo show A"]
    outputs = "".join(kernel.ok(cell).everything for cell in cells)
    assert MASKED in outputs
    assert VALUE not in outputs


MODEL = "kind: AiOpenai.OpenaiModel\nmetadata: {name: R}\nmodel: m\n"
SERVER = "kind: Mcp.StdioClient\nmetadata: {name: S}\ncommand: serve\n"


@pytest.mark.parametrize(
    "place",
    [
        MODEL + "apiKey: @",
        MODEL + "headers:\n  Authorization: Bearer @",
        SERVER + "env:\n  SHOP_TOKEN: @",
    ],
)
@pytest.mark.parametrize(
    "slip",
    [
        "SHOP_API_KEY",
        "$SHOP_API_KEY",
        "${SHOP_API_KEY}",
        "$env:SHOP_API_KEY",
        'os.environ["SHOP_API_KEY"]',
        "os.environ.get('SHOP_API_KEY')",
        'os.getenv("SHOP_API_KEY")',
        "env.SHOP_API_KEY",
    ],
)
def test_a_variables_name_in_a_keys_place_is_told_what_to_write(telo, place, slip):
    with pytest.raises(TeloError) as caught:
        telo.declare(place.replace("@", slip))
    message = str(caught.value)
    assert "secrets: {shopApiKey: {env: SHOP_API_KEY, type: string}}" in message
    assert '${{ secrets.shopApiKey }}"' in message
    assert place.replace("@", slip).splitlines()[-1] in message


def test_a_secrets_name_without_its_marker_is_told_what_to_write(telo):
    with pytest.raises(TeloError) as caught:
        telo.declare(f"{DECLARED}\n---\n{MODEL}headers: {{Authorization: Bearer secrets.db}}")
    assert 'Write "Bearer ${{ secrets.db }}".' in str(caught.value)


@pytest.mark.filterwarnings("ignore:.*holds a key")
@pytest.mark.parametrize(
    "text",
    [
        MODEL + "apiKey: DUMMY_KEY",
        MODEL + "apiKey: $ecret-0451",
        MODEL + "options: {stopToken: END_TOKEN}",
        SERVER + "env: {API_KEY_ENV: SHOP_API_KEY}",
        SERVER + "args: [--header, 'Authorization: Bearer ${SHOP_TOKEN}']",
    ],
)
def test_what_only_resembles_a_slip_is_declared(telo, text):
    telo.declare(text)
    assert "R" in telo or "S" in telo


def test_a_pdf_may_hold_a_secret_but_makes_no_word_one(telo, remote, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "made-up-key-4711")
    remote()
    scripted(telo, "the analytics team has made-up-key-4711", name="Reader")
    answer = telo["Reader"].invoke(prompt=["Who?", b"%PDF-1.4"])
    assert answer.text == "the analytics team has mad[secret]"
