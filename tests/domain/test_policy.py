from datetime import timedelta

import pytest

from recovery.domain.errors import BadInput
from recovery.domain.policy import parse_policy


def workflow(**given):
    return parse_policy({"workflows": {"w": given}}).workflow("w")


def test_a_workflow_without_a_policy_gets_the_defaults():
    default = parse_policy({}, second_person=False).workflow("any")
    assert (default.stale_after, default.second_person, default.versions) == (timedelta(seconds=240), False, None)
    assert not default.tool("any").disabled


def test_once_a_tool_is_listed_the_others_are_disabled():
    policy = workflow(tools={"pay": {}})
    assert (policy.tool("pay").disabled, policy.tool("mail").disabled) == (False, True)


def test_the_wait_for_an_approval_defaults_to_its_life():
    assert workflow(approval_ttl="2h").approval_wait == timedelta(hours=2)
    assert workflow(approval_ttl="2h", approval_wait="5m").approval_wait == timedelta(minutes=5)


def test_versions_can_be_patterns():
    policy = workflow(versions=["3.*", 4])
    assert [policy.allows_version(version) for version in ("3.1", "4", "30")] == [True, True, False]


@pytest.mark.parametrize("duration", ["90m", "1.5h", "1h30m", "1 hour 30 min", "5400 Seconds"])
def test_a_duration_can_be_written_in_several_ways(duration):
    assert workflow(stale_after=duration).stale_after == timedelta(minutes=90)


def test_another_spelling_is_the_same_policy():
    clean = {"workflows": {"é": {"resume": "when_ready", "tools": {"é": {"read_only": True}}}}}
    other = {"Workflows": {"e\u0301": {"RESUME": "When-Ready", "tools": {"e\u0301": {"readOnly": "TRUE"}}}}}
    assert parse_policy(other) == parse_policy(clean)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"permisions": []}, "unknown key `permisions`; did you mean `permissions`"),
        ({"colour": "red"}, "unknown key `colour`; the keys here are versions, "),
        ({"tools": {"pay": {"approval": "maybe"}}}, "`pay`: `approval`: must be true or false"),
        ({"tools": {"pay": {"permission": ""}}}, "`permission`: must not be empty"),
        ({"versions": "3"}, "must be a list"),
        ({"stale_after": "500ms"}, "is not a duration"),
        ({"stale_after": "1 month"}, "is not a duration"),
        ({"stale_after": "99999999d"}, "longer than the limit"),
        ({"secret_patterns": ["("]}, "not a regular expression"),
    ],
)
def test_a_mistake_is_refused_by_name(given, message):
    with pytest.raises(BadInput, match=message):
        workflow(**given)
