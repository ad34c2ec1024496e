"""The real server and its worker, in a browser."""

import sqlite3
from contextlib import closing

from playwright.sync_api import expect

from tests.support.console import Console
from tests.support.journals import interrupted
from tests.support.processes import wait_for

SECRET, PASSWORD, PATIENCE_MS = "hunter2-very-secret", "a long phrase", 60_000


def test_an_upload_and_a_source_are_imported_and_no_secret_is_left(tmp_path, page):
    temporary, agents, journal = tmp_path / "temporary", tmp_path / "agents", tmp_path / "journal.jsonl"
    for folder in (temporary, agents):
        folder.mkdir()
    journal.write_text(interrupted("uploaded").dispatched(arguments={"password": SECRET}).text + "\n" * 3_000_000)
    (agents / "a.jsonl").write_text(interrupted("polled").text)
    console = Console(tmp_path / "home", TMPDIR=temporary, RECOVERY_SOURCE_ROOTS=agents)
    console.ok("user", "add", "me", "--role", "operator", "--role", "admin", "--password-stdin", stdin=PASSWORD)
    with console.serve() as server:
        page.goto(f"{server.url}/import/")
        page.locator("[name=username]").fill("me")
        page.locator("[name=password]").fill(PASSWORD)
        page.get_by_role("button", name="Sign in").click()
        page.get_by_label("Files", exact=True).set_input_files(journal)
        page.get_by_role("button", name="Import files").click()
        expect(page.get_by_role("link", name="uploaded")).to_be_visible(timeout=PATIENCE_MS)

        page.get_by_role("link", name="Sources").click()
        page.get_by_label("Name").fill("agents")
        page.get_by_label("Location").fill(str(agents))
        page.get_by_role("button", name="Add source").click()
        expect(page.locator("#sources")).to_contain_text("Working", timeout=PATIENCE_MS)

        assert [run["run"] for run in console.json("runs")["runs"]] == ["uploaded", "polled"]
        with closing(sqlite3.connect(console.home / "console.sqlite3")) as database:
            assert database.execute("SELECT count(*) FROM recovery_uploadpart").fetchone() == (0,)
        wait_for(lambda: not list(temporary.glob("recovery-*")), "the scratch folder to go")
        assert not any(SECRET.encode() in path.read_bytes() for path in console.home.iterdir() if path.is_file())
