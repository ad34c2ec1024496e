"""Sealed entries with their proofs, as the lines of an export. Memory does not grow with their number."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import pairwise

from django.db.models import Max, QuerySet
from django.db.models.functions import TruncDate
from django.utils import timezone
from msgspec import Raw

from recovery.audit import tree
from recovery.audit.commitments import pair_at, salted
from recovery.audit.lines import Line
from recovery.models import Head, Leaf, Opening
from recovery.models.statements import chunks
from recovery.selectors.leaves import (
    ROWS_PER_READ,
    LeafRow,
    entry_fault,
    erased_since,
    leaf_rows,
    records_fault,
    records_under,
)
from recovery.selectors.tree import hashes_of

RECENT_HEADS = 20
HEADS_GIVEN_OUT = 100
DAILY_HEADS_FOR = timedelta(days=400)


class Indexes:
    """A set of leaves, a bit for each. Reading them page by page from a filtered query would run it for each page."""

    def __init__(self, size: int, start: int = 0) -> None:
        self.start, self.size, self.count = start, size, 0
        self._bits = bytearray(max(size - start, 0) // 8 + 1)

    def add(self, leaves: QuerySet[Leaf] | QuerySet[Opening]) -> None:
        for index in leaves.filter(pk__gte=self.start, pk__lt=self.size).values_list("pk", flat=True).iterator():
            byte, bit = divmod(index - self.start, 8)
            self.count += not self._bits[byte] >> bit & 1
            self._bits[byte] |= 1 << bit

    def __iter__(self) -> Iterator[int]:
        for byte, bits in enumerate(self._bits):
            if bits:
                yield from (self.start + 8 * byte + bit for bit in range(8) if bits >> bit & 1)


def entry_lines(
    indexes: Iterable[int], size: int, *, check_records: bool = False, show_records: bool = False
) -> Iterator[Line]:
    """The indexes must rise. Whatever was altered in the store is said in its line, so that the export fails."""
    place, previous = 0, None
    for chunk in chunks(indexes, ROWS_PER_READ):
        is_dense = chunk[-1] - chunk[0] + 1 == len(chunk)
        wanted = Leaf.objects.filter(pk__range=(chunk[0], chunk[-1])) if is_dense else Leaf.objects.filter(pk__in=chunk)
        leaves = leaf_rows(wanted)
        numbers = [leaf.number for leaf in leaves]
        spans = [tree.inclusion_spans(index or 0, size, after=after) for after, index in pairwise([previous, *numbers])]
        hashes = hashes_of({span for each in spans for span in each}, {leaf.number: leaf.nodes for leaf in leaves})
        for leaf, own in zip(leaves, spans, strict=True):
            place, previous = place + 1, leaf.number
            line = Line(n=place, index=leaf.number, entry=Raw(leaf.body), proof=[hashes[span] for span in own])
            line.shared, line.fault = tree.proof_length(leaf.number, size) - len(own), entry_fault(leaf)
            if check_records and b'"records":{' in leaf.body:
                yield from _with_records(line, leaf, show=show_records)
            else:
                yield line


def _with_records(line: Line, leaf: LeafRow, *, show: bool) -> Iterator[Line]:
    records = records_under(leaf.opening) if leaf.opening else []
    line.fault = line.fault or records_fault(leaf, records)
    if not (show and leaf.opening) or line.fault or erased_since(leaf):
        yield line
        return
    line.salt, pairs = bytes(leaf.opening.salt), bytes(leaf.opening.pairs)
    yield line
    for position, (_, data) in enumerate(records):
        whole, bare = pair_at(pairs, position)
        if salted(line.salt, data.encode()) != whole:
            yield Line(record=Raw(data), whole=whole)
        else:
            yield Line(record=Raw(data), bare=bare if bare != whole else b"")


def sizes_of_earlier_heads() -> list[int]:
    """Those that an auditor is likely to hold."""
    newest = Head.objects.order_by("-size").values_list("size", flat=True)
    lately = Head.objects.filter(given_out=True, at__gte=timezone.now() - DAILY_HEADS_FOR)
    daily = lately.values(day=TruncDate("at")).annotate(last=Max("size")).values_list("last", flat=True)
    return sorted({*newest[:RECENT_HEADS], *newest.filter(given_out=True)[:HEADS_GIVEN_OUT], *daily})
