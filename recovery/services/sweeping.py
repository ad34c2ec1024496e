"""Deriving again the runs that time or policy has left behind, and rebuilding them all."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import repeat

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from recovery.models import Run
from recovery.selectors.policy import current_policy
from recovery.selectors.runs import pages_of_runs, workflows_behind
from recovery.services.locks import retry_on_deadlock
from recovery.services.store import Store

RUNS_PER_TRANSACTION = 100


def catch_up(*, batches: int | None = None) -> int:
    """Derive the runs that are due or whose policy has changed, at most this many batches of each. Gives how many."""
    count = 0
    for behind in _behind():
        for _ in repeat(None) if batches is None else range(batches):
            found = list(behind.values_list("workflow", "name")[:RUNS_PER_TRANSACTION])
            count += len(found)
            for workflow, names in _by_workflow(found).items():
                derive_again(workflow, names)
            if len(found) < RUNS_PER_TRANSACTION:
                break
    return count


def _behind() -> Iterator[QuerySet[Run]]:
    yield Run.objects.filter(due_at__lte=timezone.now()).order_by("due_at")
    policy = current_policy()
    for workflow in workflows_behind(policy):
        yield Run.objects.filter(workflow=workflow, policy_revision__lt=policy.revision(workflow))
    if policy.base_revision:
        yield Run.objects.filter(policy_revision__lt=policy.base_revision)


def _by_workflow(runs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    grouped = defaultdict(list)
    for workflow, name in runs:
        grouped[workflow].append(name)
    return grouped


@retry_on_deadlock
@transaction.atomic
def derive_again(workflow: str, names: list[str]) -> list[str]:
    """From all their records. Gives what was wrong in those that should have been up to date."""
    store = Store(workflow)
    store.include(names)
    store.read_whole(names)
    store.save()
    return store.differences


def rebuild() -> Iterator[tuple[int, list[str]]]:
    """Recompute every derived table, a batch at a time. Yields each batch's count of runs, and its differences."""
    for workflow, names in pages_of_runs(RUNS_PER_TRANSACTION):
        yield len(names), derive_again(workflow, names)
