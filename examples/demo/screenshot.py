"""Takes the README's picture: `python -m examples.demo.screenshot`. Needs Chromium and the `dev` extra."""

import argparse
import shutil
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from examples.demo.processes import ROOT
from examples.demo.stage import Demo, staged


def open_the_conflict(page: Page, demo: Demo) -> None:
    page.goto(demo.url)
    page.get_by_label("User name").fill("operator")
    page.get_by_label("Password").fill(demo.passwords["operator"])
    page.get_by_role("button", name="Sign in").click()
    page.locator("#list").get_by_role("link").filter(has_text="return-2093").click()
    page.get_by_text("The destination has").first.wait_for()
    page.reload()  # The list and its counts refresh less often than the item.


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m examples.demo.screenshot", description="Photograph the demo.")
    parser.add_argument("file", type=Path, nargs="?", default=ROOT / "docs" / "images" / "console.png")
    parser.add_argument("--chromium", default="chromium", metavar="PROGRAM")
    given = parser.parse_args()
    if not (chromium := shutil.which(given.chromium)):
        parser.error(f"{given.chromium} was not found; name the browser with --chromium")
    with staged() as demo, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1360, "height": 1020})
        open_the_conflict(page, demo)
        page.screenshot(path=given.file)
    print(given.file)


if __name__ == "__main__":
    main()
