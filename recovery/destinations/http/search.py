"""Look-ups over HTTP: by stamp, then by business fields, then the control read."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from recovery.destinations.base import Account, met_server_error
from recovery.destinations.errors import Unaskable, Unreadable
from recovery.destinations.http.client import Client, Forbidden, Reply
from recovery.destinations.http.paging import LostTrack, Page, first_url, next_url
from recovery.destinations.http.settings import DEFAULT_MAX_PAGES
from recovery.destinations.http.templates import fill, placeholders, uses_window
from recovery.destinations.plans import Plan
from recovery.destinations.scans import Listing, Scan, Sought, Window, share
from recovery.domain.lookups import MISSING, Check, Question, Reading, agree, pick
from recovery.domain.values import Json, JsonObject, as_text

CACHED = "the reply came from a cache"


class NotThere(Unreadable):
    """A 404 that policy does not explain."""


def read_pages(client: Client, plan: Plan, url: str, max_pages: int) -> Listing:
    """Every item of the list at `url`, by the plan's `items`, `paging` and `missing`."""
    paging = plan.table.get("paging", {"style": "none"})
    following: str | None = first_url(paging, url)
    items: dict[str, Json] = {}  # By id, since pages overlap when the list grows meanwhile.
    doubt = None
    for number in range(max_pages):
        reply = client.get(url := following or "")
        doubt = CACHED if reply.cached else doubt
        if number == 0 and _says_missing(plan, reply):
            return Listing(plan, [], complete=True, doubt=doubt)
        page = _items(plan, reply)
        items |= page
        try:
            following = next_url(paging, Page(url, number, reply.body, reply.next_link, next(reversed(page), None)))
        except LostTrack:
            break
        if following is None:
            break
    return Listing(plan, items.values(), complete=following is None, doubt=doubt)


def read_control(client: Client, settings: JsonObject) -> Account:
    control = settings["control"]
    reply = client.get(settings["url"] + control["path"])
    if reply.status != 200:
        raise Unreadable(f"the control read gave HTTP {reply.status}", fault="credential")
    seen = {name: pick(reply.body, name) for name in control["expect"]}
    shown = ", ".join(f"{name} {as_text(value)}" for name, value in seen.items() if value is not MISSING)
    if unmet := _unmet(control["expect"], reply.body):
        return Account.wrong(shown, f"the control read does not show the expected `{unmet}`")
    return Account(shown, Check("checked", f"the control read shows {shown}"), cached=reply.cached)


class Search:
    def __init__(self, client: Client, settings: JsonObject, plan: Plan) -> None:
        self._client = client
        self._settings = settings
        self._plan = plan
        self._several = False

    def read(self, questions: Sequence[Question], blank: Reading) -> list[Reading | Exception]:
        self._several = len(questions) > 1
        blank = replace(blank, authoritative=self._authoritative())
        soughts = [Sought.start(self._plan, each, replace(blank, at_rest=self._at_rest(each))) for each in questions]
        self._by_stamp([each for each in soughts if each.reading.by_stamp])
        if self._plan.business_fields:
            self._by_fields([each for each in soughts if not each.failure and not each.reading.hits])
        # Last, since a credential that has just expired can make a search look empty.
        if "control" in self._settings and not all(each.failure for each in soughts):
            account = self._control()
            for sought in soughts:
                sought.reading = replace(sought.reading, control=account.confirmed())
                if account.cached:
                    sought.doubt(CACHED)
        return [each.result for each in soughts]

    def _by_stamp(self, soughts: list[Sought]) -> None:
        template = self._plan.table.get("by_stamp", "")
        for sought, listing in share(
            soughts, lambda each: _want(template, each, each.window_to_now), lambda scan: self._scan(template, scan)
        ):
            sought.take(listing, hits := listing.stamped(sought.question))
            if not hits and not self._plan.business_fields:
                sought.take(listing, listing.unstamped(sought.question), self._plan.required)
            if not hits and listing.mentions(sought.question.stamp or ""):
                sought.doubt(f"a result holds the stamp, but not in `{self._plan.table['stamp']}` as it was sent")
            elif len(listing.items) > len(hits) and "stamp" in placeholders(template):
                sought.doubt("the search by stamp gave results that do not carry it")

    def _by_fields(self, soughts: list[Sought]) -> None:
        template, names = self._plan.table["by_fields"], self._plan.business_fields
        for sought, listing in share(
            soughts, lambda each: _want(template, each, each.window), lambda scan: self._scan(template, scan)
        ):
            sought.take(listing, listing.alike(sought.question, names), names)
        for sought in soughts:
            if sought.reading.by_stamp and isinstance(sought.failure, Unaskable):
                sought.failure = None

    def _scan(self, template: str, scan: Scan) -> Listing:
        if self._several:
            self._client.renew(scan.factor)
        url = self._settings["url"] + fill(template, scan.members[0].question, scan.window)
        pages = scan.factor * self._settings.get("max_pages", DEFAULT_MAX_PAGES)
        try:
            return read_pages(self._client, self._plan, url, pages)
        except Forbidden as error:
            if not placeholders(template) or "control" not in self._settings:
                raise
            # The credential is good, so it is what this action asks for that is out of its reach.
            self._control().confirmed()
            raise Unreadable(str(error)) from None

    def _control(self) -> Account:
        if self._several:
            self._client.renew()
        return read_control(self._client, self._settings)

    def _authoritative(self) -> Check:
        if "promise" not in self._settings:
            return Check("not_met", "the service's owner has not promised that a miss is final")
        return Check("assumed", f"every page was read, and {self._settings['promise']['by']} promises no index or lag")

    def _at_rest(self, question: Question) -> Check | None:
        covered = self._settings.get("promise", {}).get("covers_server_errors")
        return None if covered else met_server_error(question)


def _want(template: str, sought: Sought, window: Window) -> tuple[Hashable, Window]:
    """Questions share a scan if their paths differ only in the window."""
    return fill(template, sought.question, window, blank_window=True), window if uses_window(template) else None


def _says_missing(plan: Plan, reply: Reply) -> bool:
    missing = plan.table.get("missing")
    return bool(missing and reply.status == missing["status"] and not _unmet(missing["expect"], reply.body))


def _items(plan: Plan, reply: Reply) -> dict[str, Json]:
    if reply.status == 404:
        raise NotThere("HTTP 404, without the body that means there is no such action")
    if reply.body is MISSING:
        raise Unreadable("the reply is not JSON")
    items = pick(reply.body, plan.table["items"]) if "items" in plan.table else [reply.body]
    if not isinstance(items, list):
        raise Unreadable(f"the reply has no list at `{plan.table['items']}`")
    by_id = {plan.id_of(item): item for item in items}
    if len(by_id) < len(items):
        raise Unreadable(f"two results have the same `{plan.table['id']}`, so it is not their id")
    return by_id


def _unmet(expected: JsonObject, body: Json) -> str | None:
    return next((name for name, value in expected.items() if not agree(value, pick(body, name))), None)
