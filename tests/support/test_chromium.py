"""Each test has a PATH of its own, on which browsers and installers are small scripts."""

import os
import shutil
import sys
from types import SimpleNamespace

import pytest

from tests.support import chromium


@pytest.fixture
def machine(tmp_path, monkeypatch):
    copy, log = shutil.which("cp"), tmp_path / "log"
    (tmp_path / "env").symlink_to(shutil.which("env"))
    log.touch()

    def program(name, body="exit 0"):
        path = tmp_path / name
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return str(path)

    def installer(name, gives=None):
        ending = f"{copy} {program('working')} {tmp_path / gives}" if gives else "exit 1"
        return program(name, f'echo {name} "$@" >> {log}\n{ending}')

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CHROMIUM", raising=False)
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(sys, "executable", installer("python"))
    monkeypatch.setattr(chromium, "NAMES", [name for name in chromium.NAMES if "/" not in name])
    monkeypatch.setattr(chromium, "_playwrights_own", lambda: str(tmp_path / "downloaded"))
    return SimpleNamespace(program=program, installer=installer, ran=log.read_text)


@pytest.mark.parametrize("name", ["chromium", "chromium-browser", "google-chrome", "downloaded"])
def test_a_browser_that_is_there_is_used(machine, name):
    path = machine.program(name)
    assert chromium.find_or_install() == path
    assert machine.ran() == ""


def test_the_variable_wins(machine, monkeypatch):
    machine.program("chromium")
    monkeypatch.setenv("CHROMIUM", machine.program("mine"))
    assert chromium.find().endswith("/mine")


def test_a_browser_that_does_not_start_is_passed_over(machine):
    machine.program("chromium", "exit 1")
    machine.program("google-chrome")
    assert chromium.find().endswith("/google-chrome")


def test_root_installs_with_apt(machine, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    machine.installer("apt-get", gives="chromium")
    assert chromium.find_or_install().endswith("/chromium")
    assert "apt-get -qq install --yes chromium" in machine.ran()
    assert "playwright" not in machine.ran()


def test_a_user_gets_playwrights_download_and_no_sudo(machine):
    machine.installer("apt-get", gives="chromium")
    machine.installer("sudo", gives="chromium")
    machine.installer("python", gives="downloaded")
    assert chromium.find_or_install().endswith("/downloaded")
    assert machine.ran() == "python -m playwright install --no-shell chromium\n"


def test_ci_tries_sudo_then_the_download_before_it_gives_up(machine, monkeypatch):
    monkeypatch.setenv("CI", "true")
    machine.installer("apt-get")
    machine.installer("sudo")
    assert chromium.find_or_install() is None
    assert [line.split()[0] for line in machine.ran().splitlines()] == ["sudo", "sudo", "python"]
