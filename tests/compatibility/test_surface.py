"""Today's code against each recorded version."""

import copy
import dataclasses
import json
import tomllib

import pytest

from recovery.domain.policy import Tool, WorkflowPolicy
from tests.compatibility import surface
from tests.compatibility.shapes import AT_MOST, REQUIRED, breaks, operations_of, shape_of

VERSIONS = sorted(path for path in surface.DATA.iterdir() if path.is_dir())
each_version = pytest.mark.parametrize("version", VERSIONS, ids=lambda path: path.name)


@each_version
@pytest.mark.parametrize(
    "part", ["commands", "journal", "policy", "openapi", pytest.param("client", marks=pytest.mark.slow)]
)
def test_nothing_recorded_is_gone_or_means_something_else(version, part):
    old, new = json.loads((version / f"{part}.json").read_text()), json.loads(json.dumps(surface.PARTS[part]()))
    if part == "openapi":
        old, new = operations_of(old), operations_of(new)
    assert (bool(old), breaks(old, new)) == (True, [])


def test_the_sample_files_use_every_record_type_and_policy_key():
    journal = surface.journal()
    assert journal["types"].keys() <= {line["type"] for line in journal["lines"].values()}
    workflow = tomllib.loads((surface.DATA / "policy.toml").read_text())["workflows"]["full"]
    for table, kind in ((workflow, WorkflowPolicy), (workflow["tools"]["issue_refund"], Tool)):
        assert table.keys() == {field.name for field in dataclasses.fields(kind)}


@pytest.mark.parametrize(
    ("old", "new", "allowed"),
    [
        ({"a": {}}, {"a": {"b": {}}, "c": {"d": {REQUIRED: True}}}, True),
        ({"a": {REQUIRED: True, AT_MOST: 5}}, {"a": {AT_MOST: 6}}, True),
        ({"a": {"b": {}}}, {"a": {}}, False),
        ({"a": {"default": 1}}, {"a": {"default": 2}}, False),
        ({"a": {}}, {"a": {REQUIRED: True}}, False),
        ({"a": {}}, {"a": {}, "b": {REQUIRED: True}}, False),
        ({"a": {AT_MOST: 5}}, {"a": {AT_MOST: 4}}, False),
        (shape_of([{"a": 1}]), shape_of([{"a": "1"}]), False),
    ],
)
def test_only_additions_pass(old, new, allowed):
    assert (not breaks(old, new)) == allowed


def test_a_change_deep_in_the_api_is_noticed():
    old = json.loads((VERSIONS[0] / "openapi.json").read_text())
    new = copy.deepcopy(old)
    schemas = new["components"]["schemas"]
    del schemas["Hold"]["properties"]["epoch"]
    schemas["ResumeOrder"]["required"].append("reason")
    found = breaks(operations_of(old), operations_of(new))
    assert "POST /api/v1/permits 200 application/json .hold .epoch: is gone" in found
    assert "POST /api/v1/runs/{id}/resume body application/json .reason (required): is stricter" in found
