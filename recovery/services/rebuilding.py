"""Recomputing every derived table from the records."""

from collections import defaultdict
from collections.abc import Iterator

from django.db import transaction

from recovery import models
from recovery.domain.assessment import Assessment
from recovery.domain.terms import action_terms, run_terms
from recovery.models.statements import chunks
from recovery.selectors.runs import pages_of_runs
from recovery.services.locks import retry_on_deadlock
from recovery.services.setbacks import DATABASE_AWAY
from recovery.services.store import Store

RUNS_PER_TRANSACTION = 100
_DAMAGED = "?"  # Equal to nothing that the rules derive.


class Failure(str):
    """A difference that is not corrected: the run is left as it was."""


def rebuild() -> Iterator[tuple[int, list[str]]]:
    """A batch at a time. Yields each batch's count of runs, and its differences."""
    for workflow, names in pages_of_runs(RUNS_PER_TRANSACTION):
        yield len(names), _rebuild_all_that_can_be(workflow, names)


def _rebuild_all_that_can_be(workflow: str, names: list[str]) -> list[str]:
    try:
        return _rebuild(workflow, names)
    except DATABASE_AWAY:
        raise
    except Exception as error:
        if len(names) == 1:
            return [Failure(f"{workflow} / {names[0]}: could not be derived ({type(error).__name__})")]
    return [each for name in names for each in _rebuild_all_that_can_be(workflow, [name])]


@retry_on_deadlock
@transaction.atomic
def _rebuild(workflow: str, names: list[str]) -> list[str]:
    store = Store(workflow)
    store.include(names)
    store.read_whole(names)
    runs = {store.rows[name].pk: store.rows[name] for name in names}
    current = {pk for pk, row in runs.items() if not store.is_behind(row)}
    _mark_damaged_indexes(runs)
    mended = _mend_terms(runs, store.save())
    return [*store.differences, *(f"{runs[pk]}: search terms were missing" for pk in sorted(mended & current))]


def _mark_damaged_indexes(runs: dict[int, models.Run]) -> None:
    """An append trusts a column to say what these tables hold. Where it is wrong, spoiling it has them written anew."""
    actions = models.Action.objects.filter(run__in=runs)
    receipts = models.HeldReceipt.objects.filter(action__run__in=runs)
    held = defaultdict(list)
    for action, destination, receipt in receipts.values_list("action", "destination", "receipt"):
        held[action].append((destination, receipt))
    for pk, said, basis, lookup in actions.values_list("pk", "receipt_ids", "lookup_basis", "lookup"):
        destination, *ids = said.split("\n")
        if sorted(held[pk]) != sorted((destination, id) for id in ids):
            actions.filter(pk=pk).update(receipt_ids=_DAMAGED)
        if bool(basis) != bool(lookup):
            actions.filter(pk=pk).update(lookup_basis=_DAMAGED)
    errands = defaultdict(set)
    for run, destination in models.ProbeErrand.objects.filter(run__in=runs).values_list("run", "destination"):
        errands[run].add(destination)
    for row in (row for pk, row in runs.items() if errands[pk] != set(row.probe_times)):
        row.probe_times = {_DAMAGED: _DAMAGED}


def _mend_terms(runs: dict[int, models.Run], assessments: dict[str, Assessment]) -> set[int]:
    """Gives the runs that lacked some. A spare term goes unreported, since an append leaves the old ones in place."""
    wanted = {(term, pk, 0, False) for pk, row in runs.items() for term in run_terms(assessments[row.name].run)}
    for pk, run, key in models.Action.objects.filter(run__in=runs).values_list("pk", "run", "key"):
        terms = action_terms(assessments[runs[run].name].actions[key])
        wanted |= {(term, run, pk, private) for term, private in terms.items()}
    rows = models.Term.objects.filter(run__in=runs).values_list("pk", "text", "run", "action", "private")
    stored = {row[1:]: row[0] for row in rows}
    for chunk in chunks(pk for term, pk in stored.items() if term not in wanted):
        models.Term.objects.filter(pk__in=chunk).delete()
    models.Term.insert(missing := list(wanted - stored.keys()))
    return {run for _, run, _, _ in missing}
