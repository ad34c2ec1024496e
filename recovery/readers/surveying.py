"""What a watched folder holds, found without opening any file."""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from recovery.domain.errors import BadInput
from recovery.readers.base import Warn
from recovery.readers.folders import Place, walk
from recovery.readers.text import unreadable

_CHANGED_BY_READERS = "-shm"
_LOGS = ("-wal", "-journal")


def survey(top: Path, warn: Warn) -> Iterator[dict[Path, str]]:
    """Each folder's files, with a stamp that changes when the file does. No link may leave `top`, a real path."""
    place = Place(top)

    def refuse(folder: Path, error: OSError) -> None:
        raise unreadable(error).at(file=place.name(folder))

    def is_inside(path: Path) -> bool:
        # A database's log is read with it, wherever that leads.
        paths = (path, *(Path(f"{path}{suffix}") for suffix in _LOGS))
        inside = all(Path(os.path.realpath(each)).is_relative_to(top) for each in paths if os.path.islink(each))  # noqa: PTH114
        if not inside:
            warn(f"{place.name(path)}: a link leads out of the folder; passed over")
        return inside

    if not os.path.isdir(top):  # noqa: PTH112
        raise BadInput("the folder is not there")
    for files in walk(top, set(), lambda _: None, refuse, is_inside):
        stamps = {}
        for path in files:
            with suppress(FileNotFoundError):
                status = path.stat()
                stamp = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
                stamps[path] = "" if path.name.endswith(_CHANGED_BY_READERS) else stamp
        yield stamps


def last_written(files: list[Path]) -> datetime | None:
    """No run in these files has moved since. None if that cannot be told."""
    try:
        written = max(path.stat().st_mtime for path in files if not path.name.endswith(_CHANGED_BY_READERS))
        return datetime.fromtimestamp(written, UTC)
    except (OSError, ValueError, OverflowError):
        return None
