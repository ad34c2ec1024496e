"""Reading an export that anyone may have written, one bounded line at a time."""

from collections.abc import Callable
from hashlib import sha256
from typing import BinaryIO, Self, TypeVar

import msgspec

from recovery.audit.errors import Broken
from recovery.audit.lines import BUNDLE_FORMAT, FEED_FORMAT, MAX_LINE_BYTES, Line, decode_line

T = TypeVar("T")

_START = b'{"format":"'


class Lines:
    def __init__(self, file: BinaryIO) -> None:
        self.number = 0
        self.text = b""
        self._file = file
        self._digest = sha256()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Line:
        if not self._advance():
            raise StopIteration
        if not self.text.endswith(b"\n"):
            over = len(self.text) > MAX_LINE_BYTES
            raise self.broken(
                f"it is over the limit of {MAX_LINE_BYTES >> 20} MiB" if over else "the file was cut short"
            )
        return self.decoded(decode_line, self.text)

    def first(self) -> Line:
        if not self._advance():
            raise Broken("the file is empty")
        if _START not in self.text[:32].replace(b"\0", b""):
            raise Broken("line 1: this is not the start of a bundle or of a feed, which alone are signed")
        if not self.text.startswith(_START) or self.text.endswith(b"\r\n"):
            raise Broken("the file was saved again, in another encoding or with other line endings; use the original")
        if not self.text.endswith(b"\n"):
            raise self.broken("the file was cut short")
        line = self.decoded(decode_line, self.text)
        if line.format not in (BUNDLE_FORMAT, FEED_FORMAT):
            raise self.broken(f"this version does not know the format {line.format[:100]}")
        return line

    def _advance(self) -> bool:
        self._digest.update(self.text)
        self.text = self._file.readline(MAX_LINE_BYTES + 1)
        self.number += bool(self.text)
        return bool(self.text)

    def digest_before(self) -> str:
        """Of all the lines before the one in hand."""
        return self._digest.hexdigest()

    def decoded(self, decode: Callable[[bytes], T], text: bytes) -> T:
        try:
            return decode(text)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise self.broken(f"it was changed, and cannot be read: {str(error)[:200]}") from None

    def later_has(self, place: int) -> bool:
        """Reads on, to tell an entry that was moved from one that was dropped."""
        try:
            for line in self:
                if line.format or line.n == place:
                    return not line.format
        except Broken:
            pass
        return False

    def broken(self, cause: str) -> Broken:
        return Broken(f"line {self.number}: {cause}")
