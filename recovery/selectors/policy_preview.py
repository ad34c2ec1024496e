"""What a change of policy would do to the unfinished runs. It asks the real rules, and stores nothing."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import datetime

from django.db.models import Count, QuerySet
from django.utils import timezone

from recovery.destinations import check_policy
from recovery.domain.assessment import Assessment
from recovery.domain.claims import resumes_itself
from recovery.domain.policy import Policy
from recovery.domain.resume_test import Check
from recovery.domain.runs import State
from recovery.models import Run, StoredRecord
from recovery.readers.policy import parse_policy_text
from recovery.selectors.lineages import Lineages
from recovery.selectors.policy import CurrentPolicy, changed_workflows, current_policy

MOST_RUNS = 500
MOST_RECORDS = 20_000


@dataclass(frozen=True)
class Effect:
    run: Run
    gained: list[Check]
    lost: list[str]


@dataclass
class Preview:
    changes_policy: bool
    workflows: list[str]
    effects: dict[str, list[Effect]] = field(default_factory=dict)  # By what `_effect` calls it.
    unfinished: int = 0
    judged: int = 0
    too_long: int = 0  # Their records did not fit in MOST_RECORDS.

    @property
    def beyond(self) -> int:
        """Those past MOST_RUNS."""
        return self.unfinished - self.judged - self.too_long


def preview(text: str) -> Preview:
    current, now = current_policy(), timezone.now()
    proposed = _with_text(current.rules, text)
    workflows = changed_workflows(current.rules, proposed)
    # A revision that no run has, so that nothing derived under today's policy is taken as it stands.
    coming = replace(current, rules=proposed, base_revision=current.version + 1)
    runs = Run.objects.filter(workflow__in=workflows).exclude(state__in=[State.COMPLETED, State.CLOSED])
    found = Preview(proposed != current.rules, workflows, unfinished=runs.count())
    for workflow, rows in _within_bounds(runs, found).items():
        before, after = (_assess(workflow, rows, policy, now) for policy in (current, coming))
        for row in rows:
            name, effect = _effect(row, before[row.name], after[row.name])
            if name:
                found.effects.setdefault(name, []).append(effect)
    return found


def _with_text(rules: Policy, text: str) -> Policy:
    given = parse_policy_text(text, second_person=rules.default.second_person)
    merged = Policy({**rules.workflows, **given.workflows}, {**rules.destinations, **given.destinations}, rules.default)
    check_policy(merged)
    return merged


def _within_bounds(runs: QuerySet[Run], found: Preview) -> dict[str, list[Run]]:
    """Stuck runs first, and the oldest first. A run is read with its whole lineage, so that is what counts."""
    rows = list(runs.defer("facts").order_by("-stuck", "since", "id")[:MOST_RUNS])
    relatives = Run.objects.filter(workflow__in={row.workflow for row in rows}, root__in={row.root for row in rows})
    counted = StoredRecord.objects.filter(run__in=relatives).values_list("run__workflow", "run__root")
    sizes = {(workflow, root): size for workflow, root, size in counted.annotate(Count("id"))}
    chosen, room = defaultdict(list), MOST_RECORDS
    for row in rows:
        if sizes.get((row.workflow, row.root), 0) > room:
            found.too_long += 1
            continue
        room -= sizes.pop((row.workflow, row.root), 0)
        chosen[row.workflow].append(row)
        found.judged += 1
    return chosen


def _assess(workflow: str, rows: list[Run], policy: CurrentPolicy, now: datetime) -> dict[str, Assessment]:
    lineages, names = Lineages(workflow, now=now, policy=policy), [row.name for row in rows]
    lineages.include(names)
    lineages.read_whole(names)
    return lineages.assess()


def _effect(row: Run, before: Assessment, after: Assessment) -> tuple[str, Effect]:
    old, new = ({check.name: check for check in each.verdict.blockers} for each in (before, after))
    gained = [check for name, check in new.items() if name not in old]
    effect = Effect(row, gained, [name for name in old if name not in new])
    if resumes_itself(after) and not resumes_itself(before):
        return "resumed", effect
    if before.verdict.ready != after.verdict.ready:
        return ("freed" if after.verdict.ready else "blocked"), effect
    return ("shifted" if old.keys() != new.keys() else ""), effect
