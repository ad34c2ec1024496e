"""Deriving again the runs that time or policy has left behind."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import repeat

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from recovery.models import Run
from recovery.selectors.policy import current_policy
from recovery.selectors.runs import workflows_behind
from recovery.services import setbacks
from recovery.services.locks import retry_on_deadlock
from recovery.services.store import Store

RUNS_PER_TRANSACTION = 100

logger = logging.getLogger(__name__)


def catch_up(*, batches: int | None = None) -> int:
    """Derive the runs that are due or whose policy has changed, at most this many batches of each. Gives how many."""
    count = 0
    for behind in _behind():
        for _ in repeat(None) if batches is None else range(batches):
            found = setbacks.first_of(behind, RUNS_PER_TRANSACTION)
            count += sum(_derive_all_that_can_be(*each) for each in _by_workflow(found).items())
            if len(found) < RUNS_PER_TRANSACTION:
                break
    return count


def _derive_all_that_can_be(workflow: str, names: list[str]) -> int:
    if len(names) > 1:
        try:
            derive_again(workflow, names)
            return len(names)
        except setbacks.DATABASE_AWAY:
            raise
        except Exception:
            logger.warning("a batch of runs could not be derived, so each is tried alone")
    derived = 0
    for name in names:
        with setbacks.set_aside_on_failure(workflow, name):
            derive_again(workflow, [name])
            derived += 1
    return derived


def _behind() -> Iterator[QuerySet[Run]]:
    yield Run.objects.filter(due_at__lte=timezone.now()).order_by("due_at")
    policy = current_policy()
    for workflow in workflows_behind(policy):
        yield Run.objects.filter(workflow=workflow, policy_revision__lt=policy.revision(workflow))
    if policy.base_revision:
        yield Run.objects.filter(policy_revision__lt=policy.base_revision).order_by("policy_revision")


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
