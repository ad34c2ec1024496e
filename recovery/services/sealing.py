"""Sealing: numbering the committed entries into the tree. Any number of sealers may run, and any may be killed."""

import logging
import secrets
import time
from dataclasses import dataclass, field
from functools import lru_cache

from django.db import transaction
from django.db.models import Exists, F, Max, Q, QuerySet
from django.utils import timezone

from recovery.audit.commitments import SALT_BYTES, commitment
from recovery.audit.entries import ENTRY_FORMAT, RECORDS_SEALED, RUN_ERASED, canonical_json
from recovery.audit.tree import Frontier
from recovery.domain.errors import Refused
from recovery.domain.times import format_time
from recovery.domain.values import JsonObject
from recovery.models import Leaf, Log, Opening, StoredRecord, Unsealed
from recovery.selectors.imports import stored_among
from recovery.selectors.leaves import EntryRow, entry_rows, pair_of, records_after
from recovery.selectors.tree import frontier_at
from recovery.services.signing import Signed, ready_to_sign, send_head, sign_head

LEAVES_PER_BATCH = 1000
RECORDS_PER_BATCH = 50_000
SECONDS_PER_SWEEP = 1
COMPLAIN_EVERY_SECONDS = 600

logger = logging.getLogger(__name__)


def seal() -> None:
    """The sweep's chore. With nothing to do it is one query."""
    waiting = Q(Exists(Unsealed.objects.all())) | Q(signed__lt=F("size")) | Q(send_at__lte=timezone.now())
    log = Log.objects.annotate(busy=waiting).values_list("busy").first()
    if not (log[0] if log else Unsealed.objects.exists()):
        return
    until = time.monotonic() + SECONDS_PER_SWEEP
    try:
        while _seal_batch(Unsealed.objects.all()) and time.monotonic() < until:
            pass
        sign_head()
        send_head()
    except Refused as refusal:
        _complain(refusal.reason, int(time.monotonic() // COMPLAIN_EVERY_SECONDS))


@lru_cache(maxsize=1)
def _complain(reason: str, period: int) -> None:
    logger.error("the audit log is not being sealed: %s", reason)


def seal_all() -> Signed:
    """Gives a head that covers every entry committed before the call. Call it outside any transaction."""
    waiting = Unsealed.objects.filter(id__lte=Unsealed.objects.aggregate(last=Max("id"))["last"] or 0)
    while waiting.exists():
        _seal_batch(waiting)
    return sign_head()


def _seal_batch(waiting: QuerySet[Unsealed]) -> bool:
    """False if there was nothing, or another sealer was quicker.

    The hashing is done with no lock, which on SQLite would stop every writer. If the log has not grown meanwhile,
    all that was read still stands.
    """
    log, _ = ready_to_sign()
    batch = _Batch(frontier_at(log.size))
    batch.fill(list(waiting.order_by("id")[:LEAVES_PER_BATCH]))
    if not batch.taken:
        return False
    with transaction.atomic(durable=True):
        if not Log.objects.select_for_update().filter(size=log.size):
            return False
        Leaf.objects.bulk_create(batch.leaves)
        Opening.objects.filter(run__in=batch.erased).delete()
        Opening.objects.bulk_create(batch.openings)
        Unsealed.objects.filter(pk__in=batch.taken).delete()
        Log.objects.update(size=batch.frontier.size)
    return True


@dataclass
class _Batch:
    frontier: Frontier
    taken: list[int] = field(default_factory=list)
    leaves: list[Leaf] = field(default_factory=list)
    openings: list[Opening] = field(default_factory=list)
    erased: set[int] = field(default_factory=set)
    sealed_to: dict[int, int] = field(default_factory=dict)  # By run, the last record that has been committed to.
    up_to_date: set[int] = field(default_factory=set)
    records: int = 0

    def fill(self, waiting: list[Unsealed]) -> None:
        entries = entry_rows(each.entry_id for each in waiting)
        found = stored_among(sorted({(each.workflow, each.run) for each in waiting if each.run}))
        named = {(w, name): pk for runs in found for w, name, pk in runs.values_list("workflow", "name", "pk")}
        runs = {*named.values(), *(entry.run_id for entry in entries.values() if entry.run_id)}
        self.sealed_to = dict(Opening.objects.filter(run__in=runs).values_list("run").annotate(Max("last")))
        newest = StoredRecord.objects.filter(run__in=self.sealed_to).values_list("run").annotate(Max("id"))
        self.up_to_date = {run for run, last in newest if last <= self.sealed_to[run]}
        for each in waiting:
            if self.records >= RECORDS_PER_BATCH:
                break
            self.taken.append(each.pk)
            entry = entries.get(each.entry_id)
            if entry and each.run:
                self._add_records(entry, each, named.get((each.workflow, each.run)))
            elif entry:
                self._add_entry(entry)

    def _add_entry(self, entry: EntryRow) -> None:
        if entry.kind == RUN_ERASED and entry.run_id and not entry.refused:
            # Without their salts, the earlier commitments say nothing about what was erased.
            self.erased.add(entry.run_id)
            self.openings = [each for each in self.openings if each.run_id != entry.run_id]
            self.sealed_to.pop(entry.run_id, None)
            self.up_to_date.discard(entry.run_id)
        salt = secrets.token_bytes(SALT_BYTES) if entry.digests else b""
        self._add(entry, entry.sealed_form(salt) | self._commit(entry.run_id), own=True, salt=salt)

    def _add_records(self, entry: EntryRow, waiting: Unsealed, run: int | None) -> None:
        if committed := self._commit(run):
            said = {"v": ENTRY_FORMAT, "kind": RECORDS_SEALED, "entry": entry.id, "at": format_time(entry.at)}
            self._add(entry, said | {"workflow": waiting.workflow, "run": waiting.run} | committed, own=False)

    def _add(self, entry: EntryRow, said: JsonObject, *, own: bool, salt: bytes = b"") -> None:
        index, body = self.frontier.size, canonical_json(said)
        nodes = self.frontier.add(body)
        self.leaves.append(Leaf(index=index, entry_id=entry.id, own=own, body=body, nodes=nodes, salt=salt))

    def _commit(self, run: int | None) -> JsonObject:
        """For the next leaf: a commitment to those of the run's records that have none yet."""
        if run is None or run in self.up_to_date:
            return {}
        self.up_to_date.add(run)
        salt = secrets.token_bytes(SALT_BYTES)
        rows = records_after(run, self.sealed_to.get(run, 0))
        # Sorted here, because a database that is asked to may walk the whole table by id.
        if not (hashed := sorted((id, pair_of(salt, type, data)) for id, type, data in rows)):
            return {}
        self.records += len(hashed)
        pairs = b"".join(pair for _, pair in hashed)
        place = {"leaf_id": self.frontier.size, "run_id": run, "first": hashed[0][0], "last": hashed[-1][0]}
        self.openings.append(Opening(**place, salt=salt, pairs=pairs))
        return {"records": {"count": len(hashed), "sha256": commitment(pairs)}}
