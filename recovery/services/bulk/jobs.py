"""A person's part in a bulk job: fixing its set, starting it, and stopping it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import timedelta

import msgspec
from django.db import transaction
from django.utils import timezone

from recovery.domain.errors import BadInput, Refused
from recovery.models import Actor, BulkItem, BulkJob, Run
from recovery.models.statements import chunks
from recovery.readers.redaction import mask_text
from recovery.selectors.lineages import Lineages
from recovery.selectors.policy import current_policy
from recovery.selectors.runs import RunView
from recovery.services import audit
from recovery.services.bulk.operations import OPERATIONS, Orders
from recovery.services.bulk.sights import Row, Sight, Subject, sight_of
from recovery.services.deciding import require_confirmation
from recovery.services.reasons import kept_text, require_reason
from recovery.services.waking import wake

MAX_ITEMS = 500
RUNS_PER_READ = 50
PATIENCE = timedelta(seconds=20)  # Without progress for this long, its message or its worker counts as lost.

Status = BulkItem.Status


def sight_in(item: BulkItem) -> Sight:
    return msgspec.json.decode(item.sight, type=Sight)


def orders_of(job: BulkJob) -> Orders:
    return msgspec.json.decode(job.orders or "{}", type=Orders)


def preview(*, actor: Actor, operation: str, kind: str, rows: Sequence[Row], origin: str = "") -> BulkJob:
    """Fix the set, with each item's version and what is shown of it. Nothing is decided."""
    if operation not in OPERATIONS or kind not in OPERATIONS[operation].kinds:
        raise BadInput("choose what to do with the items")
    chosen = OPERATIONS[operation]
    if not actor.user_id or not chosen.is_open_to(actor):
        raise chosen.why_not(actor, "") or Refused("forbidden", "Only a person can decide in bulk.")
    if not rows:
        raise BadInput("select at least one item that is still in the list")
    if len(rows) > MAX_ITEMS:
        raise BadInput(f"that is more than the limit of {MAX_ITEMS} items at a time")
    items = {}
    for subject in _subjects(actor, rows):
        sight, run = sight_of(subject, chosen.look), subject.view.row
        if forbidden := chosen.why_not(actor, run.workflow):
            sight = Sight(name=sight.name, refusal=forbidden.reason)
        item = BulkItem(run_id=run.pk, row_id=subject.row.pk, version=subject.view.version)
        item.sight, item.status = msgspec.json.encode(sight).decode(), Status.REFUSED if sight.refusal else item.status
        items[subject.row.pk] = item
    with transaction.atomic():
        job = BulkJob.objects.create(user_id=actor.user_id, operation=operation, kind=kind, origin=mask_text(origin))
        for item in items.values():
            item.job = job
        BulkItem.objects.bulk_create([items[row.pk] for row in rows], batch_size=100)
    return job


def _subjects(actor: Actor, rows: Sequence[Row]) -> Iterator[Subject]:
    workflows: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        run = row if isinstance(row, Run) else row.run
        workflows[run.workflow][run.name].append(row)
    for workflow, runs in workflows.items():
        for names in chunks(runs, RUNS_PER_READ):
            lineages = Lineages(workflow)
            lineages.include(names)
            lineages.read_whole(names)
            assessments = lineages.assess()
            for name in names:
                view = RunView(lineages.rows[name], lineages.version(name), assessments[name], lineages)
                yield from (Subject(actor, row, view) for row in runs[name])


@transaction.atomic
def start(
    *, actor: Actor, job: BulkJob, chosen: Collection[int], orders: Orders, receipts: Mapping[int, str] | None = None
) -> None:
    """Hand the `chosen` items of the preview to Celery. Starting it again changes nothing."""
    job = _own(actor, job)
    if job.started_at:
        return
    waiting = job.items.filter(status=Status.WAITING)
    wanted = (item for item in waiting.select_related("run").defer("run__facts") if item.pk in chosen)
    items = {item: sight for item in wanted if _is_asked_for(sight := sight_in(item), orders)}
    _check(job.operation, list(items.values()), orders)
    workflows = {item.run.workflow for item in items}
    if job.operation == "happened":
        _give_receipts(list(items), receipts or {}, workflows)
    texts = {name: _masked(getattr(orders, name), name, workflows) for name in ("reason", "reference", "to")}
    choices = sorted({name for sight in items.values() for name in sight.choices} & set(orders.choices))
    confirmation = orders.confirmation if any(sight.alone for sight in items.values()) else ""
    orders = msgspec.structs.replace(orders, **texts, choices=choices, confirmation=confirmation)
    waiting.exclude(pk__in=[item.pk for item in items]).update(status=Status.LEFT_OUT)
    job.orders, job.started_at = msgspec.json.encode(orders).decode(), timezone.now()
    job.due_at = job.started_at + PATIENCE
    job.save()
    audit.record("bulk.started", actor, {"job": job.pk, "operation": job.operation, "items": len(items)})
    wake("work_on_bulk_job", job.pk)


def _own(actor: Actor, job: BulkJob) -> BulkJob:
    if job.user_id != actor.user_id:
        raise Refused("forbidden", "Only the person who previewed it can start or stop it.")
    return BulkJob.objects.select_for_update().get(pk=job.pk)


def _is_asked_for(sight: Sight, orders: Orders) -> bool:
    return not sight.choices or any(name in sight.choices for name in orders.choices)


def _check(operation: str, sights: list[Sight], orders: Orders) -> None:
    """The services would refuse each item for these. Here it can still be mended."""
    if not sights:
        needs = {"happened": "give the receipt of", "attest": "choose a check of", "acknowledge": "choose a flag of"}
        raise BadInput(f"{needs.get(operation, 'tick')} at least one item")
    if OPERATIONS[operation].reason == "required":
        require_reason(orders.reason)
    if operation == "undone" and not orders.reference.strip():
        raise BadInput("give a reference for the undoing, such as a ticket")
    if operation == "resume" and not orders.objective_applies:
        raise BadInput("confirm that every run’s objective still applies")
    if any(sight.alone for sight in sights):
        require_confirmation(orders.confirmation)


def _give_receipts(items: list[BulkItem], receipts: Mapping[int, str], workflows: set[str]) -> None:
    for item in items:
        item.receipt = _masked(receipts.get(item.pk, ""), "receipt", workflows)
    ((commonest, count),) = Counter(item.receipt.casefold() for item in items).most_common(1)
    if not all(item.receipt for item in items):
        raise BadInput("give each action its own receipt")
    if count > 1:
        shared = next(item.receipt for item in items if item.receipt.casefold() == commonest)
        raise BadInput(f"one receipt proves one effect, but `{shared}` is given for {count} actions")
    BulkItem.objects.bulk_update(items, ["receipt"], batch_size=100)


def _masked(text: str, what: str, workflows: set[str]) -> str:
    text, policy = kept_text(text, what), current_policy().rules
    for workflow in sorted(workflows) if text else ():
        text = mask_text(text, policy.workflow(workflow))
    return text


@transaction.atomic
def stop(*, actor: Actor, job: BulkJob) -> None:
    """What is done stays done."""
    job = _own(actor, job)
    if job.started_at and not job.finished_at:
        left = job.items.filter(status=Status.WAITING).update(status=Status.LEFT_OUT, note="You stopped the job first.")
        BulkJob.objects.filter(pk=job.pk).update(due_at=None, finished_at=timezone.now())
        audit.record("bulk.stopped", actor, {"job": job.pk, "operation": job.operation, "items_left": left})
