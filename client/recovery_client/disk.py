"""Private, append-only files of JSON lines that one process holds at a time."""

import fcntl
import json
import os
from collections.abc import Iterator
from pathlib import Path

from recovery_client.errors import UsageError
from recovery_client.values import JsonObject, encode


class LineFile:
    """Raises BlockingIOError if another holds the file. The system lets go of it when its process dies."""

    def __init__(self, path: Path, *, create: bool = True) -> None:
        self.path = path
        self._named = not create
        self._fd = os.open(path, os.O_RDWR | os.O_APPEND | (os.O_CREAT if create else 0), 0o600)
        try:
            fcntl.flock(self._fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            os.close(self._fd)
            raise

    @property
    def size(self) -> int:
        return os.fstat(self._fd).st_size

    def append(self, record: JsonObject) -> None:
        self._write(encode(record) + b"\n")

    def _write(self, data: bytes) -> None:
        size = self.size
        try:
            while data:
                data = data[os.write(self._fd, data) :]
        except OSError:
            os.ftruncate(self._fd, size)  # Half a line would spoil the next.
            raise

    def sync(self) -> None:
        os.fsync(self._fd)
        if not self._named:
            sync_path(self.path.parent)
            self._named = True

    def read(self) -> Iterator[JsonObject]:
        """A torn last line is cut off. Its write never returned, so nothing was done on the strength of it."""
        whole = 0
        with self.path.open("rb") as file:
            for number, line in enumerate(file, 1):
                record, ended = _parse(line), line.endswith(b"\n")
                if record is None and not ended and line.startswith(b"{"):
                    os.ftruncate(self._fd, whole)
                    return
                if record is None and line.strip():
                    raise UsageError(f"{self.path}, line {number}: this is not a journal record")
                if record is not None:
                    yield record
                if not ended:
                    self._write(b"\n")
                    return
                whole += len(line)

    def clear(self) -> None:
        os.ftruncate(self._fd, 0)

    def close(self) -> None:
        os.close(self._fd)


def _parse(line: bytes) -> JsonObject | None:
    try:
        record = json.loads(line)
    except ValueError:
        return None
    return record if isinstance(record, dict) and {"workflow", "run", "type"} <= record.keys() else None


def sync_path(path: Path) -> None:
    fd = os.open(path, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)
