import time
from datetime import UTC, datetime

import pytest

from telo_jupyter.modules.hosted.transport.rate_limits import quotas
from tests.support.clock import skip_waits


@pytest.mark.parametrize(
    ("name", "reset", "unit"),
    [
        ("x-ratelimit-{}-requests", lambda: "6m0s", "requests"),
        ("x-ratelimit-{}-tokens", lambda: "5m59.5s500ms", "tokens"),
        (
            "anthropic-ratelimit-tokens-{}",
            lambda: datetime.fromtimestamp(time.time() + 360, UTC).isoformat(),
            "tokens",
        ),
        ("x-ratelimit-{}", lambda: str(int(time.time() + 360) * 1000), "requests"),
        ("x-ratelimit-{}", lambda: str(int(time.time() + 360)), "requests"),
        ("ratelimit-{}", lambda: "360", "requests"),
    ],
)
def test_each_vendors_headers(name, reset, unit):
    (quota,) = quotas({name.format("remaining"): "7", name.format("reset"): reset()})
    assert (quota.unit, quota.remaining, quota.seconds) == (unit, 7, pytest.approx(360, abs=30))


@pytest.mark.parametrize(
    ("remaining", "reset"), [("-1", "5"), ("nan", "5"), ("1", "soon"), ("1", "Tuesday")]
)
def test_senseless_headers_are_ignored(remaining, reset):
    assert not list(quotas({"ratelimit-remaining": remaining, "ratelimit-reset": reset}))


@pytest.mark.parametrize(
    ("fields", "headers", "seconds"),
    [
        ("", {"x-ratelimit-remaining-requests": "0", "x-ratelimit-reset-requests": "20s"}, 20),
        ("rateLimit: {requestsPerMinute: 3}", {}, 20.6),
    ],
)
def test_the_next_call_waits(telo, server, monkeypatch, fields, headers, seconds):
    waits = skip_waits(monkeypatch)
    telo.declare(
        "kind: AiOpenai.OpenaiModel\nmetadata: {name: M}\n"
        f"model: m\nbaseUrl: {server.url}\n{fields}"
    )
    server.raw(200, {"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}, headers)
    for _ in range(2):
        telo["M"].invoke(prompt="x")
    assert sum(waits) == pytest.approx(seconds, rel=0.12)
