"""Backing up, restoring and moving the embedded store, with the real commands."""

import json
import shutil
import sqlite3
from contextlib import closing, suppress

import psycopg
import pytest

import recovery_client
from tests.live import harness
from tests.stack.agents import Agent
from tests.support.console import Console, error_line
from tests.support.journals import interrupted

pytestmark = pytest.mark.slow


@pytest.fixture
def stage(tmp_path):
    with harness.site(tmp_path) as site, harness.stage(site, tmp_path) as made:
        made.policy(**harness.PATIENT)
        yield made


@pytest.fixture(scope="module")
def backup(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backup")
    console = Console(folder / "home")
    (folder / "run.jsonl").write_text(interrupted().text)
    console.ok("import", folder / "run.jsonl")
    console.ok("backup", folder / "backup.sqlite3")
    return folder / "backup.sqlite3"


def in_doubt(console):
    return [run["run"] for run in console.json("runs")["runs"] if "restored" in json.dumps(run["checks"]["effects"])]


def test_a_backup_of_a_serving_console_is_restored_with_its_worker_fenced(stage, tmp_path):
    console, agent, file = stage.site.console, Agent(stage), tmp_path / "backup.sqlite3"
    with suppress(recovery_client.Fenced), agent.run("restored"):
        agent.refund("remembered")
        console.ok("backup", file)
        agent.refund("forgotten")
        assert "is in use" in error_line(console.run("restore", file))
        with stage.site.outage():
            assert "1 unfinished run put in doubt" in console.ok("restore", file)
        with pytest.raises(recovery_client.Fenced):
            agent.refund("stale")
    assert [refund["order_id"] for refund in stage.paid()] == ["remembered", "forgotten"]
    assert in_doubt(console) == ["restored"]
    assert file.stat().st_mode & 0o777 == 0o600
    (kept,) = console.home.glob("console.sqlite3.before-*Z")
    with closing(sqlite3.connect(kept)) as before:
        assert before.execute("SELECT count(*) FROM recovery_action").fetchone() == (2,)


def test_a_backup_that_is_copied_into_place_is_fenced_too(console, backup):
    console.home.mkdir()
    shutil.copy(backup, console.home / "console.sqlite3")
    assert in_doubt(console) == ["order-1042"]


def test_a_file_that_is_no_whole_backup_changes_nothing(console, backup, tmp_path):
    console.ok("restore", backup)
    before, file = (console.home / "console.sqlite3").read_bytes(), tmp_path / "given"

    def changed(statement):
        shutil.copy(backup, file)
        with closing(sqlite3.connect(file)) as store, store:
            store.execute(statement)
        return file.read_bytes()

    refusals = {
        "is not a console's store or backup": b"\x1f\x8b",
        "is damaged": backup.read_bytes()[:20_000],
        "but not a console's": changed("DROP TABLE recovery_storedrecord"),
        "a newer version": changed("INSERT INTO django_migrations VALUES (999, 'recovery', '9999_later', '')"),
    }
    for words, content in refusals.items():
        file.write_bytes(content)
        assert words in error_line(console.run("restore", file))
    assert (console.home / "console.sqlite3").read_bytes() == before
    assert "exists already" in error_line(console.run("backup", file))


def test_a_move_keeps_every_row_and_a_live_agent_goes_on(stage, postgres):
    site, agent, url = stage.site, Agent(stage), postgres.new_database()
    embedded, moved = Console(site.console.home), Console(site.console.home, DATABASE_URL=url)
    with agent.run("moved"):
        agent.refund("before")
        stage.wait("moved", lambda run: [action["outcome"] for action in run["actions"]] == ["completed"])
        with site.outage():
            moved.ok("move")
            with closing(sqlite3.connect(moved.home / "console.sqlite3")) as old, psycopg.connect(url) as new:
                for (table,) in old.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
                    count = f"SELECT count(*) FROM {table}"
                    assert table == "sqlite_sequence" or old.execute(count).fetchone() == new.execute(count).fetchone()
            assert "no difference" in moved.ok("rebuild")
            site.console = moved
        agent.refund("before")
        agent.refund("after")
    assert [refund["order_id"] for refund in stage.paid()] == ["before", "after"]
    assert stage.run("moved")["state"] == "completed"
    assert "holds a console already" in error_line(moved.run("move"))
    assert in_doubt(embedded) == ["moved"], "the file that was left behind no longer knows what is sent"
