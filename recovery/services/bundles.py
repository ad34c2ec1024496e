"""Signed exports: the bundle and the feed. The caller checks the role, and is outside any transaction."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from django.db.models import QuerySet

from recovery.audit.bundle import Documents, bundle, feed_page
from recovery.audit.lines import Line, Page
from recovery.domain.errors import BadInput
from recovery.domain.values import JsonObject
from recovery.models import Actor, AuditEntry, Leaf, Opening, Run
from recovery.selectors.leaves import ROWS_PER_READ
from recovery.selectors.proofs import Indexes, entry_lines, sizes_of_earlier_heads
from recovery.selectors.tree import consistency_proofs
from recovery.services import audit
from recovery.services.sealing import seal_all
from recovery.services.signing import give_out, ready_to_sign

EXPORTED = "log.exported"

Progress = Callable[[int, int], None]  # With how many entries are done, and of how many.


def export_bundle(
    *,
    actor: Actor,
    detail: JsonObject,
    entries: QuerySet[AuditEntry],
    runs: QuerySet[Run] | None = None,
    run: Run | None = None,
    documents: Documents = (),
    statements: JsonObject | None = None,
    since: int | None = None,
    with_records: bool = False,
    progress: Progress | None = None,
) -> Iterator[bytes]:
    """Records the export and seals at once. The lines are made as they are read, and `statements` is read last.

    The bundle has the commitments to the records of `runs`, and `with_records` those too, if the actor may see them.
    """
    with_records = with_records and actor.sees_arguments
    detail = {**detail, "with_arguments": actor.sees_arguments, "with_records": with_records or None}
    with audit.refusals_logged(EXPORTED, actor, detail, run=run):
        ready_to_sign()
        own = audit.record(EXPORTED, actor, detail, run=run)
        if runs is not None:
            audit.commit_to(own, runs.order_by().values_list("workflow", "name").iterator())
    signed = seal_all()
    give_out(signed.head)
    chosen = Indexes(size := signed.head.size)
    chosen.add(Leaf.objects.filter(entry=own))
    chosen.add(Leaf.objects.filter(entry__in=entries.order_by().values("pk")))
    if runs is not None:
        chosen.add(Opening.objects.filter(run__in=runs.order_by().values("pk")))
    lines = entry_lines(chosen, size, check_records=True, show_records=with_records)
    return bundle(
        signed.head,
        signed.key,
        earlier=consistency_proofs([*sizes_of_earlier_heads(), since or 0], size),
        entries=_reporting(lines, chosen.count, progress) if progress else lines,
        documents=documents,
        statements={} if statements is None else statements,
    )


def _reporting(lines: Iterable[Line], total: int, progress: Progress) -> Iterator[Line]:
    for line in lines:
        if line.n and (line.n % ROWS_PER_READ == 1 or line.n == total):
            progress(line.n, total)
        yield line


def signed_statement(statements: JsonObject) -> bytes:
    """A bundle with nothing else in it. Under "files" it may give, by name, the SHA-256 of files that go with it."""
    signed = seal_all()
    give_out(signed.head)
    earlier = consistency_proofs(sizes_of_earlier_heads(), signed.head.size)
    return b"".join(bundle(signed.head, signed.key, earlier=earlier, entries=(), documents=(), statements=statements))


@dataclass(frozen=True)
class Feed:
    lines: Iterator[bytes]
    count: int
    next_cursor: int
    more: bool


def feed(*, entries: QuerySet[AuditEntry] | None = None, cursor: int = 0, limit: int | None = None) -> Feed:
    """The entries from a leaf's index on. Indexes are given after commit, so a later entry never gets a lower one."""
    signed = seal_all()
    size = signed.head.size
    if not 0 <= cursor <= size:
        raise BadInput(f"the cursor must be from 0 to {size}, the size of the log; a restore can leave one beyond it")
    if limit is not None and limit < 1:
        raise BadInput("the limit must be at least 1")
    indexes, count, first, last = _selected(entries, cursor, size, limit)
    page = feed_page(signed.head, signed.key, Page(count, first, last), entry_lines(indexes, size))
    next_cursor = last + 1 if count == limit else size
    return Feed(page, count, next_cursor, more=next_cursor < size)


def _selected(
    entries: QuerySet[AuditEntry] | None, cursor: int, size: int, limit: int | None
) -> tuple[Iterable[int], int, int, int]:
    """The indexes, with their count, the first and the last."""
    found: Sequence[int] = range(cursor, size)[:limit]
    if entries is not None:
        leaves = Leaf.objects.filter(entry__in=entries.order_by().values("pk"))
        if limit is None:
            chosen = Indexes(size, cursor)
            chosen.add(leaves)
            return chosen, chosen.count, min(chosen, default=0), max(chosen, default=0)
        found = list(leaves.filter(pk__gte=cursor, pk__lt=size).order_by("pk").values_list("pk", flat=True)[:limit])
    return (found, len(found), found[0], found[-1]) if found else ((), 0, 0, 0)
