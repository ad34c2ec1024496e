"""How large input may be. Each limit is well above real use; past one, reading stops at once."""

from recovery.domain.errors import BadInput

MIB = 1024**2
GIB = 1024**3

MAX_FILE_BYTES = 16 * GIB  # A file that is streamed or queried, after decompression.
MAX_DOCUMENT_BYTES = 256 * MIB  # A file or a stored value that has to be decoded whole.
MAX_RECORD_BYTES = 16 * MIB  # One journal line, or one record that spans lines.
MAX_POLICY_BYTES = 4 * MIB
MAX_UPLOAD_BYTES = 1 * GIB  # All the files of one upload.
MAX_ARCHIVE_MEMBERS = 100_000
MAX_EXPANDED_BYTES = 16 * GIB  # All the members of one archive.


def too_large(what: str, limit: int) -> BadInput:
    unit, size = ("GiB", GIB) if limit >= GIB else ("MiB", MIB) if limit >= MIB else ("bytes", 1)
    return BadInput(f"{what} is larger than the limit of {limit // size} {unit}")
