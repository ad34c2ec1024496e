"""What a leaf must say, given its entry's row and its run's records; and whether a sealed one still does."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

import msgspec
from django.db.models import Exists, OuterRef, Q, QuerySet

from recovery.audit.commitments import PAIR_BYTES, commitment, pair_at, salted
from recovery.audit.entries import ENTRY_FORMAT, RUN_ERASED, portable
from recovery.domain.times import format_time
from recovery.domain.values import JsonObject, canonical
from recovery.models import Action, AuditEntry, Leaf, Opening, PolicyVersion, Run, StoredRecord, Unsealed
from recovery.models.sending import Row
from recovery.models.statements import select
from recovery.readers.redaction import without_result
from recovery.selectors.policy import assemble

ROWS_PER_READ = 2000
FEW_RECORDS = 500
_COLUMNS = ("id", "at", "kind", "refused", "actor", "roles", "workflow", "run", "run__name", "policy_version", "data")


class EntryRow(NamedTuple):
    id: int
    at: datetime
    kind: str
    refused: bool
    actor: str
    roles: str
    workflow: str
    run_id: int | None
    run: str | None
    policy_version: int
    data: str

    @property
    def detail(self) -> JsonObject:
        try:
            return msgspec.json.decode(self.data, type=dict)
        except (msgspec.DecodeError, RecursionError):
            return {"unreadable": self.data}  # It must not hold up the entries behind it.

    @property
    def digests(self) -> list[str]:
        """The details that are digests of unmasked content, with which a reader could test a guess at it."""
        named = [name for name in ("records", "arguments_digest", "discard") if f'"{name}":' in self.data]
        return [name for name in named if isinstance(self.detail.get(name), list | str)]

    def sealed_form(self, salt: bytes) -> JsonObject:
        detail = portable(self.detail, depth=1)
        detail |= {name: salted(salt, canonical(detail[name])).hex() for name in self.digests}
        return {
            "v": ENTRY_FORMAT,
            "entry": self.id,
            "at": format_time(self.at),
            "kind": self.kind,
            "refused": self.refused,
            "by": self.actor,
            "roles": self.roles.split(),
            "policy_version": self.policy_version,
            "workflow": self.workflow or None,
            "run": self.run,
            "detail": detail,
        }


class LeafRow(NamedTuple):
    number: int
    own: bool
    body: bytes
    nodes: bytes
    salt: bytes
    entry: EntryRow | None
    opening: Opening | None

    @property
    def said(self) -> JsonObject:
        try:
            return msgspec.json.decode(self.body, type=dict)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return {}


def entry_rows(ids: Iterable[int]) -> dict[int, EntryRow]:
    return {row[0]: EntryRow(*row) for row in AuditEntry.objects.filter(pk__in=set(ids)).values_list(*_COLUMNS)}


def leaf_rows(leaves: QuerySet[Leaf]) -> list[LeafRow]:
    """Give at most ROWS_PER_READ."""
    rows = list(leaves.order_by("index").values_list("index", "own", "body", "nodes", "salt", "entry", "opening"))
    entries = entry_rows(row[5] for row in rows)
    openings = Opening.objects.in_bulk([row[6] for row in rows if row[6] is not None])
    return [
        LeafRow(index, own, bytes(body), bytes(nodes), bytes(salt), entries.get(entry), openings.get(opening))
        for index, own, body, nodes, salt, entry, opening in rows
    ]


def entry_fault(leaf: LeafRow) -> str:
    """How the entry's row, from which the pages and documents are made, differs from what was sealed."""
    if not leaf.entry:
        return f"the row of entry {leaf.number} was deleted"
    said, form = leaf.said, leaf.entry.sealed_form(leaf.salt) if leaf.own else {"entry": leaf.entry.id}
    if changed := [name for name, value in form.items() if said.get(name) != value]:
        return f"the row of entry {leaf.number} (id {leaf.entry.id}) was changed: {', '.join(changed)}"
    return ""


def pair_of(salt: bytes, type: str, data: str) -> bytes:
    whole = salted(salt, data.encode())
    if type != "action.completed":
        return whole * 2
    try:
        return whole + salted(salt, StoredRecord.encode(without_result(StoredRecord.decode(data))).encode())
    except msgspec.DecodeError:
        return whole * 2


def records_after(run: int, last: int) -> Iterable[Row]:
    """The id, type and data of each, in no order. Few runs have enough to be worth a cursor's round trips."""
    sql = f"SELECT id, type, data FROM recovery_storedrecord WHERE run_id = {{}} AND id > {{}} LIMIT {FEW_RECORDS}"
    if len(rows := select(sql, run, last)) < FEW_RECORDS:
        return rows
    return StoredRecord.objects.filter(run=run, id__gt=last).values_list("id", "type", "data").iterator(ROWS_PER_READ)


def records_under(opening: Opening) -> list[tuple[int, str]]:
    stored = StoredRecord.objects.filter(run=opening.run_id, id__range=(opening.first, opening.last))
    return sorted(stored.values_list("id", "data"))


def records_fault(leaf: LeafRow, records: list[tuple[int, str]]) -> str:
    """How the records behind a leaf differ from those to which it commits."""
    said, opening = leaf.said, leaf.opening
    if "records" not in said:
        return ""
    whose = f"run {said.get('workflow')} / {said.get('run')}, sealed by entry {leaf.number}"
    if not opening or commitment(bytes(opening.pairs)) != said["records"].get("sha256"):
        faults = iter([f"the hashes of the records of {whose}, were deleted or changed"])
    else:
        faults = _record_faults(opening, records, whose)
    return "" if not (fault := next(faults, "")) or erased_since(leaf) else fault


def _record_faults(opening: Opening, records: list[tuple[int, str]], whose: str) -> Iterator[str]:
    salt, pairs = bytes(opening.salt), bytes(opening.pairs)
    if len(records) != (count := len(pairs) // PAIR_BYTES):
        yield f"a record of {whose}, was {'deleted' if len(records) < count else 'added'}"
    for position, (id, data) in enumerate(records):
        whole, bare = pair_at(pairs, position)
        if (own := salted(salt, data.encode())) != whole and not (own == bare and _was_read_only(opening, data)):
            yield f"record {id} of {whose}, was changed"


def erased_since(leaf: LeafRow) -> bool:
    """A sealed erasure takes over from the run's earlier commitments. So does one that is just about to be sealed."""
    said = leaf.said
    run = Run.objects.filter(workflow=said.get("workflow"), name=said.get("run"))
    erasures = AuditEntry.objects.filter(run__in=run, kind=RUN_ERASED, refused=False)
    waiting = Exists(Unsealed.objects.filter(entry=OuterRef("pk")))
    return erasures.filter(Q(leaves__index__gt=leaf.number) | waiting).exists()


def _was_read_only(opening: Opening, data: str) -> bool:
    """The store drops a result once it learns that the tool is read-only, which can be after it was sealed."""
    record = StoredRecord.decode(data)
    plans = StoredRecord.objects.filter(run=opening.run_id, action=record.action).values_list("data", flat=True)
    tools = {StoredRecord.decode(each).get("tool") for each in plans}
    tools.update(Action.objects.filter(run=opening.run_id, key=record.action).values_list("tool", flat=True))
    for version in PolicyVersion.objects.order_by("-id").defer("text").iterator():
        rules = assemble(version).workflow(record.workflow)
        if any(rules.tool(tool).read_only for tool in tools if tool):
            return True
    return False
