"""One look-up over HTTP: by stamp, then by business fields, then the control read."""

import re
from dataclasses import replace

from recovery.destinations.errors import Unaskable, Unreadable
from recovery.destinations.http.client import Client, Reply
from recovery.destinations.http.paging import LostTrack, Page, first_url, next_url
from recovery.destinations.http.templates import Window, fill, placeholders
from recovery.destinations.plans import Plan
from recovery.domain.lookups import MISSING, Check, Hit, Question, Reading, agree, pick
from recovery.domain.times import CLOCK_SKEW
from recovery.domain.values import Json, JsonObject, as_text

DEFAULT_MAX_PAGES = 20

_SERVER_ERROR = re.compile(
    r"(?<!\d)5(\d\d|xx)(?![0-9a-z])|server.?error|bad.?gateway|service.?unavailable|gateway.?time",
    re.IGNORECASE,
)


class Search:
    def __init__(self, client: Client, settings: JsonObject, plan: Plan, question: Question) -> None:
        self._client = client
        self._settings = settings
        self._plan = plan
        self._question = question
        self._complete = True
        self._doubt: str | None = None  # Why a miss in these replies cannot be trusted.

    def read(self, blank: Reading) -> Reading:
        window = self._question.window(blank.settle)
        reading = replace(blank, by_stamp=self._plan.by_stamp(self._question))
        hits = self._stamped(window) if reading.by_stamp else []
        if self._plan.business_fields and not hits:
            try:
                hits = self._hits(self._plan.table["by_fields"], window)
                reading = replace(reading, business_fields=self._plan.business_fields)
            except Unaskable:
                if not reading.by_stamp:
                    raise
        # Last, since a credential that has just expired can make a search look empty.
        if "control" in self._settings:
            reading = replace(reading, control=self._control(self._settings["control"]))
        return replace(
            reading, hits=hits, complete=self._complete, authoritative=self._authoritative(), at_rest=self._at_rest()
        )

    def _stamped(self, window: Window) -> list[Hit]:
        template, stamp = self._plan.table["by_stamp"], self._question.stamp or ""
        # A stamped effect is ours however late it came, so a scan runs up to now.
        hits = self._hits(template, window and (window[0], max(window[1], self._question.now + CLOCK_SKEW)))
        others = [hit for hit in hits if hit.stamp != stamp]
        if any(stamp in as_text(hit.result) for hit in others):
            self._doubt = f"a result holds the stamp, but not in `{self._plan.table['stamp']}`"
        elif others and "stamp" in placeholders(template):
            self._doubt = "the search by stamp gave results that do not carry it"
        return [hit for hit in hits if hit.stamp == stamp]

    def _hits(self, template: str, window: Window) -> list[Hit]:
        paging = self._plan.table.get("paging", {"style": "none"})
        url = first_url(paging, self._settings["url"] + fill(template, self._question, window))
        hits: dict[str, Hit] = {}  # By id, since pages overlap when the list grows meanwhile.
        for number in range(self._settings.get("max_pages", DEFAULT_MAX_PAGES)):
            reply = self._get(url)
            if number == 0 and self._says_missing(reply):
                return []
            page = [self._plan.hit(item, self._question) for item in self._items(reply)]
            if len({hit.id for hit in page}) < len(page):
                raise Unreadable(f"two results have the same `{self._plan.table['id']}`, so it is not their id")
            hits.update((hit.id, hit) for hit in page)
            try:
                following = next_url(paging, Page(url, number, reply.body, reply.next_link, _last_id(page)))
            except LostTrack:
                break
            if following is None:
                return list(hits.values())
            url = following
        self._complete = False
        return list(hits.values())

    def _get(self, url: str) -> Reply:
        reply = self._client.get(url)
        if reply.cached:
            self._doubt = "the reply came from a cache"
        return reply

    def _says_missing(self, reply: Reply) -> bool:
        missing = self._plan.table.get("missing")
        return bool(missing and reply.status == missing["status"] and not _unmet(missing["expect"], reply.body))

    def _items(self, reply: Reply) -> list[Json]:
        if reply.status == 404:
            raise Unreadable("HTTP 404, without the body that means there is no such action")
        if reply.body is MISSING:
            raise Unreadable("the reply is not JSON")
        if "items" not in self._plan.table:
            return [reply.body]
        items = pick(reply.body, self._plan.table["items"])
        if not isinstance(items, list):
            raise Unreadable(f"the reply has no list at `{self._plan.table['items']}`")
        return items

    def _control(self, control: JsonObject) -> Check:
        reply = self._get(self._settings["url"] + control["path"])
        if reply.status != 200:
            raise Unreadable(f"the control read gave HTTP {reply.status}")
        if unmet := _unmet(control["expect"], reply.body):
            raise Unreadable(f"the control read does not show the expected `{unmet}`, so this may be another account")
        shown = ", ".join(f"{name} {as_text(value)}" for name, value in control["expect"].items())
        return Check("checked", f"the control read shows {shown}")

    def _authoritative(self) -> Check:
        if "promise" not in self._settings:
            return Check("not_met", "the service's owner has not promised that a miss is final")
        if self._doubt:
            return Check("not_met", self._doubt)
        return Check("assumed", f"every page was read, and {self._settings['promise']['by']} promises no index or lag")

    def _at_rest(self) -> Check | None:
        covered = self._settings.get("promise", {}).get("covers_server_errors")
        if not covered and any(_SERVER_ERROR.search(error) for error in self._question.errors):
            return Check("not_met", "the request met a server error, so the service may still complete it")
        return None


def _last_id(page: list[Hit]) -> str | None:
    return page[-1].id if page else None


def _unmet(expected: JsonObject, body: Json) -> str | None:
    return next((name for name, value in expected.items() if not agree(value, pick(body, name))), None)
