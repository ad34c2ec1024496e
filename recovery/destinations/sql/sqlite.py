"""Reading a SQLite file."""

import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import SplitResult, unquote

from recovery.destinations.errors import Unreadable
from recovery.destinations.sql.search import NO_OPEN_TRANSACTION, OPEN_TRANSACTION, WRITER_WAIT_SECONDS, Inspection
from recovery.domain.lookups import Check, Question
from recovery.domain.values import Json

STEPS_BETWEEN_DEADLINE_CHECKS = 10_000

_WHOLE_FILE_ERRORS = ("SQLITE_CANTOPEN", "SQLITE_NOTADB", "SQLITE_BUSY", "SQLITE_IOERR")


class Sqlite:
    PLACEHOLDER = "?"

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._connection = connection
        self._path = path

    def rows(self, statement: str, values: Sequence[Json]) -> list[Sequence[Json]]:
        return self._connection.execute(statement, values).fetchall()

    def name(self) -> str:
        self.rows("SELECT count(*) FROM sqlite_master", [])  # Opening alone reads nothing.
        return self._path.name

    def inspect(self, table: str, question: Question) -> Inspection:
        return Inspection(Check("assumed", "this file is the one that is written to, not a copy"), self._writers())

    def _writers(self) -> Check:
        """SQLite shows an open write only by refusing its lock, so take that lock and give it straight back."""
        if not os.access(self._path, os.W_OK):
            return Check("not_met", "an open transaction cannot be ruled out without write access to the file")
        with closing(_open(self._path, "rw", WRITER_WAIT_SECONDS)) as probe:
            try:
                probe.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorname.startswith("SQLITE_BUSY"):
                    return OPEN_TRANSACTION
                raise
            probe.execute("ROLLBACK")
        return NO_OPEN_TRANSACTION


@contextmanager
def connect(url: SplitResult, timeout_seconds: float) -> Iterator[Sqlite]:
    path = Path(unquote(url.path[1:]))
    deadline = time.monotonic() + timeout_seconds
    try:
        with closing(_open(path, "ro", timeout_seconds)) as connection:
            connection.set_progress_handler(lambda: time.monotonic() > deadline, STEPS_BETWEEN_DEADLINE_CHECKS)
            yield Sqlite(connection, path)
    except sqlite3.Error as error:
        late = time.monotonic() > deadline
        reason = f"no full answer within {timeout_seconds:g}s ({error})" if late else str(error)
        whole = getattr(error, "sqlite_errorname", "").startswith(_WHOLE_FILE_ERRORS)
        raise Unreadable(reason, fault="unreachable" if whole else "") from None


def _open(path: Path, mode: str, wait_seconds: float) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.as_uri()}?mode={mode}", uri=True, timeout=wait_seconds, isolation_level=None)
