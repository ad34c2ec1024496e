"""Checked and masked records, waiting on disk to be read back run by run. Memory does not grow with them."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import groupby
from operator import itemgetter

import msgspec

from recovery.domain.errors import BadInput
from recovery.domain.records import PLANS, Own, Record
from recovery.domain.scopes import says_shared
from recovery.domain.times import END_OF_TIME, parse_time
from recovery.readers.limits import MIB

HELD_BYTES = MIB
# What reading adds to the records that a file holds.
MARKS = frozenset({Own.TORN, Own.WHOLE, Own.MOVED})

RunName = tuple[str, str]

_encode = msgspec.json.Encoder().encode
_decode_lines = msgspec.json.Decoder(Record).decode_lines

# A piece is some records of one run from one file. Its `mark` is their type, if that is one of MARKS.
_SCHEMA = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE pieces (file, workflow, run, mark, records, active_at, data);
    CREATE INDEX by_file ON pieces (file, workflow, run);
    CREATE TABLE ties (file, workflow, run, tie, binds);
    CREATE INDEX ties_by_file ON ties (file);
    CREATE TABLE kept (workflow, run, PRIMARY KEY (workflow, run)) WITHOUT ROWID;
"""
_KEEP_THE_ACTIVE_AND_THEIR_RELATIVES = """
    CREATE TABLE bonds AS SELECT DISTINCT workflow, run, tie FROM ties
        WHERE (workflow, tie) IN (SELECT workflow, tie FROM ties WHERE binds);
    CREATE INDEX bonds_by_run ON bonds (workflow, run);
    CREATE INDEX bonds_by_tie ON bonds (workflow, tie);
    WITH RECURSIVE reached (workflow, run, tie) AS (
        SELECT workflow, run, NULL FROM kept
        UNION SELECT b.workflow, NULL, b.tie FROM reached r JOIN bonds b ON b.workflow = r.workflow AND b.run = r.run
        UNION SELECT b.workflow, b.run, NULL FROM reached r JOIN bonds b ON b.workflow = r.workflow AND b.tie = r.tie
    )
    INSERT OR IGNORE INTO kept SELECT workflow, run FROM reached WHERE run IS NOT NULL;
"""


class Spool:
    """Files are told apart by a number. `since` is for `leave_out_old_runs`."""

    def __init__(self, database: sqlite3.Connection, since: datetime | None) -> None:
        self._database, self._since = database, since
        self._held: dict[tuple[str, str, str], list[bytes]] = defaultdict(list)
        self._active: dict[RunName, datetime] = {}
        self._ties: set[tuple[str, str, str, bool]] = set()

    def add(self, file: int, records: Iterable[Record]) -> None:
        """All of them, or none if reading them fails."""
        size = 0
        try:
            for record in records:
                data = _encode(record)
                self._held[record.workflow, record.run, record.type if record.type in MARKS else ""].append(data)
                if self._since:
                    self._note(record)
                if (size := size + len(data)) >= HELD_BYTES:
                    self._flush(file)
                    size = 0
        except Exception:
            self._flush(file)
            self.discard(file)
            raise
        self._flush(file)

    def discard(self, file: int) -> None:
        for table in ("pieces", "ties"):
            self._database.execute(f"DELETE FROM {table} WHERE file = ?", (file,))

    def _note(self, record: Record) -> None:
        name = record.workflow, record.run
        if at := _activity(record):
            self._active[name] = max(at, self._active.get(name, at))
        self._ties.add((*name, f"run {record.run}", False))
        if record.type == "run.started" and "parent" in record.body:
            self._ties.add((*name, f"run {record['parent']}", True))
        elif record.type in PLANS:
            self._ties.add((*name, f"key {record.action}", says_shared(record)))

    def _flush(self, file: int) -> None:
        active = {name: at.timestamp() for name, at in self._active.items()}
        pieces = ((file, *key, len(lines), active.get(key[:2]), b"\n".join(lines)) for key, lines in self._held.items())
        self._database.executemany("INSERT INTO pieces VALUES (?, ?, ?, ?, ?, ?, ?)", pieces)
        self._database.executemany("INSERT INTO ties VALUES (?, ?, ?, ?, ?)", ((file, *tie) for tie in self._ties))
        for each in (self._held, self._active, self._ties):
            each.clear()

    def names(self) -> Iterator[RunName]:
        return self._database.execute("SELECT DISTINCT workflow, run FROM pieces ORDER BY 1, 2")

    def first_names_in(self, file: int, count: int) -> list[RunName]:
        query = "SELECT DISTINCT workflow, run FROM pieces WHERE file = ? ORDER BY 1, 2 LIMIT ?"
        return self._database.execute(query, (file, count)).fetchall()

    def leave_out_old_runs(self, wanted: Iterable[RunName] = ()) -> int:
        """Drops each run that no file shows active since the date, and gives how many.

        An old run stays if it is `wanted`, or if it is of the same lineage as a run that stays, or shares a
        workflow-scoped key with one: without it, that run's earlier effects would be lost.
        """
        if not self._since:
            return 0
        database = self._database
        database.executemany("INSERT OR IGNORE INTO kept VALUES (?, ?)", wanted)
        recent = "INSERT OR IGNORE INTO kept SELECT workflow, run FROM pieces WHERE active_at >= ?"
        database.execute(recent, (self._since.timestamp(),))
        database.executescript(_KEEP_THE_ACTIVE_AND_THEIR_RELATIVES)
        old = "FROM pieces WHERE NOT EXISTS (SELECT 1 FROM kept WHERE workflow = pieces.workflow AND run = pieces.run)"
        (count,) = database.execute(f"SELECT count(*) FROM (SELECT DISTINCT workflow, run {old})").fetchone()
        database.execute(f"DELETE {old}")
        return int(count)

    def size_of(self, file: int) -> tuple[int, int]:
        """How many runs, and how many records besides marks."""
        query = """SELECT count(*), total(records) FROM (
            SELECT total(records * (mark = '')) AS records FROM pieces WHERE file = ? GROUP BY workflow, run)"""
        runs, records = self._database.execute(query, (file,)).fetchone()
        return runs, int(records)

    def pieces_of(self, file: int) -> Iterator[tuple[int, list[Record]]]:
        """Each with its size in bytes. A run's pieces come together, in the order in which they were read."""
        query = "SELECT data FROM pieces WHERE file = ? ORDER BY workflow, run, rowid"
        return ((len(data), _decode_lines(data)) for (data,) in self._database.execute(query, (file,)))

    def mending(self) -> Iterator[Record]:
        """The whole endings of the runs that some file here leaves torn."""
        query = """SELECT data FROM pieces
            WHERE mark = ? AND (workflow, run) IN (SELECT workflow, run FROM pieces WHERE mark = ?)"""
        rows = self._database.execute(query, (Own.WHOLE.value, Own.TORN.value))
        return (record for (data,) in rows for record in _decode_lines(data))

    def runs(self) -> Iterator[Iterator[Record]]:
        """Each run's records, from every file."""
        self._database.execute("CREATE INDEX IF NOT EXISTS by_run ON pieces (workflow, run)")
        rows = self._database.execute("SELECT workflow, run, data FROM pieces ORDER BY workflow, run, rowid")
        for _, pieces in groupby(rows, itemgetter(0, 1)):
            yield (record for _, _, data in pieces for record in _decode_lines(data))


@contextmanager
def open_spool(since: datetime | None = None) -> Iterator[Spool]:
    database = sqlite3.connect("")  # With no name, it is a temporary file that not even a kill leaves behind.
    try:
        database.executescript(_SCHEMA)
        yield Spool(database, since)
    except sqlite3.OperationalError as error:
        raise BadInput(f"the records cannot be kept in a temporary file ({error}); is TMPDIR full?") from None
    finally:
        database.close()


def left_out(count: int) -> list[str]:
    """The warning about the runs that were too old, if there were any."""
    runs = "1 run was" if count == 1 else f"{count:,} runs were"
    return [f"{runs} last active before the date that was given, and left out"] if count else []


def _activity(record: Record) -> datetime | None:
    """A framework's files that give no time could be from any."""
    if record.type == Own.SNAPSHOT:
        return parse_time(record["at"]) if "at" in record.body else END_OF_TIME
    return None if record.type in (Own.TORN, Own.WHOLE) else record.at
