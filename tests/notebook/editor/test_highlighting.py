"""The JupyterLab extension has its own lists of the magics and their flags."""

import re
from importlib import import_module

import pytest

from telo_jupyter.notebook.extension import MAGICS
from tests.support.manual import ROOT

ASKING = [magic for magic in MAGICS if magic.startswith("ai_")]


def source(name):
    return (ROOT / "labextension/src" / name).read_text("utf-8")


@pytest.mark.parametrize("file", ["index.js", "spans.js"])
def test_it_knows_every_magic(file):
    listed = re.search(r"ai_\((?:\?:)?([a-z|]+)\)", source(file))[1]
    assert {f"ai_{name}" for name in listed.split("|")} == set(ASKING)


def test_it_knows_every_flag():
    syntaxes = [import_module(f"telo_jupyter.notebook.magics.{magic}").SYNTAX for magic in ASKING]
    flags = {name for each in syntaxes for name, takes in each.options.items() if takes == "flag"}
    listed = re.search(r"const FLAGS = \[(.*)\]", source("spans.js"))[1]
    assert set(re.findall(r"--[a-z-]+", listed)) == flags
