"""Verifying the live store: every entry, the tree, every head, and the journal records behind the entries."""

from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256

from django.db.models import Count, Exists, OuterRef

from recovery.audit.errors import Broken
from recovery.audit.heads import SignedHead
from recovery.audit.keys import PublicKey
from recovery.audit.tree import Frontier
from recovery.domain.errors import Refused
from recovery.models import AuditEntry, Head, Leaf, Log, PolicyVersion, StoredRecord, Unsealed
from recovery.selectors.leaves import ROWS_PER_READ, LeafRow, entry_fault, leaf_rows, records_fault, records_under
from recovery.selectors.sealed_log import witness
from recovery.services.sealing import seal_all
from recovery.services.signing import the_log


@dataclass
class Checked:
    entries: int = 0
    heads: int = 0
    records: int = 0
    unsealed_records: int = 0  # Those that no entry commits to yet.


def check_log(*, earlier: SignedHead | None = None) -> Checked:
    """Seals first. Raises `Broken`, naming the first thing that is wrong."""
    refusal = None
    try:
        seal_all()
    except Refused as error:
        refusal = error  # The walk can often say more exactly what is wrong.
    last, log = witness().last(), the_log()
    outside = {"the last signed head": last if last and not refusal else None, "the earlier head": earlier}
    checked = _walk(log, {what: head for what, head in outside.items() if head})
    if refusal:
        raise Broken(refusal.reason)
    _check_each_is_sealed_once()
    checked.unsealed_records = max(StoredRecord.objects.count() - checked.records, 0)
    return checked


def _walk(log: Log, outside: dict[str, SignedHead]) -> Checked:
    keys, frontier, checked = [PublicKey.parse(key) for key in log.keys], Frontier(), Checked()
    for start in range(0, log.size, ROWS_PER_READ):
        end = min(start + ROWS_PER_READ, log.size)
        notes = dict(Head.objects.filter(size__gt=start, size__lte=end).values_list("size", "note"))
        for leaf in _leaves(start, end):
            if frontier.add(leaf.body) != leaf.nodes:
                raise Broken(f"entry {leaf.number} was changed, moved or added: it does not match the tree's hashes")
            records = records_under(leaf.opening) if leaf.opening else []
            if fault := entry_fault(leaf) or records_fault(leaf, records) or _policy_fault(leaf):
                raise Broken(fault)
            checked.entries, checked.records = checked.entries + 1, checked.records + len(records)
            heads = {what: head for what, head in outside.items() if head.size == frontier.size}
            if note := notes.get(frontier.size):
                what = f"the head of {frontier.size} entries"
                heads[what], checked.heads = SignedHead.parse(note, what), checked.heads + 1
            for what, head in heads.items():
                head.signer(keys, what)
                if (head.size, head.root) != (frontier.size, frontier.root):
                    raise Broken(f"the log was rewritten: its first {frontier.size} entries do not match {what}")
    for what, head in outside.items():
        if head.size > log.size:
            raise Broken(f"the log was truncated: it has {log.size} entries, and {what} has {head.size}")
    return checked


def _policy_fault(leaf: LeafRow) -> str:
    entry = leaf.entry
    if not (entry and entry.kind == "policy.applied" and (sealed := entry.detail.get("text_sha256"))):
        return ""
    text = PolicyVersion.objects.filter(pk=entry.policy_version).values_list("text", flat=True).first()
    if text is None or sha256(text.encode()).hexdigest() != sealed:
        return f"version {entry.policy_version} of policy, sealed by entry {leaf.number}, was changed"
    return ""


def _leaves(start: int, end: int) -> Iterator[LeafRow]:
    found = {leaf.number: leaf for leaf in leaf_rows(Leaf.objects.filter(pk__gte=start, pk__lt=end))}
    for index in range(start, end):
        if index not in found:
            raise Broken(f"entry {index} was dropped from the tree")
        yield found[index]


def _check_each_is_sealed_once() -> None:
    sealed = Exists(Leaf.objects.filter(entry=OuterRef("pk"), own=True))
    waiting = Exists(Unsealed.objects.filter(entry=OuterRef("pk")))
    if stray := AuditEntry.objects.filter(~sealed, ~waiting).order_by("id").first():
        raise Broken(f"the entry with id {stray.pk} ({stray.kind}) was added behind the console's back: it is unsealed")
    twice = Leaf.objects.filter(own=True).values_list("entry").annotate(count=Count("pk")).filter(count__gt=1)
    for id, _ in twice[:1]:
        raise Broken(f"the entry with id {id} was sealed twice")
