import pytest

from telo_jupyter.secrets.credentials import mask_credentials, names_a_credential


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
        ("apiKy: @", "sk-proj-abcdef"),
        ("apiKy @ # typo", "0123456789abcdef0123456789abcdef"),
    ],
)
def test_a_credential_is_starred_out_in_place(line, secret):
    assert mask_credentials(line.replace("@", secret)) == line.replace("@", "*" * len(secret))


def test_a_password_in_an_address():
    assert mask_credentials("url: https://me:p@ss@host/a@b") == "url: https://me:****@host/a@b"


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
        "baseUrl: http://localhost:8080/v1",
        "model: task-specific-model",
    ],
)
def test_other_text_is_left_alone(line):
    assert mask_credentials(line) == line


def test_field_names():
    assert all(map(names_a_credential, ["apiKey", "X-API-KEY", "accessToken", "Authorization"]))
    assert not any(map(names_a_credential, ["maxTokens", "key", "tokenizer", "secrets"]))


# A quadratic search would not finish these within the suite's timeout.
@pytest.mark.parametrize("unit", ["a", "a ", "token ", " ", "://a:", "a:"])
def test_a_megabyte_without_a_credential(unit):
    text = "token x" + unit * (1_000_000 // len(unit))
    assert mask_credentials(text) == text
