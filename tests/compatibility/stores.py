"""A stored database as SQL text, which any version of its engine loads."""

import gzip
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psycopg

from recovery.audit.keys import PrivateKey
from tests.support import programs
from tests.support.console import Console

ENGINES = ("sqlite", "postgresql")
ROOT = Path(__file__).parents[2]
# Made up for these fixtures.
SECRET_KEY = "compatibility-fixture"
AUDIT_KEY = PrivateKey("recovery-console/fixture", bytes(32))


class Store:
    def __init__(self, home, postgres=None):
        self.url = postgres and postgres.new_database()
        keys = {"RECOVERY_SECRET_KEY": SECRET_KEY, "RECOVERY_AUDIT_KEY": AUDIT_KEY.text}
        self.console = Console(home, DATABASE_URL=self.url or "", RECOVERY_WEBHOOK_HOSTS="127.0.0.1", **keys)
        home.mkdir()

    def _connect(self):
        if self.url:
            return psycopg.connect(self.url, autocommit=True)
        return closing(sqlite3.connect(self.console.home / "console.sqlite3"))

    def play(self, part, folder):
        """Runs a part of `story` in a process of its own, on this store."""
        command = [sys.executable, "-m", "tests.compatibility.story", part, folder]
        done = subprocess.run(command, env=self.console.env, cwd=ROOT, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    def dump(self, path):
        if self.url:
            pg_dump = programs.require(programs.POSTGRESQL).resolve().with_name("pg_dump")
            # Without the row that says where the store lies, loading it is an upgrade in place and not a restore.
            options = ["--inserts", "--no-owner", "--no-privileges", "--exclude-table-data=recovery_storestate"]
            text = subprocess.run([pg_dump, *options, self.url], capture_output=True, text=True, check=True).stdout
            text = re.sub(r"(?m)^(SET \w+_timeout .*|\\(un)?restrict .*|--( .*)?)\n", "", text)
        else:
            with self._connect() as connection:
                text = "\n".join(connection.iterdump())
        path.write_bytes(gzip.compress(text.encode(), mtime=0))

    def load(self, path):
        with self._connect() as connection:
            (connection.execute if self.url else connection.executescript)(gzip.decompress(path.read_bytes()).decode())

    def tables(self):
        """Each table's rows."""
        listing = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
        if self.url:
            listing = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
        with self._connect() as connection:
            return {name: _rows(connection, name) for (name,) in connection.execute(listing).fetchall()}


def _rows(connection, table):
    cursor = connection.execute(f'SELECT * FROM "{table}"')
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]
