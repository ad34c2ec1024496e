"""Bytes to text, however an editor or a shell saved them."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from recovery.domain.errors import BadInput
from recovery.readers import limits

CHUNK_BYTES = 64 * 1024
GZIP_START = b"\x1f\x8b"
NOT_UNICODE = "is not valid UTF-8; save the file as UTF-8 (it may be in Windows-1252 or another legacy encoding)"

# Bytes that cannot be decoded come through as these, so that the reader can name their line, or find it torn.
UNDECODED = re.compile("[\ud800-\udfff]")

# UTF-32's marks come first because one of them starts with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_UNMARKED = {(False, True, False, True): "utf-16-le", (True, False, True, False): "utf-16-be"}


def printable(text: str) -> str:
    """A file's name, or input that a message quotes, can hold control characters, and bytes that are not text."""
    return text if text.isprintable() else "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def unreadable(error: OSError) -> BadInput:
    return BadInput(f"cannot be read: {error.strerror or error}")


def read_chunks(path: Path, progress: Callable[[int], None] | None = None) -> Iterator[bytes]:
    """The file's bytes, decompressed if it is gzip. `progress` is told how far into the file they are."""
    try:
        with path.open("rb") as file:
            if path.stat().st_size > limits.MAX_FILE_BYTES:
                raise limits.too_large("the file", limits.MAX_FILE_BYTES)
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP_START) else file
            size = 0
            while chunk := stream.read(CHUNK_BYTES):
                size += len(chunk)
                if size > limits.MAX_FILE_BYTES:
                    raise limits.too_large("the decompressed file", limits.MAX_FILE_BYTES)
                if progress:
                    progress(file.tell())
                yield chunk
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise BadInput("the gzip data is damaged or cut short; copy the file again") from None
    except OSError as error:
        raise unreadable(error) from None


def decode(chunks: Iterable[bytes]) -> Iterator[str]:
    """Text in which every line ends in `\\n`. Byte-order marks are left in: joined files have several."""
    decoder = None
    for chunk in chunks:
        decoder = decoder or _decoder(chunk)
        try:
            yield decoder.decode(chunk)
        except UnicodeDecodeError as error:
            raise BadInput(f"is not valid {error.encoding.upper()}; save the file as UTF-8") from None
    try:
        yield decoder.decode(b"", final=True) if decoder else ""
    except UnicodeDecodeError:
        yield "\udcff"


def _decoder(start: bytes) -> io.IncrementalNewlineDecoder:
    marked = next((encoding for mark, encoding in _MARKS.items() if start.startswith(mark)), None)
    zeros = tuple(byte == 0 for byte in start[:4])
    encoding = marked or next((encoding for shape, encoding in _UNMARKED.items() if shape == zeros), "utf-8")
    errors = "surrogateescape" if encoding == "utf-8" else "surrogatepass"
    return io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors), translate=True)
