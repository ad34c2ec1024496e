"""Each trial of a drill is a workflow of its own, under the real workflow's policy and the trial's changes.

Its runs therefore share no key, grant or lineage with real runs or with another trial's.
"""

from dataclasses import replace

from recovery.domain import fields as f
from recovery.domain.errors import BadInput
from recovery.domain.policy import Policy
from recovery.domain.times import parse_duration
from recovery.domain.values import Json, JsonObject, did_you_mean

MARK = "~drill-"

_TIMES = (
    "checkpoint_ttl",
    "approval_ttl",
    "approval_wait",
    "grant_ttl",
    "stale_after",
    "startup_grace",
    "action_timeout",
    "observation_max_age",
    "settle",
)
_CHANGES = f.shaped(
    {
        "versions?": f.names,
        "permissions?": f.names,
        "state_schemas?": f.names,
        "destinations?": f.mapping_of(f.name),
        **{f"{name}?": parse_duration for name in _TIMES},
    },
    closed=True,
)


def trial_workflow(workflow: str, drill: int, number: int) -> str:
    return str(f.within("the trial's workflow", f.name, f"{workflow}{MARK}{drill}.{number}"))


def is_trial(workflow: str) -> bool:
    return MARK in workflow


def drilled_workflow(workflow: str) -> str:
    """The real one behind a trial's, and any other itself."""
    return workflow.partition(MARK)[0]


def check_changes(changes: Json, policy: Policy) -> None:
    """A trial can choose among the destinations that an admin wrote, and can add none."""
    for pair in _CHANGES(changes).get("destinations", {}).items():
        for name in (name for name in pair if name not in policy.destinations):
            raise BadInput(f"`destinations`: policy has no destination {name}{did_you_mean(name, policy.destinations)}")


def with_trial(policy: Policy, workflow: str, changes: JsonObject, *, ended: bool = False) -> Policy:
    """Policy as this trial's runs see it. Once its drill has ended, no destination is asked about them."""
    given, real = _CHANGES(changes), policy.workflow(drilled_workflow(workflow))
    swaps, settle = given.pop("destinations", {}), given.pop("settle", None)
    tools = {
        name: replace(
            tool, destination=swaps.get(tool.destination, tool.destination), lookup=None if ended else tool.lookup
        )
        for name, tool in real.tools.items()
    }
    probes = {
        name: replace(probe, destination=swaps.get(probe.destination, probe.destination))
        for name, probe in real.probes.items()
        if not ended
    }
    rules = replace(real, **given, tools=tools, probes=probes, resume="manual", orchestrator=None, overdue_after=None)
    destinations = policy.destinations
    if settle is not None:
        destinations = {name: replace(each, settle=settle) for name, each in destinations.items()}
    return Policy({workflow: rules}, destinations, policy.default)
