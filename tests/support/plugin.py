"""What holds for a test run as a whole: its environment, its browser, and what it may skip."""

import os
import signal

import pytest

from tests.support import chromium


def pytest_configure():
    """Kernels and subprocesses inherit all of this."""
    # A shell starts a background job with SIGINT ignored, so no test could interrupt anything.
    signal.signal(signal.SIGINT, signal.default_int_handler)

    # A developer's own keys, addresses and cached replies must not reach a test.
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "TELO_RECORD")):
            del os.environ[name]
    os.environ["TELO_CACHE"] = "off"


def pytest_collection_finish(session):
    """Gets a browser before any test starts, so that no test's timeout counts the install."""
    in_browser = [item for item in session.items if item.get_closest_marker("browser")]
    if not in_browser or session.config.option.collectonly or chromium.find_or_install():
        return
    if not os.environ.get("CI"):
        for item in in_browser:
            item.add_marker(pytest.mark.skip(reason=chromium.MISSING))


def pytest_terminal_summary(terminalreporter):
    skipped = terminalreporter.stats.get("skipped", [])
    if count := sum(chromium.MISSING in str(report.longrepr) for report in skipped):
        terminalreporter.write_line(
            f"Browser tests skipped: {count}. {chromium.MISSING}", yellow=True
        )


def pytest_sessionfinish(session):
    """In CI nothing may be skipped: a missing browser or model must not look like a pass."""
    if hasattr(session.config, "workerinput"):
        return  # A worker of xdist. The process that started it has every report.
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter.stats.get("skipped"):
        reporter.write_line("\nSkipped tests fail CI.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
