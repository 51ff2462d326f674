from pathlib import Path

import pytest
from jsonschema import Draft7Validator
from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor

from telo_jupyter.api.export.schemas import declarable_kinds, kind_schema, manifest_schema

SAMPLE = Path(__file__).with_name("exported-by-0.1.0.yaml")
TEXT = "kind: Ai.Text\nmetadata: {name: T}\n"


class AsAnEditorReads(SafeConstructor):
    """A tagged scalar is a text."""


AsAnEditorReads.add_multi_constructor("!", lambda _, tag, node: node.value)


@pytest.fixture(scope="module")
def fits():
    Draft7Validator.check_schema(schema := manifest_schema())
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = AsAnEditorReads
    return lambda text: all(map(Draft7Validator(schema).is_valid, list(yaml.load_all(text))))


@pytest.mark.parametrize(
    "text",
    [
        SAMPLE.read_text(),
        "kind: Telo.Application\nmetadata: {name: A}\nsecrets:\n---\n",
        "kind: Own.Thing\nmetadata: {name: T}\nanything: 1",
        TEXT
        + "model: {kind: Local.Model, threads: !cel variables.n, options: '${{ variables.o }}'}",
    ],
    ids=["sample", "empty", "alias", "expressions"],
)
def test_good_manifests_fit(fits, text):
    assert fits(text)


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        TEXT + "model: !ref M\nsytem: x",
        TEXT + "model: {kind: Local.Model, threads: 0}",
        "kind: Ai.Txet\nmetadata: {name: T}",
        "kind: Local.Model",
        "kind: Run.Sequence\nmetadata: {name: S}\nsteps: [{name: a, try: [{name: b, valeu: 1}]}]",
        "kind: Telo.Application\nmetadata: {name: A}\ntargets: [{invok: !ref S}]",
    ],
)
def test_mistakes_do_not(fits, text):
    assert not fits(text)


def test_every_field_of_every_kind_is_described():
    kinds = declarable_kinds()
    assert {"Ai.Text", "Run.Sequence", "Telo.Application"} <= kinds.keys()
    assert "Ai.Model" not in kinds
    for name, kind in kinds.items():
        schema = kind_schema(kind)
        for part in [schema, *schema.get("$defs", {}).values()]:
            for field, rules in part.get("properties", {}).items():
                assert rules.get("description"), f"{name}: {field}"
