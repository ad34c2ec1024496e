"""The stored Merkle tree. Any root or proof takes one query, of a few rows for each level."""

from collections.abc import Iterable, Mapping, Sequence

from recovery.audit import tree
from recovery.audit.errors import Broken
from recovery.audit.heads import SignedHead
from recovery.audit.tree import Frontier, Span
from recovery.models import Leaf
from recovery.models.statements import chunks


def hashes_of(spans: Iterable[Span], at_hand: Mapping[int, bytes] | None = None) -> dict[Span, bytes]:
    """`at_hand` has the `nodes` of leaves that have been read already."""
    parts = {span: tree.complete_parts(span) for span in spans}
    nodes = dict(at_hand or {})
    wanted = {end - 1 for each in parts.values() for _, end in each} - nodes.keys()
    for chunk in chunks(wanted):
        nodes |= {index: bytes(held) for index, held in Leaf.objects.filter(pk__in=chunk).values_list("pk", "nodes")}
    if missing := wanted - nodes.keys():
        raise Broken(f"entry {min(missing)} was dropped from the tree")
    return {span: tree.joined([tree.part_in(nodes[p[1] - 1], p) for p in each]) for span, each in parts.items()}


def frontier_at(size: int) -> Frontier:
    return Frontier(size, hashes_of(tree.complete_parts((0, size))).values())


def consistency_proofs(sizes: Sequence[int], size: int) -> dict[int, list[bytes]]:
    spans = {old: tree.consistency_spans(old, size) for old in sizes if 0 < old < size}
    hashes = hashes_of(span for each in spans.values() for span in each)
    return {old: [hashes[span] for span in each] for old, each in spans.items()}


def begins_with(head: SignedHead, size: int) -> bool:
    """Whether the stored tree, at this size, extends the head."""
    proof = consistency_proofs([head.size], size).get(head.size, [])
    return tree.extends(frontier_at(size).root, size, head.root, head.size, proof)
