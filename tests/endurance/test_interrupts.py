import random

import pytest

from tests.endurance.support import (
    WORDS,
    BusyServer,
    assert_holds_no_more,
    interrupted,
    set_up,
    size,
)
from tests.modules.mcp.servers.support import eventually
from tests.support.kernel import Kernel

# Short calls run in a loop, so that an interrupt also lands while one starts, draws or ends.
CALLS = [
    "%ai_stream Bot --into r endless",
    "%ai_stream Bot --into r short",
    "%ai_text Bot --into r stall",
    "%ai_text Bot --into r short",
    "%ai_agent Agent --into r call quick {}",
    "%ai_agent Agent --into r call spin {}",
    "%ai_agent Agent --into r call wait {}",
    '%ai_agent Agent --into r call nested {"prompt": "endless"}',
    '%ai_agent Agent --into r call add {"a": 1, "b": 2}',
    '%ai_agent Agent --into r call hang {"path": "hung"}',
    "%ai_map Bot range(12) --into r short",
    "%ai_map Bot range(40) --into r ${{ 'short' if row % 3 else 'stall' }}",
    "for part in telo_jupyter.current()['Bot'].stream(prompt='endless'): pass",
]
CHECK = f"""
def check(r, whole={"".join(WORDS)!r}):
    if hasattr(r, "columns"):
        answered = r.error.isna()
        assert answered.any() and (r.text[answered] == whole).all(), r
        assert r.error[~answered].str.startswith("ERR_NOT_RUN").all(), r
    elif r is not None:
        assert r.state in ("finished", "interrupted"), r.state
        assert (whole * (len(r.text) // len(whole) + 1)).startswith(r.text), r.text
        assert r.state == "interrupted" or r.text == whole, r.text
        assert all(c.state not in ("queued", "running") for s in r.steps for c in s.calls)
"""


@pytest.mark.slow
def test_interrupts_at_random_moments_leave_nothing_behind(tmp_path):
    chance, took = random.Random(1), []
    with BusyServer() as server, Kernel(tmp_path) as kernel:
        set_up(kernel, server.url)
        kernel.ok(CHECK)
        for code in (CALLS[4], CALLS[10]):
            kernel.ok(code)
        before = kernel.value("holdings()")
        for n in range(size(2 * len(CALLS), 200)):
            code = CALLS[n % len(CALLS)]
            kernel.ok("r = None")
            _, seconds = interrupted(kernel, code, chance.uniform(0, 0.3))
            took.append((round(seconds, 3), code))
            kernel.ok("check(globals().get('r'))")
            eventually(lambda: not server.unending)
            assert_holds_no_more(kernel, before, spare_connections=10)
        assert kernel.ok('%ai_agent Agent call add {"a": 40, "b": 2}').text.count("42")
    took.sort()
    print(f"\nAn interrupt took {took[len(took) // 2][0]} s. The slowest: {took[-3:]}")


@pytest.mark.parametrize("n", range(size(2, 20)))
def test_the_first_call_can_be_interrupted_while_it_imports(n, tmp_path):
    with BusyServer() as server, Kernel(tmp_path) as kernel:
        set_up(kernel, server.url)
        delay = random.Random(n).uniform(0, 1.5)
        _, seconds = interrupted(kernel, ["%ai_stream Bot stall", CALLS[9]][n % 2], delay)
        print(f"\nAn interrupt after {delay:.2f} s took {seconds:.3f} s.")
        assert "42" in kernel.ok('%ai_agent Agent call add {"a": 40, "b": 2}').text
