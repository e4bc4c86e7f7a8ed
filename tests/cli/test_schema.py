import json
import re

import pytest
from jsonschema import Draft202012Validator

from ablation.study.files import SHIPPED
from ablation.study.study import Outline, resolve_study
from ablation.workflows.schema import study_schema
from ablation.yamlfile import parse_yaml, read_yaml

SCHEMA = json.loads((SHIPPED / "study.schema.json").read_bytes())


def test_the_shipped_schema_is_current():
    assert study_schema() == SCHEMA, "run `make schema`"


@pytest.mark.parametrize("path", sorted(SHIPPED.rglob("*.yaml")), ids=lambda path: path.stem)
def test_shipped_files_fit_the_schema(path):
    Draft202012Validator(SCHEMA).validate(read_yaml(path).value)


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ("variants: {a: {model.norm.groups: 2}, b: {model: {norm: {groups: 2}}}, c: }", True),
        ("model: {attention: [{kind: 'gate:Gate', start: 2}]}", True),
        ("variants: {a: {model: {atention: [se]}}}", False),
        ("model: {attention: [sse]}", False),
        ("resources: {slurm: {partiton: gpu}}", False),
        ("runs: 0", False),
    ],
)
def test_the_schema_tells_right_from_wrong(text, valid):
    assert Draft202012Validator(SCHEMA).is_valid(parse_yaml(text, "").value) == valid


def test_init_writes_a_study_whose_every_suggestion_works(project):
    project.ablation("init", "my idea")
    assert "exists already" in project.ablation("init", "my idea", status=2).stderr
    assert json.loads((project.folder / "study.schema.json").read_bytes()) == SCHEMA
    path = project.folder / "my idea.yaml"
    assert len(resolve_study(Outline.read(path), "paper").variants) == 2
    path.write_text(re.sub(r"^( *)# (?!yaml)([a-z][\w-]*: )", r"\1\2", path.read_text(), flags=re.MULTILINE))
    assert len(resolve_study(Outline.read(path), "paper").variants) == 5 + 4 + 2 + 2 + 3
