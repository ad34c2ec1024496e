"""A log in memory, whose hashes are worked out the slow way that RFC 9162 defines them."""

from msgspec import Raw

from recovery.audit import tree
from recovery.audit.bundle import bundle, feed_page
from recovery.audit.entries import canonical_json
from recovery.audit.heads import SignedHead
from recovery.audit.keys import PrivateKey
from recovery.audit.lines import Line, Page

KEY = PrivateKey("example.com/log", bytes(32))


def root_of(leaves):
    if len(leaves) == 1:
        return tree.leaf_hash(leaves[0])
    split = 1
    while split * 2 < len(leaves):
        split *= 2
    return tree.node_hash(root_of(leaves[:split]), root_of(leaves[split:]))


class MemoryLog:
    def __init__(self, size, key=KEY, reason="as agreed"):
        self.key, self.size = key, size
        self.leaves = [canonical_json({"entry": number, "detail": {"reason": reason}}) for number in range(size)]

    def hashes(self, spans):
        return [root_of(self.leaves[start:end]) for start, end in spans]

    def head(self, size=None):
        return SignedHead.sign(KEY.name, size or self.size, root_of(self.leaves[:size]), self.key)

    def lines(self, indexes):
        for place, (after, index) in enumerate(zip([None, *indexes], indexes, strict=False), 1):
            proof = self.hashes(tree.inclusion_spans(index, self.size, after=after))
            shared = tree.proof_length(index, self.size) - len(proof)
            yield Line(n=place, index=index, entry=Raw(self.leaves[index]), proof=proof, shared=shared)

    def bundle(self, indexes, since=(), documents=(("order-1042.json", {"refunded": "49.00 EUR"}),), **statements):
        """As a list of lines: the head, the documents, the entries, the proofs from earlier sizes, the closing."""
        earlier = {old: self.hashes(tree.consistency_spans(old, self.size)) for old in since}
        parts = {"earlier": earlier, "entries": self.lines(indexes), "documents": documents, "statements": statements}
        return list(bundle(self.head(), self.key, **parts))

    def feed(self, indexes):
        return list(feed_page(self.head(), self.key, Page(len(indexes), indexes[0], indexes[-1]), self.lines(indexes)))
