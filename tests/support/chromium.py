"""Finds a Chromium for the browser tests, and installs one if there is none."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress

MISSING = "No Chromium was found or could be installed. Install one, or set CHROMIUM to its path."
NAMES = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
]
INSTALL_SECONDS = 600


def find():
    """The path of a browser that starts, or None."""
    for name in _candidates():
        path = shutil.which(name)
        # Ubuntu's package can be a mere stub, and Playwright's build can lack system libraries.
        if path and _succeeds([path, "--version"], timeout=60, capture_output=True):
            return path
    return None


def find_or_install():
    if path := find():
        return path
    for commands in _installers():
        for command in commands:
            print("Installing Chromium:", *command, flush=True)
            _succeeds(command, timeout=INSTALL_SECONDS)
        if path := find():
            return path
    return None


def _candidates():
    if chosen := os.environ.get("CHROMIUM"):
        yield chosen
    yield from NAMES
    yield _playwrights_own()


def _playwrights_own():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        return playwright.chromium.executable_path


def _installers():
    """The commands of each way to get a browser. apt is first, as it brings the libraries too."""
    download = [sys.executable, "-m", "playwright", "install", "--no-shell", "chromium"]
    apt = _apt()
    if apt is None:
        return [[download]]
    packages = ["chromium", "fonts-dejavu-core"]
    return [[[*apt, "update"], [*apt, "install", "--yes", *packages]], [[*download, "--with-deps"]]]


def _apt():
    """The start of an apt command, or None. On a person's own machine we do not use sudo."""
    if not shutil.which("apt-get"):
        return None
    apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    if os.geteuid() == 0:
        return apt
    if os.environ.get("CI"):
        return ["sudo", "--non-interactive", *apt]
    return None


def _succeeds(command, **how):
    with suppress(OSError, subprocess.TimeoutExpired):
        return subprocess.run(command, stdin=subprocess.DEVNULL, **how).returncode == 0
    return False
