import pytest

KEY = "sk-test-0123456789abcdefghij"


@pytest.fixture
def bot(telo, server):
    telo.declare(f"""
        kind: Telo.Application
        metadata: {{name: app}}
        secrets:
          key: {{env: TEST_KEY, type: string}}
        ---
        kind: AiOpenai.OpenaiModel
        metadata: {{name: Remote}}
        model: m
        baseUrl: {server.url}
        apiKey: ${{{{ secrets.key }}}}
        options: {{user: "by ${{{{ secrets.key }}}}"}}
    """)
    return telo["Remote"]


def sent_key(bot, server):
    bot.invoke(prompt="x")
    return server.requests[-1].headers["Authorization"].removeprefix("Bearer ")
