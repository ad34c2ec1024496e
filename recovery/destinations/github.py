"""Issues and comments on GitHub. Its lists lag by no stated bound, so a miss proves nothing."""

import re
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from recovery.destinations.base import Access, Account, ScanningKind, matching
from recovery.destinations.errors import Unaskable, Unreadable
from recovery.destinations.http.settings import DEFAULT_MAX_PAGES, TRANSPORT, base_url, require_https
from recovery.destinations.plans import Plan, lower_case, search_value
from recovery.destinations.scans import Listing, Scan, Sought, required, share
from recovery.domain import fields as f
from recovery.domain.errors import BadInput
from recovery.domain.lookups import Check, Question, Reading, pick
from recovery.domain.policy import Destination
from recovery.domain.times import format_time
from recovery.domain.values import Json, JsonObject, as_text

if TYPE_CHECKING:
    from recovery.destinations.http.client import Client, Response

API_VERSION = "2022-11-28"
SECONDARY_LIMIT_WAIT_SECONDS = 60

_MARKER = re.compile(r"<!-- action-id: (\S+) -->")
_FIELDS = {"issue": ("title", "body", "labels", "assignees"), "comment": ("issue_number", "body")}
_LIST = {"id": "html_url", "stamp": "stamp", "time": "created_at", "items": ".", "paging": {"style": "link"}}
_CANNOT_PROVE = Check("not_met", "GitHub's lists can lag, and its issues and comments can be edited or deleted")


def _text(value: Json) -> Json:
    return _MARKER.sub("", value).replace("\r\n", "\n").strip() if isinstance(value, str) else value


def _names(value: Json) -> Json:
    return sorted({as_text(each).lower() for each in (value if isinstance(value, list) else [value])})


class GitHub(ScanningKind):
    SETTINGS = TRANSPORT | {
        "repositories": f.list_of(matching(r"[\w-]+/(?!\.\.?$)[\w.-]+", "must be written owner/name")),
        "author": matching(r"[\w-]+(\[bot\])?", "must be the login that the agent writes as"),
        "url?": base_url,
        "max_pages?": f.position,
    }
    DEFAULTS = {"url": "https://api.github.com", "timeout": timedelta(seconds=30), "max_bytes": 32 * 2**20}
    NEEDS_CREDENTIAL = True

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        require_https(self.settings)
        self._repositories: list[str] = self.settings["repositories"]
        if not self._repositories:
            raise BadInput("`repositories` must name at least one")

    def plan(self, lookup: JsonObject) -> Plan:
        kind = f.shaped({"object": f.one_of(*_FIELDS)})(lookup)["object"]
        own = {"object": f.one_of(*_FIELDS), "repository_argument?": f.name}
        plan = Plan.parse_fixed(lookup, own, _LIST, f.one_of(*_FIELDS[kind]))
        if len(self._repositories) > 1 and "repository_argument" not in plan.table:
            raise BadInput("`repository_argument` is missing, and the destination has several repositories")
        spellings = {"title": _text, "body": _text, "labels": _names, "assignees": _names}
        return replace(plan, spellings=spellings, unstored=("body",))

    def read_many(self, plan: Plan, questions: Sequence[Question], access: Access) -> list[Reading | Exception]:
        # No access to a repository is a 404, so a list that can be read is its own control read.
        control = Check("checked", "the credential can read the repository")
        blank = replace(self.blank_reading(), authoritative=_CANNOT_PROVE, control=control)
        soughts = [Sought.start(plan, question, blank) for question in questions]
        with self._connect(access) as client:
            for sought, listing in share(
                soughts,
                lambda each: (self._repository(plan, each.question), required(each.window_to_now)),
                lambda scan: self._list(client, plan, scan),
            ):
                sought.take_from(listing, plan.business_fields)
        return [each.result for each in soughts]

    def account(self, access: Access) -> Account:
        from recovery.destinations.http.client import Forbidden

        with self._connect(access) as client:
            try:
                login = pick(client.get(self.settings["url"] + "/user").body, "login")
            except Forbidden:
                login = "an app"  # An installation's token has no user.
            if not isinstance(login, str):
                raise Unreadable("the control read names no account")
            for repository in self._repositories:
                client.renew()
                seen = pick(client.get(f"{self.settings['url']}/repos/{repository}").body, "full_name")
                if lower_case(seen) != repository.lower():
                    return Account.wrong(login, f"the credential does not see {repository}")
        return Account(login, Check("checked", f"the credential sees {', '.join(self._repositories)}"))

    def _repository(self, plan: Plan, question: Question) -> str:
        if not (argument := plan.table.get("repository_argument")):
            return self._repositories[0]
        given = as_text(search_value(question.arguments, argument)).lower()
        named = [each for each in self._repositories if given in (each.lower(), each.lower().partition("/")[2])]
        if len(named) != 1:
            raise Unaskable(f"`{argument}` does not name one of the destination's `repositories`")
        return named[0]

    def _list(self, client: "Client", plan: Plan, scan: Scan) -> Listing:
        from recovery.destinations.http.search import NotThere, read_pages

        repository, author = self._repository(plan, scan.members[0].question), self.settings["author"]
        since = format_time(required(scan.window)[0].replace(microsecond=0))
        # `since` means last updated. The comments of the whole repository show one that went to the wrong issue.
        path, query = "issues/comments", {"since": since, "sort": "created", "direction": "desc", "per_page": 100}
        if plan.table["object"] == "issue":
            path, query = "issues", query | {"state": "all", "creator": author}
        client.renew(scan.factor)
        url = f"{self.settings['url']}/repos/{repository}/{path}?{urlencode(query)}"
        try:
            read = read_pages(client, plan, url, scan.factor * self.settings.get("max_pages", DEFAULT_MAX_PAGES))
        except NotThere:
            reason = f"the credential does not see {repository}, so this may be another account"
            raise Unreadable(reason, fault="credential" if len(self._repositories) == 1 else "") from None
        # Anyone can copy a marker, and the list of issues holds pull requests too.
        ours = (each for each in read.items if lower_case(pick(each, "user.login")) == author.lower())
        return Listing(plan, (_shown(each) for each in ours if "pull_request" not in each), complete=read.complete)

    def _connect(self, access: Access) -> "Client":
        from recovery.destinations.http.client import Client

        headers = {
            "Authorization": f"Bearer {access.secret}",
            "Accept": "application/vnd.github+json",
            "X-GitHub-Api-Version": API_VERSION,
        }
        return Client(self.settings, headers, self.timeout_seconds, access.pace, _refusal)


def _shown(item: JsonObject) -> JsonObject:
    body = item.get("body") or ""
    shown: JsonObject = {key: item[key] for key in ("id", "number", "html_url", "state", "created_at") if key in item}
    # The last marker, since a body may quote an earlier one.
    shown |= {"body": _text(body), "stamp": next(reversed(_MARKER.findall(body)), None)}
    if "issue_url" in item:
        return shown | {"issue_number": int(item["issue_url"].rpartition("/")[2])}
    labels = [each if isinstance(each, str) else each["name"] for each in item.get("labels") or ()]
    assignees = [each["login"] for each in item.get("assignees") or ()]
    return shown | {"title": _text(item.get("title")), "labels": _names(labels), "assignees": _names(assignees)}


def _refusal(response: "Response") -> Unreadable:
    """Either rate limit may come as 403 or as 429, with or without a time."""
    from recovery.destinations.http.client import LONGEST_RETRY_AFTER_SECONDS, refusal

    error, spent = refusal(response), response.headers.get("X-RateLimit-Remaining") == "0"
    limited = error.fault == "rate_limit" or (response.status == 403 and (spent or b"rate limit" in response.content))
    if not limited:
        return error
    wait, reset = error.retry_after, response.headers.get("X-RateLimit-Reset", "")
    if wait is None and spent and reset.isdecimal():
        wait = min(max(float(reset) - time.time(), 1), LONGEST_RETRY_AFTER_SECONDS)
    return Unreadable(f"{error}: rate limited", fault="rate_limit", retry_after=wait or SECONDARY_LIMIT_WAIT_SECONDS)
