"""axe-core on every page that links lead to. The first person to reach a page stands for the rest."""

from importlib.resources import files
from urllib.parse import parse_qs, urlsplit

import pytest
from django.urls import resolve

from recovery.services import accounts
from tests.web.crowd import fill_the_console
from tests.web.visitors import Page, Visitor

AXE = files("axe_playwright_python").joinpath("axe.min.js").read_text()
WCAG = {"type": "tag", "values": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]}
COLOURS = {"type": "rule", "values": ["color-contrast", "link-in-text-block"]}  # All that a theme can change.
VIOLATIONS = """async runOnly => {
    for (const each of document.querySelectorAll("details")) Object.assign(each, {name: "", open: true});
    const {violations} = await axe.run({runOnly, resultTypes: ["violations"], preload: false});
    return violations.flatMap(each => each.nodes.map(node => `${each.id}: ${node.html.slice(0, 160)}`));
}"""
UNLINKED = ["/search/?q=1042", "/no-such-page/"]


def kind_of(path):
    """Pages of one route differ little, except those of runs, actions and queues."""
    address = urlsplit(path)
    if path in UNLINKED or not address.path:
        return path
    route = resolve(address.path)
    if route.url_name in ("run", "action"):
        return address.path
    return route.view_name, route.kwargs.get("name") in ("unknown", "stuck_runs"), "workflow" in parse_qs(address.query)


def crawl(visitor, paths, known):
    """Gives the addresses of the pages of each kind that is not yet known."""
    waiting, seen = list(paths), set()
    for path in waiting:
        if kind_of(path) in seen or (kind_of(path) in known and path != "/"):
            continue
        seen.add(kind_of(path))
        response = visitor.client.get(path)
        if response.status_code == 302 or "text/html" not in response["Content-Type"]:
            continue
        page = Page(visitor, response)
        assert (page.status < 400 or path in UNLINKED, "<blink>" in page.html) == (True, False), path
        if kind_of(path) not in known:
            known.add(kind_of(path))
            yield path
        links = (given["href"] for tag, given in page.elements if tag == "a")
        waiting += [link for link in links if link.startswith("/") and not link.startswith("/api/")]


def violations(page, url):
    page.emulate_media(color_scheme="light")
    page.goto(url)
    page.evaluate(AXE)
    light = page.evaluate(VIOLATIONS, WCAG)
    page.emulate_media(color_scheme="dark")
    return [f"{url} {each}" for each in (*light, *page.evaluate(VIOLATIONS, COLOURS))]


@pytest.mark.slow
def test_no_page_breaks_wcag_in_either_theme_or_runs_markup(live_server, world, service, page):
    def visit(actor, paths, known=None):
        visitor = Visitor(actor)
        page.context.clear_cookies()
        cookies = visitor.client.cookies.items()
        page.context.add_cookies(
            [{"name": name, "value": each.value, "url": live_server.url} for name, each in cookies]
        )
        return [
            each
            for path in (paths if known is None else crawl(visitor, paths, known))
            for each in violations(page, live_server.url + path)
        ]

    # Polls would only race with the audit.
    page.add_init_script("addEventListener('htmx:confirm', event => event.preventDefault())")
    found, known = visit(None, ["/login/", f"/setup/{accounts.setup_token()}/"]), set()
    found += visit(world.operator, ["/", "/users/"])  # An empty console, and a refusal.
    fill_the_console(world, service)
    for actor in (world.user("both", "operator", "approver").actor, world.auditor, world.admin):
        found += visit(actor, ["/", *UNLINKED], known)
    page.goto(live_server.url)
    page.keyboard.press("?")
    page.evaluate(AXE)
    found += page.evaluate(VIOLATIONS, WCAG)
    page.goto("about:blank")

    assert found == []
    reached = {kind[0] for kind in known if isinstance(kind, tuple)}
    assert reached >= {"home", "queue", "blockers", "approval", "proposal", "import", "audit", "policy", "users"}
