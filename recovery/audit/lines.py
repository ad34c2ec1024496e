"""The lines of a bundle and of a feed: how each is written, and the one shape into which all are read."""

from collections.abc import Sequence
from hashlib import sha256

import msgspec
from msgspec import Raw

from recovery.audit.heads import SignedHead
from recovery.audit.keys import PrivateKey, to_base64
from recovery.domain.values import JsonObject

BUNDLE_FORMAT = "recovery-console/bundle@v1"
FEED_FORMAT = "recovery-console/feed@v1"
MAX_LINE_BYTES = 64 * 1024 * 1024

_ABSENT = Raw()


class Line(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """What is hashed or signed is `Raw`: the bytes in the file count, and never a reader's idea of them."""

    format: str = ""
    head: str = ""
    since: int | None = None
    n: int | None = None  # An entry's place in a bundle or in a page of the feed, from 1.
    index: int | None = None  # Its place in the log, from 0.
    entry: Raw = _ABSENT
    proof: list[bytes] = []
    shared: int = 0  # How many more hashes the proof has: they are the last of the previous entry's proof.
    salt: bytes = b""  # If there is one, the entry's records follow.
    record: Raw = _ABSENT
    whole: bytes = b""  # The record's first hash, if its result has been dropped since.
    bare: bytes = b""  # Its second hash, if that differs from the first.
    fault: str = ""  # What the console found altered in its own store as it exported.
    document: Raw = _ABSENT
    closing: Raw = _ABSENT
    page: Raw = _ABSENT
    signature: str = ""


class Document(msgspec.Struct):
    name: str
    content: Raw


class Closing(msgspec.Struct):
    entries: int
    documents: int
    sha256: str  # Of every byte before its line.
    statements: JsonObject


class Page(msgspec.Struct):
    entries: int
    first: int
    last: int


_encode = msgspec.json.Encoder().encode
decode_line = msgspec.json.Decoder(Line).decode


def encode_line(line: Line) -> bytes:
    return _encode(line) + b"\n"


def signed_text(kind: str, head: SignedHead, raw: Raw) -> bytes:
    """No tree head can be taken for this, nor this for a part of an export with another head."""
    hashes = (sha256(each).hexdigest() for each in (head.text.encode(), raw))
    return "\n".join([f"recovery-console/{kind}@v1", *hashes, ""]).encode()


def sign(line: Line, kind: str, value: Document | Closing | Page, head: SignedHead, key: PrivateKey) -> Line:
    raw = Raw(_encode(value))
    signature = to_base64(key.sign(signed_text(kind, head, raw)))
    return msgspec.structs.replace(line, **{kind: raw}, signature=signature)


def whole_proof(line: Line, previous: Sequence[bytes]) -> list[bytes]:
    return [*line.proof, *previous[len(previous) - line.shared :]] if 0 < line.shared <= len(previous) else line.proof


def fed(line: Line) -> Line:
    """As much of it as the feed writes. No hash covers a page's lines whole, so nothing else may be in them."""
    opening = {name: getattr(line, name) for name in ("format", "head", "page", "signature") if line.n == 1}
    return Line(n=line.n, index=line.index, entry=line.entry, proof=line.proof, shared=line.shared, **opening)
