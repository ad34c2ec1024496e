import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from tests.support.console import Console, error_line
from tests.support.journals import interrupted, policy_text
from tests.support.processes import Process, wait_for

ROOT = Path(__file__).parents[2]
WRITERS, ENTRIES_EACH = 8, 150

pytestmark = pytest.mark.slow


def test_eight_writers_and_two_sealers_of_which_one_is_killed_leave_no_gap_or_duplicate(postgres, tmp_path):
    url = postgres.new_database()
    console = Console(tmp_path / "home", DATABASE_URL=url)
    console.ok("audit", "key")

    def start(name, *words):
        command = [sys.executable, "-m", "tests.console.sealing_crowd", *words]
        return Process(command, tmp_path / f"{name}.log", env=console.env, cwd=ROOT)

    with (
        psycopg.connect(url, autocommit=True) as database,
        start("doomed", "seal", 100).once_it_prints("sealing") as doomed,
        start("survivor", "seal").once_it_prints("sealing") as survivor,
        start("writers", "write", WRITERS, ENTRIES_EACH) as writers,
    ):

        def count(table):
            return database.execute(f"SELECT count(*) FROM recovery_{table}").fetchone()[0]

        doomed.wait_for_output("hanging")
        written = count("auditentry")
        wait_for(lambda: count("auditentry") >= min(written + 50, WRITERS * ENTRIES_EACH), "writers to pass the lock")
        doomed.kill()
        assert writers.popen.wait(120) == 0, writers.output
        survivor.wait_for(lambda: not count("unsealed"), "sealing the rest")
        leaves = database.execute('SELECT "index", entry_id FROM recovery_leaf ORDER BY 1').fetchall()
        entries = [id for (id,) in database.execute("SELECT id FROM recovery_auditentry ORDER BY 1")]
        assert survivor.output == "sealing\n"
    indexes, sealed = map(list, zip(*leaves, strict=True))
    assert indexes == list(range(WRITERS * ENTRIES_EACH))
    assert sorted(sealed) == entries
    assert sealed != entries  # Or a cursor on the ids would have done.
    assert console.ok("audit", "check").startswith("Verified. Entries: 1,200.")


def test_after_a_restore_the_console_refuses_to_sign_until_an_admin_restarts_the_log(console, tmp_path):
    database, head = console.home / "console.sqlite3", tmp_path / "head"
    (policy := tmp_path / "policy.toml").write_text(policy_text())
    console.ok("policy", "apply", policy)
    head.write_text(console.ok("audit", "head"))
    with closing(sqlite3.connect(database)) as live, closing(sqlite3.connect(tmp_path / "backup")) as backup:
        live.backup(backup)
    console.ok("audit", "rotate")
    (lost := tmp_path / "lost").write_text(console.ok("audit", "head"))
    for file in console.home.glob("console.sqlite3-*"):
        file.unlink()
    shutil.copy(tmp_path / "backup", database)

    assert "truncated: a head of 2 entries was signed, but the database has 1" in error_line(
        console.run("audit", "head")
    )
    assert console.run("audit", "status").returncode == 1
    console.ok("audit", "restart", "--reason", "Restored last night's backup")
    assert console.ok("audit", "head").split()[0] != head.read_text().split()[0]
    console.ok("audit", "check", "--since-head", head)
    done = console.run("audit", "check", "--since-head", lost)
    assert (done.returncode, "rewritten" in done.stderr) == (1, True)


def test_entries_and_runs_from_before_sealing_are_sealed(console, tmp_path):
    (journal := tmp_path / "journal.jsonl").write_text(interrupted().text)
    console.ok("import", journal)
    with closing(sqlite3.connect(console.home / "console.sqlite3")) as database:
        (applied,) = database.execute("SELECT name FROM django_migrations WHERE name LIKE '%_sealed_log'").fetchone()
    before = f"{int(applied[:4]) - 1:04}"
    subprocess.run([sys.executable, ROOT / "manage.py", "migrate", "recovery", before], env=console.env, check=True)
    assert console.ok("audit", "check") == "Verified. Entries: 3. Heads: 1. Journal records: 3.\n"


def test_retention_leaves_nothing_in_the_databases_files(console, tmp_path):
    (policy := tmp_path / "policy.toml").write_text(policy_text('retain_for = "1d"'))
    journal = interrupted().dispatched(arguments={"to": "Zebedee"}).completed().add("run.completed")
    (tmp_path / "journal.jsonl").write_text(journal.text)
    console.ok("policy", "apply", policy)
    console.ok("import", tmp_path / "journal.jsonl")
    assert "Hold 1 is on refunds" in console.ok("retention", "hold", "--workflow", "refunds", "--reason", "Case 12")
    assert "legal hold 1: Case 12" in console.ok("retention", "apply")
    console.ok("retention", "release", "1", "--reason", "Settled")
    assert "Would erase 1 run" in console.ok("retention", "apply", "--dry-run")
    assert "Zebedee" in console.ok("runs", "--json")
    assert "Erased 1 run" in console.ok("retention", "apply")
    assert not any(b"ebedee" in file.read_bytes() for file in console.home.glob("console.sqlite3*"))
    console.ok("audit", "check")
