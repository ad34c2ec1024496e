"""A folder dropped on the Import page, in a browser."""

import shutil
from pathlib import Path

from playwright.sync_api import expect

from tests.support.journals import interrupted

PASSWORD, PATIENCE_MS = "a long phrase", 60_000
KILLED = Path(__file__).parents[1] / "data/samples/langgraph/approved_killed_after_effect"


def drop(page, field, path):
    box, browser = field.bounding_box(), page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        browser.send("Input.dispatchDragEvent", {"type": step, "x": box["x"] + 40, "y": box["y"] + 30, "data": data})


def test_a_dropped_folder_is_imported_with_its_subfolders(tmp_path, console, page):
    night = tmp_path / "night"
    shutil.copytree(KILLED, night / ("März " * 25).strip(), ignore=shutil.ignore_patterns("*.json"))
    for number in range(110):  # More than a form may send, and than a browser lists at once.
        (night / f"{number}.jsonl").write_text(interrupted(f"run-{number}").text)
    console.ok("user", "add", "me", "--role", "operator", "--password-stdin", stdin=PASSWORD)
    with console.serve() as server:
        page.goto(f"{server.url}/import/")
        page.locator("[name=username]").fill("me")
        page.locator("[name=password]").fill(PASSWORD)
        page.get_by_role("button", name="Sign in").click()
        field = page.get_by_label("Files", exact=True)
        field.wait_for()
        page.wait_for_load_state()
        drop(page, field, night)
        expect(field).to_have_value("C:\\fakepath\\night.tar", timeout=PATIENCE_MS)
        page.get_by_role("button", name="Import files").click()
        expect(page.get_by_text("März/checkpoints.sqlite")).to_be_visible(timeout=PATIENCE_MS)
        expect(page.locator(".entries .notice.warn, .entries .problem")).to_have_count(0)
        expect(page.get_by_text("night.tar/night/")).to_have_count(111)
