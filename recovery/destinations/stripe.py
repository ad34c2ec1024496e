"""Payment intents and refunds at Stripe, read from its lists. Its search lags, so that is never used."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from recovery.destinations.base import Access, Account, ScanningKind, matching, met_server_error
from recovery.destinations.errors import Unreadable
from recovery.destinations.http.settings import DEFAULT_MAX_PAGES, TRANSPORT, base_url, require_https
from recovery.destinations.plans import Plan, lower_case
from recovery.destinations.scans import Listing, Scan, Sought, required, share
from recovery.domain import fields as f
from recovery.domain.lookups import Check, Question, Reading, pick
from recovery.domain.policy import Destination
from recovery.domain.values import Json, JsonObject, as_text

if TYPE_CHECKING:
    from recovery.destinations.http.client import Client, Response

API_VERSION = "2026-12-16.endive"
STAMP_KEY = "action_id"

_ENDED = {"succeeded": "found", "canceled": "failed"}
_STATUSES = {
    # An intent that needs a payment method is unpaid, but can still be confirmed.
    "payment_intent": _ENDED
    | dict.fromkeys(
        ("processing", "requires_action", "requires_capture", "requires_confirmation", "requires_payment_method"),
        "pending",
    ),
    "refund": _ENDED | {"pending": "pending", "requires_action": "pending", "failed": "failed"},
}
_LIST = {
    "id": "id",
    "time": "created",
    "status": "status",
    "items": "data",
    "paging": {"style": "after", "more": "has_more", "parameter": "starting_after"},
}
# These hold the intent's client secret, with which anyone could complete the payment.
_NEVER_STORED = ("client_secret", "next_action", "last_payment_error")
_KEY = re.compile(r"[rs]k_(live|test)_\w+", re.ASCII)
_NAMED_ACCOUNT = re.compile(r"on account '(acct_\w+)'")
_NETWORK_ERROR = re.compile(r"time.?out|timed out|connect|cancel", re.IGNORECASE)
_SDK_SERVER_ERROR = re.compile(r"api.?error", re.IGNORECASE)


class Stripe(ScanningKind):
    SETTINGS = TRANSPORT | {
        "account": matching(r"acct_\w+", "must be an account's id, like acct_1A2b3C"),
        "live": f.boolean,
        "connected?": f.boolean,
        "url?": base_url,
        "max_pages?": f.position,
    }
    DEFAULTS = {"url": "https://api.stripe.com", "timeout": timedelta(seconds=30), "max_bytes": 16 * 2**20}
    NEEDS_CREDENTIAL = True

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        require_https(self.settings)

    def plan(self, lookup: JsonObject) -> Plan:
        own = {"object": f.one_of(*_STATUSES), "stamp_key?": matching(r"[\w-]{1,40}", "must be a key of the metadata")}
        plan = Plan.parse_fixed(lookup, own, _LIST)
        stamp = f"metadata.{plan.table.get('stamp_key', STAMP_KEY)}"
        table = plan.table | {"stamp": stamp, "statuses": _STATUSES[plan.table["object"]]}
        return Plan(table, spellings={"currency": lower_case}, unstored=_NEVER_STORED)

    def read_many(self, plan: Plan, questions: Sequence[Question], access: Access) -> list[Reading | Exception]:
        blank = replace(self.blank_reading(), authoritative=Check("checked", "Stripe's list was read, not its search"))
        soughts = [Sought.start(plan, each, replace(blank, at_rest=_undecided(each))) for each in questions]
        with self._connect(access) as client:
            self._search(client, plan, soughts, to_now=True)
            # On a busy account the list up to now may be too long to reach an old attempt.
            cut_short = [each for each in soughts if not each.reading.complete and each.window != each.window_to_now]
            self._search(client, plan, [each for each in cut_short if each.reading.by_stamp], to_now=False)
            if not all(each.failure for each in soughts):
                control = self._control(client, access).confirmed()
                for sought in soughts:
                    sought.reading = replace(sought.reading, control=control)
        return [each.result for each in soughts]

    def account(self, access: Access) -> Account:
        with self._connect(access) as client:
            return self._control(client, access)

    def _search(self, client: "Client", plan: Plan, soughts: list[Sought], *, to_now: bool) -> None:
        for sought, listing in share(
            soughts,
            lambda each: ("", required(each.window_to_now if to_now and each.reading.by_stamp else each.window)),
            lambda scan: self._list(client, plan, scan),
        ):
            question = sought.question
            if sought.reading.by_stamp and not plan.business_fields:
                # A request that had the idempotency key but no metadata leaves an object with no stamp.
                sought.take(listing, listing.stamped(question) + listing.unstamped(question), plan.required)
            else:
                sought.take_from(listing, plan.business_fields)
            if sought.reading.by_stamp and not listing.stamped(question) and listing.mentions(question.stamp or ""):
                sought.doubt(f"an object holds the stamp, but not in `{plan.table['stamp']}`")

    def _list(self, client: "Client", plan: Plan, scan: Scan) -> Listing:
        from recovery.destinations.http.search import read_pages

        since, until = (time.timestamp() for time in required(scan.window))
        query = urlencode({"created[gte]": math.floor(since), "created[lte]": math.ceil(until), "limit": 100})
        client.renew(scan.factor)
        pages = scan.factor * self.settings.get("max_pages", DEFAULT_MAX_PAGES)
        return read_pages(client, plan, f"{self.settings['url']}/v1/{plan.table['object']}s?{query}", pages)

    def _control(self, client: "Client", access: Access) -> Account:
        client.renew()
        account, live = _account_in(client.fetch(self.settings["url"] + "/v1/account")), _is_live(access)
        name = f"{account} ({'live' if live else 'test'} mode)"
        if (account, live) != (self.settings["account"], self.settings["live"]):
            return Account.wrong(name, f"the key sees {name}, which is not what policy names")
        return Account(name, Check("checked", f"the key sees {name}"))

    def _connect(self, access: Access) -> "Client":
        from recovery.destinations.http.client import Client

        _is_live(access)
        headers = {"Authorization": f"Bearer {access.secret}", "Stripe-Version": API_VERSION}
        if self.settings.get("connected"):
            headers["Stripe-Account"] = self.settings["account"]
        return Client(self.settings, headers, self.timeout_seconds, access.pace)


def _is_live(access: Access) -> bool:
    if not (key := _KEY.fullmatch(access.secret or "")):
        raise Unreadable("the credential is not a restricted or secret key (rk_… or sk_…)", fault="credential")
    return key[1] == "live"


def _account_in(response: "Response") -> Json:
    from recovery.destinations.http.client import parsed, refusal

    body = parsed(response.content)
    if response.status == 200:
        if not isinstance(account := pick(body, "id"), str):
            raise Unreadable("the control read names no account")
        return account
    # A restricted key may be unable to read the account, but the refusal says whose key it is.
    message = pick(body, "error.message")
    if response.status == 403 and isinstance(message, str) and (named := _NAMED_ACCOUNT.search(as_text(message))):
        return named[1]
    raise refusal(response)


def _undecided(question: Question) -> Check:
    """Stripe may complete a request long after it answered 500, and its SDKs' errors do not always name the status."""
    if any(
        error and (_SDK_SERVER_ERROR.search(error) or not _NETWORK_ERROR.search(error)) for error in question.errors
    ):
        return Check("not_met", "the request may have met a server error, so Stripe may still complete it")
    unreported = Check("assumed", "the sender is done, the settle time has passed, and it reported no server error")
    return met_server_error(question) or unreported
