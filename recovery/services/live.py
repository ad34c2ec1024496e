"""Records from running workers and monitors. Only the console opens a live epoch, and one process holds it."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import msgspec
from django.db import transaction
from django.utils import timezone
from msgspec.structs import replace

from recovery.domain.errors import Refused
from recovery.domain.holds import Hold, hold_of, is_refresh
from recovery.domain.journal_format import parse_record
from recovery.domain.permits import Reply
from recovery.domain.records import Origin, Own, Record
from recovery.domain.runs import Run, State
from recovery.domain.times import format_time
from recovery.domain.trial_policy import is_trial
from recovery.domain.values import JsonObject
from recovery.models import Actor, Holder
from recovery.models import Run as RunRow
from recovery.models.statements import fetch
from recovery.readers.redaction import mask_record
from recovery.services import audit
from recovery.services.locks import retry_on_deadlock
from recovery.services.store import Store

CONSOLE = "the console"


@dataclass(frozen=True)
class Sender:
    name: str
    kind: Literal["worker", "monitor"]
    workflows: frozenset[str] | None  # None stands for all but those of drills' trials.
    process: str = ""

    @property
    def actor(self) -> Actor:
        return Actor(f"{self.kind} {self.name}", frozenset())

    @property
    def process_hash(self) -> str:
        return hashlib.sha256(self.process.encode(errors="replace")).hexdigest()

    def covers(self, workflow: str) -> bool:
        return not is_trial(workflow) if self.workflows is None else workflow in self.workflows

    def require_worker(self, *, with_process: bool = True) -> None:
        if self.kind != "worker":
            raise Refused("forbidden", "A monitor may send observations only.")
        if with_process and not self.process:
            raise Refused("not_holder", "This needs the Recovery-Process header of the process that holds the run.")


class Appended(msgspec.Struct, frozen=True):
    stored: int
    runs: list[Hold]


@contextmanager
def live_request(kind: str, sender: Sender, workflow: str, run: str) -> Iterator[None]:
    """One transaction. A refusal stores nothing but its audit row."""
    try:
        with transaction.atomic():
            yield
    except Refused as refusal:
        row = RunRow.objects.filter(workflow=workflow, name=run).first() if sender.covers(workflow) else None
        audit.record(kind, sender.actor, {"code": refusal.code, "refusal": refusal.reason}, run=row, refused=True)
        raise


@retry_on_deadlock
def append_live(*, sender: Sender, records: Sequence[Record]) -> Appended:
    if not records:
        return Appended(0, [])
    by_workflow, stored, holds = defaultdict(list), 0, []
    for record in records:
        by_workflow[record.workflow].append(record)
    with live_request("records.sent", sender, records[0].workflow, records[0].run):
        for workflow, batch in sorted(by_workflow.items()):
            store = Store(workflow)
            admitted = admit(store, sender, batch)
            stored += take_reports(store, store.unseen(admitted))
            runs = {name: each.run for name, each in store.save().items()} if store.fresh else store.linked()
            epochs = {record.run: record.epoch for record in sorted(admitted, key=lambda record: record.epoch)}
            holds += [hold_of(runs[name], epoch or runs[name].facts.highest_epoch) for name, epoch in epochs.items()]
    return Appended(stored, holds)


def heartbeat(*, sender: Sender, workflow: str, run: str, epoch: int) -> Hold:
    return append_live(sender=sender, records=[heartbeat_record(workflow, run, epoch)]).runs[0]


def heartbeat_record(workflow: str, run: str, epoch: int) -> Record:
    at = format_time(timezone.now())
    return parse_record({"workflow": workflow, "run": run, "type": "heartbeat", "epoch": epoch, "at": at})


def admit(store: Store, sender: Sender, records: Sequence[Record]) -> list[Record]:
    """Lock the runs, check that the sender may write these records, and give them masked and timed by the console."""
    if not sender.covers(store.workflow):
        raise Refused("forbidden", f"This token is not for workflow {store.workflow}.")
    if any(record.seq for record in records):
        sender.require_worker(with_process=False)
    masked = [mask_record(record, store.rules) for record in records]
    store.open(masked)
    runs = store.linked()
    held = fetch(Holder, "run_id {}", [store.rows[name].pk for name in {record.run for record in masked}])
    holders = {(each.run_id, each.epoch): each for each in held}
    for record in sorted(masked, key=lambda record: (not record.seq, record.position)):
        if record.seq or (record.epoch and sender.kind == "worker"):
            place = store.rows[record.run].pk, record.epoch
            if bound := _check_holder(store, sender, runs[record.run], record, holders.get(place)):
                holders[place] = bound
    origin = Origin.HOLDER if sender.process and sender.kind == "worker" else Origin.LIVE
    return [replace(record, at=store.now, origin=origin) for record in masked]


def _check_holder(store: Store, sender: Sender, run: Run, record: Record, holder: Holder | None) -> Holder | None:
    """Gives the holder, if this record makes the sender one."""
    if holder and holder.process != sender.process_hash:
        if record.type == "run.started":
            raise _run_exists(run)
        raise Refused("not_holder", f"Epoch {record.epoch} of run {run.name} is held by {holder.name}.")
    if holder and record.type == "run.resumed":
        raise Refused("not_holder", "Only the console opens an epoch. Claim a grant.")
    if holder and record.type == "run.completed" and is_refresh(run, record.epoch):
        raise Refused("refresh_only", "A refresh cannot complete the run.")
    if holder or not sender.process:
        return None
    if (record.type, record.epoch, record.seq) != ("run.started", 1, 1):
        raise Refused("not_holder", f"This process does not hold epoch {record.epoch} of run {run.name}.")
    finished_files = all(seen.snapshot.status == "completed" for seen in run.facts.snapshots[-1:])
    if run.facts.has_journal or run.grants or run.fenced_at(1) or run.successors or not finished_files:
        raise _run_exists(run)
    return store.rows[run.name].holders.create(epoch=1, process=sender.process_hash, name=sender.name)


def _run_exists(run: Run) -> Refused:
    over = run.ending and run.ending.state != State.UNRECOVERABLE
    then = f"It is {run.ending.state}." if over and run.ending else "To go on with it, claim a grant from the console."
    return Refused("run_exists", f"Run {run.name} was started by another process. {then}")


def take_reports(store: Store, fresh: Sequence[Record]) -> int:
    """Take records that ask for nothing, with what the console has to add to them."""
    runs, added = store.linked(), []
    given_up = {(r.run, r.epoch, r.get("dispatch")) for r in fresh if r.type == "action.not_sent"}
    for record in fresh:
        if record.type == "action.dispatched" and (record.run, record.epoch, record.seq) in given_up:
            added.append(permit_record(store, record, {"answer": Reply.REFUSED, "code": "given_up"}))
        run = runs[record.run]
        ends_refresh = record.type in ("checkpoint", "run.stopped") and is_refresh(run, record.epoch)
        if ends_refresh and not run.fenced_at(record.epoch):
            fence = {"by": CONSOLE, "epoch": record.epoch, "reason": "its refresh was done", "automatic": True}
            added.append(store.own(record.run, Own.FENCED, fence))
    store.take([*fresh, *added])
    return len(fresh)


def permit_record(store: Store, dispatch: Record, answer: JsonObject) -> Record:
    return store.own(dispatch.run, Own.PERMIT, {"action": dispatch.action, "dispatch": dispatch.digest, **answer})
