"""The embedded store as a file: who is using it, and whether a file is one at all."""

import fcntl
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import IO

from django.db import OperationalError

from recovery.domain.errors import BadInput, Refused

HEADER = b"SQLite format 3\0"


def lock_file(store: Path, name: str) -> IO[str]:
    try:
        return Path(f"{store}.{name}").open("a")
    except OSError as error:
        raise OperationalError(f"its folder cannot be written: {error.strerror}") from error


@cache
def share(store: Path) -> IO[str]:
    """For as long as this process and its children live. It waits for whoever needs the store alone."""
    file = lock_file(store, "in-use")
    fcntl.flock(file, fcntl.LOCK_SH)
    return file


@contextmanager
def alone(store: Path) -> Iterator[None]:
    with lock_file(store, "in-use") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refused("in_use", f"{store} is in use; stop the console and its commands first") from None
        yield


def require_store(path: Path, *, whole: bool = False, called: Path | None = None) -> None:
    """`whole` opens the file and reads all of it. Otherwise only its first bytes are read."""
    name = called or path
    try:
        if not path.is_file():
            raise BadInput(f"there is no file {name}")
        with path.open("rb") as file:
            if file.read(len(HEADER)) != HEADER:
                raise BadInput(f"{name} is not a console's store or backup; if it is compressed, unpack it first")
        if whole:
            _require_whole(path, name)
    except OSError as error:
        raise BadInput(f"cannot read {name}: {error.strerror}") from error
    except (sqlite3.Error, UnicodeError) as error:
        raise BadInput(f"{name} is damaged: {error}") from error


def _require_whole(path: Path, name: Path) -> None:
    with closing(sqlite3.connect(path)) as store:
        (verdict,) = store.execute("PRAGMA integrity_check(1)").fetchone()
        if verdict != "ok":
            raise BadInput(f"{name} is damaged: {verdict.splitlines()[-1]}")
        if not _has_table(store, "recovery_storedrecord"):
            raise BadInput(f"{name} is a SQLite database, but not a console's")


def mark_as_copy(path: Path) -> None:
    """Whoever starts a console on this file, even without `restore`, gets the fencing that follows a restore."""
    from recovery.services.restores import ELSEWHERE  # Models can be imported only once Django has started.

    with closing(sqlite3.connect(path)) as store, store:
        if _has_table(store, "recovery_storestate"):
            store.execute("UPDATE recovery_storestate SET place = ?, fencing_for = ''", [ELSEWHERE])


def _has_table(store: sqlite3.Connection, name: str) -> bool:
    return bool(store.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [name]).fetchone())
