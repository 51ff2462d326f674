import pytest

from telo_jupyter.secrets.plain_text import without_secrets


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("password = '{}'", "abc"),
        ('db_password: str = "{}"', "open sesame"),
        ("connect(user='ann', passwd='{}')", "opensesame"),
        ("{{'api_key': '{}', 'n': 1}}", "opensesame"),
        ("os.environ['SERVICE_KEY'] = '{}'", "opensesame"),
        ("os.environ.setdefault('MY_TOKEN', '{}')", "opensesame"),
        ("secret = SecretStr('{}')", "opensesame"),
        ("get(url, auth=('ann', '{}'))", "opensesame"),
        ("%env DB_PASSWORD={}", "opensesame"),
        ("!tool --password {} go", "opensesame"),
        ("'Server=db;Password={};'", "opensesame"),
        ("open('postgres://ann:{}@db/shop')", "opensesame"),
        ("get('https://example.com/?key={}')", "opensesame"),
        ("401 for Bearer {}", "abcd1234efgh"),
        ("x = '{}'", "sk-" + "a1" * 12),
    ],
)
def test_only_the_secret_goes(text, secret):
    assert without_secrets(text.format(secret), []) == text.format("[secret]")


@pytest.mark.parametrize(
    "text",
    [
        "token = tokenizer(text)",
        "token = 'word'",
        "login(password=typed)",
        "api_key = os.environ['OPENAI_API_KEY']",
        "password = getpass('Your password')",
        "df[['password', 'email']]",
        "df.sort_values(key='name')",
        "headers = {'Authorization': f'Bearer {key}'}",
        "I forgot my password again.",
    ],
)
def test_ordinary_code_and_words_stay(text):
    assert without_secrets(text, []) == text
