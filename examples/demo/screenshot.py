"""Takes the pictures in docs/images from the demo: `make screenshots`. Needs Chromium and the `dev` extra."""

import argparse
import io
import shutil
from dataclasses import dataclass

from PIL import Image
from playwright.sync_api import Browser, sync_playwright

from examples.demo.processes import ROOT
from examples.demo.stage import Demo, staged

FOLDER = ROOT / "docs" / "images"
PHONE = (390, 844)


@dataclass(frozen=True)
class Shot:
    name: str
    user: str
    path: str
    clicks: tuple[str, ...] = ()  # Playwright selectors, clicked in turn.
    shows: str = ""  # Text to wait for.
    size: tuple[int, int] = (1360, 860)


def row(text: str) -> str:
    return f"#list a:has-text('{text}')"


SHOTS = [
    Shot("console", "operator", "/queues/unknown/", (row("return-2093"),), "The destination has", (1360, 1060)),
    Shot("overview", "operator", "/", size=(1360, 1160)),
    Shot("run", "operator", "/queues/ready/", shows="What the worker will be told"),
    Shot("blockers", "operator", "/blockers/", size=(1360, 620)),
    Shot("approval", "approver", "/queues/expired/", (row("return-2051"),), "Approve now", PHONE),
    Shot("bulk", "operator", "/queues/stuck_runs/", ("#bulk [value=all]",), "would be refused"),
    Shot("admin-user", "admin", "/users/", ("main a:text-is('operator')",), "Roles and email"),
    Shot("admin-policy", "admin", "/policy/?from=1", ("button:text-is('Preview')",), "What this text would change"),
]


def take(browser: Browser, demo: Demo, shot: Shot) -> bytes:
    width, height = shot.size
    with browser.new_context(viewport={"width": width, "height": height}, timezone_id="UTC") as context:
        page = context.new_page()
        page.goto(demo.url.rstrip("/") + shot.path)
        page.get_by_label("User name").fill(shot.user)
        page.get_by_label("Password").fill(demo.passwords[shot.user])
        with page.expect_navigation():
            page.get_by_role("button", name="Sign in").click()
        for selector in shot.clicks:
            page.locator(selector).first.click()
            page.wait_for_load_state()
        if shot.shows:
            page.get_by_text(shot.shows).first.wait_for()
        page.mouse.move(0, 0)
        return page.screenshot()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m examples.demo.screenshot", description="Photograph the demo.")
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these pictures")
    parser.add_argument("--chromium", default="chromium", metavar="PROGRAM")
    given = parser.parse_args()
    if unknown := set(given.names) - {shot.name for shot in SHOTS}:
        parser.error(f"there is no picture called {', '.join(sorted(unknown))}")
    if not (chromium := shutil.which(given.chromium)):
        parser.error(f"{given.chromium} was not found; name the browser with --chromium")
    with staged() as demo, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        take(browser, demo, SHOTS[0])  # It waits for the look-ups, which change every count.
        for shot in (each for each in SHOTS if each.name in given.names or not given.names):
            # A palette makes the file a third of the size.
            picture = Image.open(io.BytesIO(take(browser, demo, shot))).convert("RGB")
            small = picture.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
            small.save(path := FOLDER / f"{shot.name}.png", optimize=True)
            print(path)


if __name__ == "__main__":
    main()
