import shutil
import sqlite3
import tempfile
from contextlib import closing

import pytest

from recovery.domain.errors import BadInput
from recovery.readers.sqlite import is_sqlite, open_copy, table_columns, table_names


@pytest.fixture
def writer(tmp_path):
    """A database whose only table is still in its -wal, and whose writer holds the lock."""
    (tmp_path / "user").mkdir()
    with closing(sqlite3.connect(tmp_path / "user" / "a?b#.db", isolation_level=None)) as connection:
        connection.executescript("""
            PRAGMA journal_mode = WAL;
            CREATE TABLE items (n, twice AS (n * 2)); INSERT INTO items VALUES (1);
            CREATE VIEW endless AS WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT max(n) FROM r;
            BEGIN IMMEDIATE; INSERT INTO items VALUES (2);
        """)
        yield connection


@pytest.fixture
def path(writer, tmp_path):
    return tmp_path / "user" / "a?b#.db"


def test_the_copy_has_what_is_committed_and_nothing_is_changed_or_left(path, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    before, warnings = {one: one.is_file() and one.read_bytes() for one in tmp_path.rglob("*")}, []
    assert (is_sqlite(path), table_columns(path)) == (True, {"items": {"n"}})
    with open_copy(path, warnings.append) as connection:
        assert connection.execute("SELECT n FROM items").fetchall() == [(1,)]
    assert ({one: one.is_file() and one.read_bytes() for one in tmp_path.rglob("*")}, warnings) == (before, [])


@pytest.mark.parametrize("query", ["SELECT * FROM endless", "SELECT twice FROM items", "DELETE FROM items"])
def test_nothing_that_the_file_defines_is_run(path, query):
    with pytest.raises(BadInput, match="cannot be read"), open_copy(path, print) as connection:
        connection.execute(query)


@pytest.mark.parametrize(("wal", "warning"), [(None, "came without copy.db-wal"), (b"rubbish", "is damaged")])
def test_a_missing_or_damaged_wal_gets_a_warning(path, tmp_path, wal, warning):
    copy, warnings = shutil.copy(path, tmp_path / "copy.db"), []
    if wal:
        (tmp_path / "copy.db-wal").write_bytes(wal)
    with open_copy(copy, warnings.append):
        assert table_names(copy) == set()
    assert [warning in one for one in warnings] == [True]


def test_a_copy_is_taken_again_if_the_writer_folds_its_wal_in_meanwhile(writer, path, monkeypatch):
    copyfile = shutil.copyfile

    def racing(source, target):
        copyfile(source, target)
        if writer.in_transaction:
            writer.executescript("PRAGMA wal_checkpoint(TRUNCATE)")  # Commits first.

    monkeypatch.setattr(shutil, "copyfile", racing)
    with open_copy(path, print) as connection:
        assert connection.execute("SELECT n FROM items").fetchall() == [(1,), (2,)]
