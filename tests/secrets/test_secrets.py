import traceback

import pytest

from telo_jupyter import TeloError
from tests.secrets.conftest import KEY, sent_key
from tests.support.scripted import scripted


def test_the_environment_beats_env_local_which_beats_env(bot, server, tmp_path, monkeypatch):
    (tmp_path / ".env").write_text("TEST_KEY=from-dotenv-1")
    assert sent_key(bot, server) == "from-dotenv-1"
    (tmp_path / ".env.local").write_text("TEST_KEY=from-local-2")
    assert sent_key(bot, server) == "from-local-2"
    monkeypatch.setenv("TEST_KEY", "from-environment-3")
    assert sent_key(bot, server) == "from-environment-3"


@pytest.mark.parametrize(
    "content",
    [
        f"\ufeffTEST_KEY={KEY}\r\n",
        f'export TEST_KEY = "{KEY}"  # mine\n',
        f"A=1\rTEST_KEY={KEY} \r",
    ],
)
def test_a_dotenv_file_as_people_save_it(bot, server, tmp_path, content):
    (tmp_path / ".env").write_bytes(content.encode())
    assert sent_key(bot, server) == KEY


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (f"TEST_KEY={KEY}".encode("utf-16"), "not UTF-8"),
        (f"A=1\n\nTEST_KEY: {KEY}".encode(), "line 3: write NAME=value"),
        (f"TEST_KEY=“{KEY}”".encode(), "curly quotes"),
    ],
)
def test_a_dotenv_file_that_cannot_be_read_says_why(bot, tmp_path, content, words):
    (tmp_path / ".env").write_bytes(content)
    with pytest.raises(TeloError, match=words) as caught:
        bot.invoke(prompt="x")
    assert KEY not in str(caught.value)


def test_with_nobody_to_ask_a_missing_secret_says_where_to_put_it(bot):
    with pytest.raises(TeloError, match=r"Remote .* needs the secret TEST_KEY.*\n.*\.env"):
        bot.invoke(prompt="x")


def test_a_key_that_a_server_echoes_is_in_no_error(bot, server, monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY)
    server.raw(401, {"error": {"message": f"Wrong key {KEY}"}})
    with pytest.raises(TeloError) as caught:
        bot.invoke(prompt="x")
    error = caught.value
    assert "Wrong key" in str(error)
    assert KEY not in "".join([*traceback.format_exception(error), repr(error), repr(error.args)])
    assert error.__context__ is None


def test_a_key_that_a_server_echoes_across_deltas_is_in_no_answer(bot, server, monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY)
    server.reply("It is s", KEY[1:9], KEY[9:], ", yes", " it is")
    deltas = [part["delta"] for part in bot.stream(prompt="x") if "delta" in part]
    assert "".join(deltas) == "It is sk-[secret], yes it is"


def test_a_secret_is_in_no_snapshot_and_no_preview(bot, monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY)
    assert bot.snapshot()["options"] == {"user": "by [secret]"}
    assert "apiKey" not in bot.snapshot()
    assert KEY not in repr(bot.preview(prompt=f"my {KEY}"))


def test_a_typed_key_draws_a_warning_and_is_hidden_in_mistakes(telo):
    model = f"kind: AiOpenai.OpenaiModel\nmetadata: {{name: R}}\nmodel: m\napiKey: {KEY}"
    with pytest.warns(UserWarning, match="line 4: apiKey holds a key") as warned:
        telo.declare(model)
    assert KEY not in str(warned[0].message)
    with pytest.raises(TeloError) as caught:
        telo.declare(model.replace("apiKey", "apikey"))
    assert "Did you mean 'apiKey'" in str(caught.value)
    assert KEY not in repr(caught.value)


@pytest.mark.parametrize(
    "fields",
    [
        "kind: Mcp.HttpClient\nurl: https://example.com/mcp?sig=hunter2hunter2",
        "kind: Mcp.HttpClient\nurl: https://me:hunter2hunter2@example.com/${{ module.name }}",
        "kind: Mcp.HttpClient\nurl: https://example.com\nheaders: {Cookie: hunter2hunter2}",
        "kind: Mcp.StdioClient\ncommand: x\nenv: {DB_PASS: hunter2hunter2}",
        "kind: Mcp.StdioClient\ncommand: x\nargs: [--token, hunter2hunter2]",
        "kind: AiOpenai.OpenaiModel\nmodel: m\napiKey: !cel \"'hunter2hunter2'\"",
    ],
)
def test_a_key_is_noticed_wherever_people_type_one(telo, fields):
    before = set(telo.runtime.environment.protected)
    with pytest.warns(UserWarning, match="holds a key"):
        telo.declare(f"metadata: {{name: X}}\n{fields}")
    assert set(telo.runtime.environment.protected) - before == {"hunter2hunter2"}


@pytest.mark.filterwarnings("error")
def test_a_placeholder_key_is_an_ordinary_word(telo, server):
    telo.declare(
        "kind: AiOpenai.OpenaiModel\nmetadata: {name: R}\nmodel: m\n"
        f"apiKey: lm-studio\nbaseUrl: {server.url}"
    )
    assert telo["R"].invoke(prompt="Use lm-studio here.").text == "Use lm-studio here."


@pytest.mark.parametrize(
    ("entry", "text", "expected"),
    [
        ("type: integer", " 9007199254740993 ", 9007199254740993),
        ("type: number", "1e-2", 0.01),
        ("type: boolean", "false", False),
        ("type: array", "[1, 2]", [1, 2]),
        ("type: string, default: d", "", ""),
        ("type: integer", "1.5", "must be of type integer"),
        ("type: number", "1,5", "must be of type number"),
        ("type: boolean", "yes", "true or false"),
        ("type: object", "{a}", "must be a JSON object"),
        ("type: integer, maximum: 3", "4", "does not fit"),
        ("type: string", None, "is not set"),
    ],
)
def test_a_variable_is_converted_or_refused(telo, monkeypatch, entry, text, expected):
    model = scripted(telo)
    telo.declare(
        "kind: Telo.Application\nmetadata: {name: a}\n"
        f"variables:\n  v: {{env: TEST_V, {entry}}}\n"
        "---\nkind: Ai.Text\nmetadata: {name: T}\nmodel: !ref M\noptions: {v: !cel variables.v}"
    )
    if text is not None:
        monkeypatch.setenv("TEST_V", text)
    if isinstance(expected, str) and expected:
        with pytest.raises(TeloError, match=expected):
            telo["T"].invoke(prompt="x")
    else:
        telo["T"].invoke(prompt="x")
        assert model.requests[0]["options"] == {"v": expected}
