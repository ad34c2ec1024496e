"""The Merkle tree of RFC 9162. A proof is first a list of spans, so that a store can fetch their hashes in one go."""

from collections.abc import Iterable, Sequence
from hashlib import sha256

HASH_BYTES = 32
EMPTY_ROOT = sha256().digest()

Span = tuple[int, int]  # The leaves from the first number up to, but not including, the second.


def leaf_hash(body: bytes) -> bytes:
    return sha256(b"\x00" + body).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


def complete_parts(span: Span) -> list[Span]:
    """The complete subtrees that make up a node, largest first."""
    start, end = span
    parts = []
    while start < end:
        width = 1 << ((end - start).bit_length() - 1)
        parts.append((start, start + width))
        start += width
    return parts


def joined(parts: Sequence[bytes]) -> bytes:
    """A node's hash, from those of its `complete_parts`."""
    if not parts:
        return EMPTY_ROOT
    result = parts[-1]
    for part in parts[-2::-1]:
        result = node_hash(part, result)
    return result


class Frontier:
    """The right edge of a tree, which is all that it takes to add a leaf."""

    def __init__(self, size: int = 0, parts: Iterable[bytes] = ()) -> None:
        self.size, self._parts = size, list(parts)

    def add(self, body: bytes) -> bytes:
        """Gives the hashes of the complete subtrees that end with this leaf, from the leaf's own upwards."""
        nodes, below = [leaf_hash(body)], self.size
        while below & 1:
            nodes.append(node_hash(self._parts.pop(), nodes[-1]))
            below >>= 1
        self._parts.append(nodes[-1])
        self.size += 1
        return b"".join(nodes)

    @property
    def root(self) -> bytes:
        return joined(self._parts)


def part_in(nodes: bytes, part: Span) -> bytes:
    """A complete subtree's hash, out of what `Frontier.add` gave for its last leaf."""
    offset = ((part[1] - part[0]).bit_length() - 1) * HASH_BYTES
    return nodes[offset : offset + HASH_BYTES]


def inclusion_spans(index: int, size: int, *, after: int | None = None) -> list[Span]:
    """From the leaf upwards. With `after`, only as far as the proof differs from that other leaf's."""
    levels = (size - 1 if after is None else index ^ after).bit_length()
    siblings = ((((index >> level) ^ 1) << level, 1 << level) for level in range(levels))
    return [(start, min(start + width, size)) for start, width in siblings if start < size]


def proof_length(index: int, size: int) -> int:
    inner = (index ^ (size - 1)).bit_length()
    return inner + (index >> inner).bit_count()


def consistency_spans(old: int, size: int) -> list[Span]:
    """For 0 < old <= size."""
    spans: list[Span] = []
    start, end = 0, size
    while old < end:
        middle = start + (1 << ((end - start - 1).bit_length() - 1))
        if old <= middle:
            spans.append((middle, end))
            end = middle
        else:
            spans.append((start, middle))
            start = middle
    if start:
        spans.append((start, end))
    return spans[::-1]


def includes(root: bytes, size: int, index: int, body: bytes, proof: Sequence[bytes]) -> bool:
    if not 0 <= index < size or len(proof) != proof_length(index, size):
        return False
    inner, node = (index ^ (size - 1)).bit_length(), leaf_hash(body)
    for level, sibling in enumerate(proof):
        node = node_hash(sibling, node) if level >= inner or index >> level & 1 else node_hash(node, sibling)
    return node == root


def root_before(index: int, size: int, proof: Sequence[bytes]) -> bytes:
    """The root of the leaves before this one, which its proof also gives: they are its siblings to the left."""
    return joined(parts_before(index, size, proof))


def parts_before(index: int, size: int, proof: Sequence[bytes]) -> list[bytes]:
    spans = inclusion_spans(index, size)
    return [sibling for (start, _), sibling in zip(spans, proof, strict=True) if start < index][::-1]


def extends(root: bytes, size: int, old_root: bytes, old: int, proof: Sequence[bytes]) -> bool:
    """Whether the tree begins with the older one."""
    if not 0 < old <= size:
        return (old, old_root) == (0, EMPTY_ROOT)
    spans = consistency_spans(old, size)
    if len(spans) != len(proof):
        return False
    steps = list(zip(spans, proof, strict=True))
    before = after = steps.pop(0)[1] if spans and spans[0][1] == old else old_root
    for (start, _), sibling in steps:
        if start < old:
            before, after = node_hash(sibling, before), node_hash(sibling, after)
        else:
            after = node_hash(after, sibling)
    return (before, after) == (old_root, root)
