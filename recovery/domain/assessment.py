"""Everything that the rules say about runs, from their records, policy and the time."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from recovery.domain.actions import Action, Outcome, Standing
from recovery.domain.checks import Subject
from recovery.domain.facts import fold
from recovery.domain.policy import Policy, WorkflowPolicy
from recovery.domain.records import Record
from recovery.domain.resume_test import Check, Verdict, resume_test, run_check, subject_of
from recovery.domain.runs import Outage, Run, State, link_runs
from recovery.domain.scopes import derive_actions, reported_steps

_STUCK = (State.INTERRUPTED, State.UNRECOVERABLE)


@dataclass(frozen=True)
class Assessment:
    run: Run
    actions: dict[str, Action]  # In the order of their planning.
    claimed: list[str]
    others: Sequence[Standing] = ()  # If `actions` are only some: the rest of those that bear on the verdict.

    @cached_property
    def verdict(self) -> Verdict:
        return resume_test(self.run, self.standings, self.claimed)

    @property
    def state(self) -> State:
        """Most runs have ended, and this and `stuck` can then do without the verdict."""
        return self.run.ending.state if self.run.ending else self.verdict.state

    @property
    def stuck(self) -> bool:
        return self.state in _STUCK if self.run.ending else is_stuck(self.run, self.verdict)

    def check(self, name: str) -> Check:
        """One of the verdict's checks, without the cost of the others."""
        return run_check(name, self._subject)

    @cached_property
    def _subject(self) -> Subject:
        return subject_of(self.run, self.standings, self.claimed)[0]

    @cached_property
    def standings(self) -> list[Standing]:
        return [*(action.standing for action in self.actions.values()), *self.others]

    @property
    def needs_a_person(self) -> bool:
        queued = (is_doubt(action) or action.request for action in self.actions.values())
        return self.stuck or any(queued)


def is_doubt(action: Action) -> bool:
    """Whether it belongs in the outcome-unknown queue."""
    return action.leads and (action.outcome == Outcome.UNKNOWN or bool(action.flags))


def is_stuck(run: Run, verdict: Verdict) -> bool:
    """Whether it belongs in the stuck queue. A run that only waits for an approver is that queue's business."""
    if verdict.state == State.AWAITING_APPROVAL:
        return not run.alive and any(check.name != "approvals" for check in verdict.blockers)
    return verdict.state in _STUCK


def assess_runs(
    runs: Mapping[str, Run],
    records: Mapping[str, list[Record]],
    other_steps: Mapping[str, list[str]] | None = None,
    other_actions: Mapping[str, list[Standing]] | None = None,
) -> dict[str, Assessment]:
    """Given only some of a run's records, it needs what the rest amount to: `other_steps` and `other_actions`."""
    claimed = {}
    for name, run in runs.items():
        saved = run.checkpoint.get("completed_steps", []) if run.checkpoint else []
        steps = (*saved, *reported_steps(run, records.get(name, [])), *(other_steps or {}).get(name, []))
        claimed[name] = list(dict.fromkeys(steps))
    assessments = {n: Assessment(run, {}, claimed[n], (other_actions or {}).get(n, ())) for n, run in runs.items()}
    actions = derive_actions(runs, records, {name: set(steps) for name, steps in claimed.items()})
    for action in sorted(actions, key=_planning_order):
        assessments[action.run.name].actions[action.key] = action
    return assessments


def _planning_order(action: Action) -> tuple[bool, int, int, str]:
    return action.planned.run == action.run.name, action.planned.epoch, action.planned.seq, action.key


def assess_workflow(
    workflow: str, records: Iterable[Record], policy: WorkflowPolicy, now: datetime, outages: Sequence[Outage] = ()
) -> dict[str, Assessment]:
    """The runs of one workflow by name. Records may come in any order, and more than once."""
    distinct: dict[str, dict[str, Record]] = defaultdict(dict)
    for record in records:
        distinct[record.run].setdefault(record.digest, record)
    by_run = {name: list(each.values()) for name, each in distinct.items()}
    facts = (fold(workflow, name, each, now) for name, each in by_run.items())
    return assess_runs(link_runs(facts, policy, now, outages), by_run)


def assess(records: Iterable[Record], policy: Policy, now: datetime) -> list[Assessment]:
    by_workflow: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        by_workflow[record.workflow].append(record)
    return [
        assessment
        for workflow, each in sorted(by_workflow.items())
        for assessment in assess_workflow(workflow, each, policy.workflow(workflow), now).values()
    ]
