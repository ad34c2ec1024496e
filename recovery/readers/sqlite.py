"""Someone else's SQLite database, read without changing it, locking it or trusting it."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from recovery.domain.errors import BadInput
from recovery.readers import limits
from recovery.readers.base import Warn
from recovery.readers.scratch import scratch_folder

MAGIC = b"SQLite format 3\0"
COPY_ATTEMPTS = 5
_WAL_MAGIC = (b"\x37\x7f\x06\x82", b"\x37\x7f\x06\x83")
_WAL_HEADER_BYTES = 32
_ALLOWED = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION)
# A virtual table has no root page. Reading one, a view or a generated column would run what the file's author wrote.
_STORED_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0"


def is_sqlite(path: Path) -> bool:
    return _start(path, len(MAGIC)) == MAGIC


def companions(path: Path) -> list[Path]:
    """The files that SQLite keeps beside a database, where they exist. A reader claims them with it."""
    return [side for suffix in ("-wal", "-shm", "-journal") if (side := _beside(path, suffix)).is_file()]


def table_columns(path: Path) -> dict[str, set[str]]:
    """Each ordinary table's columns. Nothing for a file that is not SQLite; BadInput for a damaged one."""
    if not is_sqlite(path):
        return {}
    if _beside(path, "-wal").is_file():  # After a kill, even the tables may be only there.
        with _copy(path) as copy, _connect(copy, "", path.name) as connection:
            return _stored_columns(connection)
    with _connect(path, "?immutable=1", path.name) as connection:
        return _stored_columns(connection)


def table_names(path: Path) -> set[str]:
    return set(table_columns(path))


@contextmanager
def open_copy(path: Path, warn: Warn) -> Iterator[sqlite3.Connection]:
    """A private copy, with its `-wal`, that can only select from ordinary tables. SQLite's errors become BadInput."""
    _warn_about_logs(path, warn)
    with _copy(path) as copy, _connect(copy, "", path.name) as connection:
        readable = _stored_columns(connection) | {"sqlite_master": {"type", "name", "tbl_name", "rootpage", "sql"}}

        def authorize(action: int, table: str | None, column: str | None, _: str | None, view: str | None) -> int:
            stored = table in readable and (not column or column.lower() in readable[table] | {"rowid"})
            allowed = action in _ALLOWED and view is None and (stored or action != sqlite3.SQLITE_READ)
            return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY

        connection.set_authorizer(authorize)
        yield connection


@contextmanager
def _connect(path: Path, options: str, name: str) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path.resolve().as_uri() + options, uri=True)) as connection:
            connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, limits.MAX_DOCUMENT_BYTES)
            connection.text_factory = lambda data: data.decode(errors="replace")
            for pragma in ("trusted_schema = OFF", "cell_size_check = ON", "query_only = ON"):
                connection.execute(f"PRAGMA {pragma}")
            yield connection
    except (sqlite3.Error, UnicodeDecodeError) as error:  # SQLite's message can quote a damaged name.
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_TOOBIG:
            raise limits.too_large("a stored value", limits.MAX_DOCUMENT_BYTES).at(file=name) from None
        raise BadInput(f"the SQLite database cannot be read ({error})", file=name) from None


def _stored_columns(connection: sqlite3.Connection) -> dict[str, set[str]]:
    columns = "SELECT lower(name) FROM pragma_table_xinfo(?) WHERE hidden = 0"
    tables = [name for (name,) in connection.execute(_STORED_TABLES)]
    return {table: {name for (name,) in connection.execute(columns, (table,))} for table in tables}


@contextmanager
def _copy(path: Path) -> Iterator[Path]:
    with scratch_folder() as folder:
        for attempt in range(COPY_ATTEMPTS):
            copy = Path(folder, str(attempt), "copy.sqlite")
            copy.parent.mkdir()
            if _copied_whole(path, copy):
                yield copy
                return
            shutil.rmtree(copy.parent)
    raise BadInput("the database kept changing while it was copied; import a `sqlite3 .backup` of it", file=path.name)


def _copied_whole(path: Path, copy: Path) -> bool:
    """A writer may append to the `-wal` meanwhile, since its frames have checksums, but not restart or fold it in."""

    def stamp() -> tuple[int, int, bytes]:
        status = path.stat()
        return status.st_size, status.st_mtime_ns, _start(_beside(path, "-wal"), _WAL_HEADER_BYTES)

    try:
        before = stamp()
        if before[0] > limits.MAX_FILE_BYTES:
            raise limits.too_large("the database", limits.MAX_FILE_BYTES).at(file=path.name)
        shutil.copyfile(path, copy)
        # Not a rollback journal: one can name any other file, which SQLite would open and may delete.
        if (wal := _beside(path, "-wal")).is_file():
            shutil.copyfile(wal, _beside(copy, "-wal"))
        return stamp() == before
    except OSError as error:
        if isinstance(error, FileNotFoundError) and path.exists():
            return False  # The writer closed the database and removed its log.
        raise BadInput(f"the database cannot be copied for reading ({error.strerror})", file=path.name) from None


def _warn_about_logs(path: Path, warn: Warn) -> None:
    wal = _beside(path, "-wal")
    lost = "the newest steps may be missing, and a call that was made can look as if it still waits"
    if wal.is_file():
        if _start(wal, 4) not in (b"", *_WAL_MAGIC):
            warn(f"{wal.name} is damaged and was left out: {lost}.")
    elif _start(path, 20)[18:] == b"\2\2":
        warn(
            f"{path.name} came without {wal.name}. A clean exit leaves none, but if the process was killed or is "
            f"still running, {lost}. Copy both files together."
        )
    elif any(_start(_beside(path, "-journal"), 8)):
        warn(f"{path.name} was saved in the middle of a write, so its newest rows may be incomplete.")


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)


def _start(path: Path, size: int) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(size)
    except OSError:
        return b""
