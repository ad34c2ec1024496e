"""Which lineages have outlived their workflow's `retain_for`, and what keeps any of them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from recovery.domain.erasure import bare_receipts, erased
from recovery.domain.errors import BadInput
from recovery.domain.records import Record
from recovery.domain.retention import ENDED, changes_an_outcome, why_keep
from recovery.models import Leaf, LegalHold, Lookup, Proposal, Run, StoredRecord
from recovery.models.statements import chunks
from recovery.selectors.leaves import ROWS_PER_READ, leaf_rows, records_fault, records_under
from recovery.selectors.lineages import Lineages
from recovery.selectors.policy import current_policy

RUNS_PER_READ = 1000


@dataclass(frozen=True)
class Expired:
    """A lineage that is old enough."""

    workflow: str
    runs: list[Run]
    last_at: datetime
    kept: str | None  # Why it may not be erased.
    changes: list[Record] = field(default_factory=list)  # Those records that have content, without it.

    def __str__(self) -> str:
        return f"{self.workflow} / {', '.join(run.name for run in self.runs)}"


def holds() -> QuerySet[LegalHold]:
    return LegalHold.objects.select_related("run").defer("run__facts").order_by("id")


def periods(workflow: str = "") -> dict[str, timedelta]:
    rules = current_policy().rules.workflows
    found = {name: each.retain_for for name, each in sorted(rules.items()) if each.retain_for is not None}
    if workflow and workflow not in found:
        raise BadInput(f"policy sets no `retain_for` for workflow {workflow}, so its runs are kept for good")
    return {workflow: found[workflow]} if workflow else found


def expired_lineages(workflow: str = "") -> Iterator[Expired]:
    """The dry run."""
    for name, period in periods(workflow).items():
        for run in _candidates(name, timezone.now() - period):
            if found := expired(Lineages(name), run):
                yield found


def _candidates(workflow: str, cutoff: datetime) -> Iterator[str]:
    """One run of each lineage."""
    grown = Exists(StoredRecord.objects.filter(run=OuterRef("pk"), stored_at__gt=OuterRef("erased_at")))
    old = Run.objects.filter(Q(erased_at=None) | grown, workflow=workflow, state__in=ENDED, since__lte=cutoff)
    after = Q()
    while rows := list(old.filter(after).order_by("root").values_list("root", "name")[:RUNS_PER_READ]):
        yield from dict(rows).values()
        after = Q(root__gt=rows[-1][0])


def expired(lineages: Lineages, name: str) -> Expired | None:
    """None if the run's lineage has a record that is too young."""
    lineages.include([name])
    lineages.read_whole([name])
    assessments = lineages.assess()
    lineage = [each for each in assessments.values() if each.run.root == assessments[name].run.root]
    lineage.sort(key=lambda each: (len(each.run.ancestry), each.run.name))
    runs = [lineages.rows[each.run.name] for each in lineage]
    records = [record for run in runs for record in lineages.records[run.name].values()]
    last_at, period = max(record.at for record in records), lineages.rules.retain_for
    if period is None or last_at > lineages.now - period:
        return None
    if kept := _why_held(runs) or why_keep(lineage) or _why_busy(runs) or _why_suspect(runs):
        return Expired(lineages.workflow, runs, last_at, kept)
    receipts = bare_receipts([record for each in lineages.records.values() for record in each.values()])
    left = [erased(record, receipts) for record in records]
    if changes_an_outcome(lineage[0].run, records, left):
        return Expired(lineages.workflow, runs, last_at, "erasing it would change an outcome")
    return Expired(
        lineages.workflow, runs, last_at, None, [new for old, new in zip(records, left, strict=True) if new != old]
    )


def _why_held(runs: list[Run]) -> str | None:
    hold = holds().filter(Q(run=None) | Q(run__in=runs), workflow=runs[0].workflow).first()
    return f"legal hold {hold.pk}: {hold.reason}" if hold else None


def _why_busy(runs: list[Run]) -> str | None:
    if Proposal.objects.filter(run__in=runs, status=Proposal.Status.OPEN).exists():
        return "a decision waits for a second person"
    lookups = Lookup.objects.filter(action__run__in=runs, due_at__isnull=False)
    key = lookups.values_list("action__key", flat=True).first()
    return key and f"a look-up of {key} is still due"


def _why_suspect(runs: list[Run]) -> str | None:
    """An erasure is sealed afresh, which would hide an earlier change to a record."""
    indexes = {
        *Leaf.objects.filter(opening__run__in=runs).values_list("pk", flat=True),
        *Leaf.objects.filter(entry__run__in=runs).values_list("pk", flat=True),
    }
    for chunk in chunks(sorted(indexes), ROWS_PER_READ):
        for leaf in leaf_rows(Leaf.objects.filter(pk__in=chunk)):
            if fault := records_fault(leaf, records_under(leaf.opening) if leaf.opening else []):
                return fault
    return None
