"""Where each run's records end in one journal, in memory that does not grow with the journal."""

import sqlite3
from collections.abc import Iterator
from itertools import groupby

from recovery.domain.records import Record

HELD_IN_MEMORY = 10_000


class Endings:
    def __init__(self) -> None:
        self._held: dict[tuple[str, str, int], int] = {}
        self._spilled: sqlite3.Connection | None = None

    def note(self, record: Record) -> None:
        key = record.workflow, record.run, record.epoch
        if record.seq > self._held.get(key, -1):
            self._held[key] = record.seq
            if len(self._held) >= HELD_IN_MEMORY:
                self._spill()

    def by_run(self) -> Iterator[tuple[str, str, dict[int, int]]]:
        """Each workflow and run, with the greatest `seq` of each epoch that has one."""
        rows: Iterator[tuple[str, str, int, int]]
        if self._spilled:
            rows = self._spill().execute("SELECT workflow, run, epoch, seq FROM ends ORDER BY workflow, run, epoch")
        else:
            rows = ((*key, seq) for key, seq in sorted(self._held.items()))
        for (workflow, run), epochs in groupby(rows, key=lambda row: (row[0], row[1])):
            yield workflow, run, {epoch: seq for _, _, epoch, seq in epochs if seq}

    def close(self) -> None:
        if self._spilled:
            self._spilled.close()

    def _spill(self) -> sqlite3.Connection:
        if not self._spilled:
            # With no name, SQLite keeps it in a temporary file that it removes itself.
            self._spilled = sqlite3.connect("", check_same_thread=False)
            self._spilled.execute(
                "CREATE TABLE ends (workflow, run, epoch, seq, PRIMARY KEY (workflow, run, epoch)) WITHOUT ROWID"
            )
        with self._spilled:
            self._spilled.executemany(
                "INSERT INTO ends VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET seq = max(seq, excluded.seq)",
                ((*key, seq) for key, seq in self._held.items()),
            )
        self._held.clear()
        return self._spilled
