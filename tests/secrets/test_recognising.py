import pytest

from telo_jupyter.secrets.raw_text import may_hold_a_secret, star_out
from telo_jupyter.secrets.recognising import is_secret_name


@pytest.mark.parametrize(
    ("line", "secret"),
    [
        ("apiKey: @", "hunter2"),
        ("api_key = '@'", "it''s two words"),
        ('"x-api-key": "@"', r"ab\"cd"),
        ("{apiKey: @, model: m}", "hunter2"),
        ("apiKey: !literal '@'", "hunter2"),
        ("password: @", "hunter2$"),
        ("password: @", "hun,ter2"),
        ("Authorization: @", "Bearer hunter2"),
        ("baseUrl: https://host.example/v1?key=@&alt=sse", "hunter2"),
        ("GH_PAT: @  # mine", "hunter2"),
        ("apiKey:\u00a0@", "hunter2"),
        ("apiKey @", "hunter2hunter2"),
        ("apiKey: >-\n  @\nmodel: m", "hunter2"),
        ("password: @", "!hunter2"),
        ("-apiKey: @", "hunter2"),
        ("apiKey: {@}", "hunter2hunter2"),
        ("apiKey: ${{ @ }}", "hunter2hunter2"),
        ("secrets:\n  shop:\n    env: SHOP_2024_A\n    default: @\nx: {default: y}", "hunter2"),
        ("secrets:\n  shop: @\nname: hunter2hunter3", "hunter2hunter2"),
        ("Cookie: @", "id=abc"),
        ('password: "@"', 'hun"ter2'),
        ("args:\n  - --token\n  - @\n  - serve", "hunter2"),
        ('args: [-H, "X-Key: @"]', "hunter2"),
        ("apiKy: @", "sk-proj-abcdef"),
        ("apiKy @ # typo", "0123456789abcdef0123456789abcdef"),
    ],
)
def test_a_credential_is_starred_out_in_place(line, secret):
    assert star_out(line.replace("@", secret)) == line.replace("@", "*" * len(secret))


def test_a_password_in_an_address():
    assert star_out("url: https://me:p@ss@host/a@b") == "url: https://me:****@host/a@b"
    assert star_out("url: https://hunter2hunter2@host") == "url: https://**************@host"


@pytest.mark.parametrize(
    "line",
    [
        'apiKey: "${{ secrets.key }}"',
        "apiKey: ${{ secrets.key }}",
        "apiKey: !cel secrets.key",
        "Authorization: Bearer ${{ secrets.key }}",
        "url: https://host.example?key=${{ secrets.key }}",
        "apiKey: {env: OPENAI_API_KEY}",
        "maxTokens: 100",
        "GIT_AUTHOR_NAME: Somebody2000",
        "{key: customer_2024, sort_key: created_at, pass: true}",
        "apiKey: not-needed",
        "token:\n  type: string",
        "args: [--max-tokens, 100, --no-auth, --quiet]",
        "system: Basic arithmetic only",
        "env: {npm_config_cache_directory_2: cache, SECRET_FILE: key.txt}",
        "baseUrl: http://localhost:8080/v1",
        "model: task-specific-model",
    ],
)
def test_other_text_is_left_alone(line):
    assert star_out(line) == line


def test_field_names():
    assert all(map(is_secret_name, ["apiKey", "X-API-KEY", "accessToken", "Authorization"]))
    assert not any(map(is_secret_name, ["maxTokens", "key", "tokenizer", "secrets"]))


# A quadratic search would not finish these within the suite's timeout.
@pytest.mark.parametrize("unit", ["a", "a ", "token ", " ", "://a:", "a:", "key: ", "secret_"])
def test_a_megabyte_without_a_credential(unit):
    text = "token x " + unit * (1_000_000 // len(unit))
    assert star_out(text) == text


@pytest.mark.parametrize(
    ("default", "is_left_out"),
    [
        ('{"api_key": "ollama"}', True),
        ('{"token": ["a"]}', True),
        ('{"revision": "0123456789abcdef0123456789abcdef"}', True),
        ('{"api_key": ""}', False),
        ('{"key": "customer_2024"}', False),
        ('{"auth": "basic"}', False),
        ('{"signature": "question->answer"}', False),
        ('{"command": "sort --key 2 a.txt"}', False),
        ('{"signature": "Best regards, the shop"}', False),
    ],
)
def test_the_tool_defaults_that_recordings_of_format_1_leave_out(default, is_left_out):
    assert may_hold_a_secret(default) is is_left_out
