"""Checking a bundle or a feed, in one pass and in bounded memory. Nothing in the file is trusted."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import BinaryIO, TypeVar

import msgspec

from recovery.audit import tree
from recovery.audit.commitments import salted
from recovery.audit.errors import Broken
from recovery.audit.heads import SignedHead
from recovery.audit.keys import PublicKey, from_base64
from recovery.audit.lines import (
    BUNDLE_FORMAT,
    FEED_FORMAT,
    Closing,
    Document,
    Line,
    Page,
    encode_line,
    fed,
    signed_text,
    whole_proof,
)
from recovery.audit.reading import Lines
from recovery.domain.values import JsonObject

T = TypeVar("T")


class _Commitment(msgspec.Struct):
    count: int
    sha256: str


class _Entry(msgspec.Struct):
    """The little of an entry that the checks need."""

    run: str | None = None
    records: _Commitment | None = None


_decode_entry = msgspec.json.Decoder(_Entry).decode


@dataclass
class Proved:
    head: SignedHead
    key: PublicKey
    is_feed: bool
    entries: int = 0
    first: int = 0
    last: int = -1
    documents: int = 0
    records: int = 0  # Shown, and as committed to.
    bare_records: int = 0  # Of those, the ones whose result has been dropped since.
    closed_records: int = 0  # Committed to, but not shown.
    statements: JsonObject = field(default_factory=dict)
    unlinked: int = 0  # Entries of a feed's earlier pages, whose heads nothing ties to the last.

    @property
    def has_gaps(self) -> bool:
        return self.entries != self.last - self.first + 1


def verify(
    file: BinaryIO,
    keys: Sequence[PublicKey],
    *,
    earlier: SignedHead | None = None,
    on_document: Callable[[Document], None] | None = None,
) -> Proved:
    """Raises `Broken`, naming the first thing that is wrong."""
    if earlier:
        earlier.signer(keys, "the earlier head")
    return _Verifier(Lines(file), keys, earlier, on_document).run()


class _Verifier:
    def __init__(
        self,
        lines: Lines,
        keys: Sequence[PublicKey],
        earlier: SignedHead | None,
        on_document: Callable[[Document], None] | None,
    ) -> None:
        self.lines, self.keys, self.earlier, self.on_document = lines, keys, earlier, on_document
        self.place = 0  # Of the last entry, in its bundle or page.
        self.proof: list[bytes] = []
        self.kept = earlier  # While `earlier` is forgotten once the head in hand is shown to extend it.

    def run(self) -> Proved:
        first = self.lines.first()
        head = SignedHead.parse(first.head)
        self.proved = Proved(head, head.signer(self.keys), is_feed=first.format == FEED_FORMAT)
        self._compare_with_earlier()
        if first.format == BUNDLE_FORMAT:
            self._bundle()
        else:
            self._feed(first)
        if self.earlier:
            self._refuse_a_shorter_log(self.earlier)
            raise Broken(
                f"the file holds no proof from the earlier head, of {self.earlier.size} entries; "
                "ask for a new export with `--since-head` and that head"
            )
        return self.proved

    def _bundle(self) -> None:
        for line in self.lines:
            if line.entry:
                self._entry(line)
            elif line.document:
                self._document(line)
            elif line.since is not None:
                if self.earlier and line.since == self.earlier.size:
                    head, old = self.proved.head, self.earlier
                    self._settle_earlier(tree.extends(head.root, head.size, old.root, old.size, line.proof))
            elif line.closing:
                return self._closing(line)
            else:
                raise self.lines.broken("it was added: it is neither an entry, a document nor a proof")
        raise Broken(f"the file was cut short: it ends at line {self.lines.number}, without its signed closing line")

    def _feed(self, line: Line | None) -> None:
        proved, root_so_far = self.proved, b""
        while line:
            if line.format != FEED_FORMAT:
                raise self.lines.broken("an entry was added: the signed page has ended, and no new one begins")
            head = SignedHead.parse(line.head)
            is_new, proved.head, proved.key = head.text != proved.head.text, head, head.signer(self.keys)
            page, self.place, self.proof = self._signed(line, "page", Page, "the page's count"), 0, []
            follows = page.first == proved.last + 1
            if is_new:
                self._take_new_head(follows=follows)
            for each in self._page(line, page):
                self._entry(each)
                if (each.n == 1 and each.index != page.first) or (each.n == page.entries and each.index != page.last):
                    raise self.lines.broken(f"entry {each.index} is not the one that was signed for this place")
                if self.lines.text != encode_line(fed(each)):
                    raise self.lines.broken(f"something that nobody signed was added beside entry {each.index}")
                linked = each.n == 1 and is_new and follows
                if linked and tree.root_before(page.first, head.size, self.proof) != root_so_far:
                    raise self.lines.broken("the log was rewritten or has forked: this page does not follow the last")
            before = tree.parts_before(proved.last, head.size, self.proof)
            root_so_far = tree.joined([*before, tree.leaf_hash(bytes(each.entry))])
            line = next(self.lines, None)

    def _take_new_head(self, *, follows: bool) -> None:
        """A page that follows on shows that its log begins as the last page's did. Nothing else carries over."""
        if not follows:
            self.proved.unlinked = self.proved.entries
        if self.kept and not (follows and self.kept.size <= self.proved.last + 1):
            self.earlier = self.kept
            self._compare_with_earlier()

    def _page(self, first: Line, page: Page) -> Iterator[Line]:
        yield first
        for read in range(1, page.entries):
            if not (line := next(self.lines, None)) or line.format:
                raise Broken(f"a page was cut short: it has {read} of its {page.entries} entries")
            yield line

    def _entry(self, line: Line) -> None:
        proved, head, index = self.proved, self.proved.head, line.index
        if line.n is None or index is None or not line.entry:
            raise self.lines.broken("an entry lacks its place, its index or its text")
        if line.n > self.place + 1:
            where = f"after entry {proved.last}" if proved.entries else "at the start"
            number, moved = self.lines.number, self.lines.later_has(self.place + 1)
            what = "the entries were reordered" if moved else f"an entry was dropped {where}"
            raise Broken(f"line {number}: {what}: the file's entry number {self.place + 1} belongs here")
        if line.n <= self.place:
            raise self.lines.broken(f"entry {index} was added or repeated: its place in the file is taken")
        self.proof, body = whole_proof(line, self.proof), bytes(line.entry)
        if {*map(len, self.proof)} - {tree.HASH_BYTES} or not tree.includes(
            head.root, head.size, index, body, self.proof
        ):
            raise self.lines.broken(f"entry {index} is not in the signed log: it, or its proof, was changed or added")
        if index <= proved.last:
            raise self.lines.broken(f"the entries were reordered or repeated: {index} follows {proved.last}")
        if line.fault:
            raise self.lines.broken(f"the console found its own store altered: {line.fault}")
        if self.earlier and index == self.earlier.size:
            self._settle_earlier(tree.root_before(index, head.size, self.proof) == self.earlier.root)
        proved.first = proved.first if proved.entries else index
        self.place, proved.last, proved.entries = line.n, index, proved.entries + 1
        self._records(line, self.lines.decoded(_decode_entry, body))

    def _records(self, line: Line, entry: _Entry) -> None:
        if not (entry.records and line.salt):
            self.proved.closed_records += entry.records.count if entry.records else 0
            return
        pairs, start = sha256(), self.lines.number + 1
        what = f"a journal record of run {entry.run}, to which entry {line.index} commits,"
        for _ in range(entry.records.count):
            if not (shown := next(self.lines, None)) or not shown.record:
                raise self.lines.broken(f"{what} was dropped" if shown else "the file was cut short")
            own = salted(line.salt, bytes(shown.record))
            pairs.update(shown.whole + own if shown.whole else own + (shown.bare or own))
            self.proved.bare_records += bool(shown.whole)
        if pairs.hexdigest() != entry.records.sha256:
            raise Broken(f"lines {start} to {self.lines.number}: {what} was changed")
        self.proved.records += entry.records.count

    def _document(self, line: Line) -> None:
        document = self.lines.decoded(msgspec.json.Decoder(Document).decode, bytes(line.document))
        self._signed(line, "document", Document, f"the document {document.name[:200]}")
        self.proved.documents += 1
        if self.on_document:
            self.on_document(document)

    def _closing(self, line: Line) -> None:
        closing, proved = self._signed(line, "closing", Closing, "the closing statement"), self.proved
        for what, held, signed in (
            ("an entry", proved.entries, closing.entries),
            ("a document", proved.documents, closing.documents),
        ):
            if held != signed:
                how = "dropped" if held < signed else "added"
                raise Broken(f"{what} was {how}: the file holds {held}, and was signed with {signed}")
        if self.lines.text != encode_line(Line(closing=line.closing, signature=line.signature)):
            raise self.lines.broken("the closing line was changed")
        if self.lines.digest_before() != closing.sha256:
            raise Broken("lines were moved, swapped or changed: the file is not the one that was signed")
        if next(self.lines, None):
            raise self.lines.broken("it was added after the signed closing line")
        proved.statements = closing.statements

    def _signed(self, line: Line, kind: str, shape: type[T], what: str) -> T:
        raw = getattr(line, kind)
        if not self.proved.key.signed(signed_text(kind, self.proved.head, raw), from_base64(line.signature)):
            raise self.lines.broken(f"{what} was changed or added: its signature does not match it")
        return self.lines.decoded(msgspec.json.Decoder(shape).decode, bytes(raw))

    def _compare_with_earlier(self) -> None:
        head, old = self.proved.head, self.earlier
        if old and old.size in (0, head.size):
            self._settle_earlier(tree.extends(head.root, head.size, old.root, old.size, []))

    def _refuse_a_shorter_log(self, old: SignedHead) -> None:
        if old.size > (size := self.proved.head.size):
            raise Broken(
                f"the log was truncated, or this export is the older: it has {size} entries, "
                f"and the earlier head has {old.size}"
            )

    def _settle_earlier(self, holds: bool) -> None:
        if not holds:
            raise Broken("the log was rewritten or has forked: it does not begin with the earlier head's entries")
        self.earlier = None
