"""An upload's files on their way to a worker, through the database, which must never hold them in clear.

A database keeps what was deleted in its log and its backups. So each upload has a key of its own, made from the
console's secret key, which is never in the database, and a salt, which is erased with the parts.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django.core.files.uploadedfile import UploadedFile
from django.db import OperationalError, connection
from django.utils.crypto import salted_hmac

from recovery.domain.errors import BadInput
from recovery.models import Upload, UploadPart
from recovery.readers.limits import MIB

PART_BYTES = MIB
MAX_NAME_BYTES = 200

Piece = tuple[str, bytes]  # A relative path, and the next bytes of that file.

_decode = msgspec.msgpack.Decoder(list[Piece]).decode


def pieces_of(files: Sequence["UploadedFile[Any]"]) -> Iterator[Piece]:
    """Side by side, since a database is read with its -wal. A second file of one name goes into a folder."""
    seen: Counter[str] = Counter()
    for file in files:
        name = _safe_name(file.name or "")
        seen[name.casefold()] += 1
        copy = seen[name.casefold()]
        path = name if copy == 1 else f"({copy})/{name}"
        yield path, b""  # An empty file is reported too.
        yield from ((path, chunk) for chunk in file.chunks(PART_BYTES))


def _safe_name(name: str) -> str:
    """A long name keeps its end, which tells a file's kind."""
    plain = "".join(each if each.isalnum() or each in " .-_+@" else "_" for each in name)
    return plain.encode()[-MAX_NAME_BYTES:].decode(errors="ignore").rstrip(". ").lstrip() or "file"


def write_files(pieces: Iterable[Piece], folder: Path) -> list[Path]:
    paths = set()
    for name, data in pieces:
        paths.add(path := folder / name)
        path.parent.mkdir(exist_ok=True)
        with path.open("ab") as file:
            file.write(data)
    return sorted(paths, key=lambda path: (path.parent, path.name))


def _cipher(upload: Upload) -> AESGCM:
    return AESGCM(salted_hmac("recovery.upload", upload.salt, algorithm="sha256").digest())


def _nonce(number: int) -> bytes:
    return number.to_bytes(12)


def put(upload: Upload, pieces: Iterable[Piece]) -> None:
    """Each part is written by itself, so that SQLite's other writers get their turns."""
    cipher = _cipher(upload)
    for number, part in enumerate(_parts(pieces)):
        data = cipher.encrypt(_nonce(number), msgspec.msgpack.encode(part), None)
        UploadPart.objects.create(upload=upload, number=number, data=data)


def _parts(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    part, size = [], 0
    for piece in pieces:
        part.append(piece)
        if (size := size + len(piece[1])) >= PART_BYTES:
            yield part
            part, size = [], 0
    yield part


def get(upload: Upload) -> Iterator[Piece]:
    cipher = _cipher(upload)
    for number in range(upload.parts.count()):
        try:
            yield from _decode(cipher.decrypt(_nonce(number), bytes(upload.parts.get(number=number).data), None))
        except InvalidTag:
            cause = "the worker cannot decrypt the upload; RECOVERY_SECRET_KEY must be the same on every machine"
            raise BadInput(cause) from None


def erase(upload: Upload) -> None:
    """Call it in a transaction, and `empty_the_log` after that."""
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA secure_delete = ON")
    upload.parts.all().delete()
    Upload.objects.filter(pk=upload.pk).update(salt="")


def empty_the_log() -> None:
    """SQLite's log lies beside the secret key. If a reader is using it just now, later writes overwrite it."""
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        return
    with connection.cursor() as cursor:
        (patience,) = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute("PRAGMA busy_timeout = 2000")  # Writers wait while it does.
        with suppress(OperationalError):
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        cursor.execute(f"PRAGMA busy_timeout = {patience:d}")
