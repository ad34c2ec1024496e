"""Writing a bundle, or a page of the feed, a line at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from hashlib import sha256

import msgspec

from recovery.audit.entries import portable, portable_text
from recovery.audit.heads import SignedHead
from recovery.audit.keys import PrivateKey
from recovery.audit.lines import (
    BUNDLE_FORMAT,
    FEED_FORMAT,
    MAX_LINE_BYTES,
    Closing,
    Document,
    Line,
    Page,
    encode_line,
    sign,
)
from recovery.domain.errors import Refused
from recovery.domain.values import JsonObject

Documents = Iterable[tuple[str, JsonObject | str]]


def bundle(
    head: SignedHead,
    key: PrivateKey,
    *,
    earlier: Mapping[int, Sequence[bytes]],
    entries: Iterable[Line],
    documents: Documents,
    statements: JsonObject,
) -> Iterator[bytes]:
    """`earlier` has the consistency proofs from some earlier sizes. `statements` is read last."""
    digest, entry_count, document_count = sha256(), 0, 0

    def written(line: Line) -> bytes:
        digest.update(encoded := encode_line(line))
        return encoded

    yield written(Line(format=BUNDLE_FORMAT, head=head.note))
    for name, content in documents:
        document_count += 1
        encoded = written(sign(Line(), "document", _document(name, content), head, key))
        if len(encoded) > MAX_LINE_BYTES:
            raise Refused("too_large", f"The document {name} is over the limit of {MAX_LINE_BYTES >> 20} MiB.")
        yield encoded
    for line in entries:
        entry_count = line.n or entry_count
        yield written(line)
    for size, proof in sorted(earlier.items()):
        yield written(Line(since=size, proof=list(proof)))
    closing = Closing(entry_count, document_count, digest.hexdigest(), portable(statements))
    yield encode_line(sign(Line(), "closing", closing, head, key))


def feed_page(head: SignedHead, key: PrivateKey, page: Page, entries: Iterable[Line]) -> Iterator[bytes]:
    """Every line is an entry, so that a collector needs no special case. The first also carries the head."""
    for line in entries:
        if line.n == 1:
            line.format, line.head = FEED_FORMAT, head.note
            line = sign(line, "page", page, head, key)
        yield encode_line(line)


def _document(name: str, content: JsonObject | str) -> Document:
    try:
        encoded = msgspec.json.encode(content)
    except UnicodeEncodeError:
        encoded = msgspec.json.encode(portable(content))
    return Document(portable_text(name), msgspec.Raw(encoded))
