"""Policy as it is now."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from functools import lru_cache
from uuid import UUID

from recovery.domain.policy import DEFAULT_SETTLE, Policy, WorkflowPolicy
from recovery.domain.trial_policy import drilled_workflow, is_trial, with_trial
from recovery.models import Drill, PolicyVersion, TrialWorkflow
from recovery.models.statements import select
from recovery.readers.policy import parse_policy_text


@dataclass(frozen=True)
class CurrentPolicy:
    rules: Policy = field(default_factory=Policy)
    version: int = 0
    revisions: Mapping[str, int] = field(default_factory=dict)
    base_revision: int = 0

    def revision(self, workflow: str) -> int:
        """The version that last changed this workflow's rules."""
        return max(self.revisions.get(workflow, 0), self.base_revision)

    def settle(self, workflow: str, tool: str) -> timedelta:
        destination = self.rules.destination_of(workflow, tool)
        return destination.settle if destination else DEFAULT_SETTLE


def current_policy() -> CurrentPolicy:
    newest = select("SELECT uid FROM recovery_policyversion ORDER BY id DESC LIMIT 1")
    return _policy_at(newest[0][0]) if newest else CurrentPolicy()


def policy_for(workflow: str, policy: CurrentPolicy) -> CurrentPolicy:
    """As this workflow's runs see it. Only a drill's trial sees anything else than everyone does."""
    if not is_trial(workflow):
        return policy
    trials = TrialWorkflow.objects.filter(workflow=workflow).values_list("changes", "variations", "drill__status")
    changes, variations, status = trials.first() or ({}, 0, None)
    rules = with_trial(policy.rules, workflow, changes, ended=status != Drill.Status.RUNNING)
    return CurrentPolicy(rules, policy.version, {workflow: policy.revision(drilled_workflow(workflow)) + variations})


@lru_cache(maxsize=4)
def _policy_at(uid: UUID | str) -> CurrentPolicy:
    version = PolicyVersion.objects.get(uid=uid)
    return CurrentPolicy(assemble(version), version.pk, version.revisions, version.base_revision)


@lru_cache(maxsize=512)
def _parsed(text: str, second_person: bool) -> Policy:
    """A change to one workflow leaves the others' texts as they were."""
    return parse_policy_text(text, second_person=second_person)


def assemble(version: PolicyVersion) -> Policy:
    """Each table from the text that last defined it."""
    sources = PolicyVersion.objects.filter(pk__in={*version.workflows.values(), *version.destinations.values()})
    parsed = {each.pk: _parsed(each.text, version.second_person) for each in sources}
    return Policy(
        {name: parsed[source].workflows[name] for name, source in version.workflows.items()},
        {name: parsed[source].destinations[name] for name, source in version.destinations.items()},
        WorkflowPolicy(second_person=version.second_person),
    )


def changed_workflows(before: Policy, after: Policy) -> list[str]:
    """Those whose runs must be judged again."""
    return sorted(workflow for workflow in after.workflows if _rules(before, workflow) != _rules(after, workflow))


def _rules(policy: Policy, workflow: str) -> object:
    rules = policy.workflow(workflow)
    return rules, [policy.destination_of(workflow, tool) for tool in sorted(rules.tools)]
