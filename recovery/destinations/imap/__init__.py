"""Sent email, in a mailbox that IMAP reads. Filing a copy is a second step after sending, so a miss proves nothing."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import replace
from email.utils import getaddresses
from urllib.parse import SplitResult

from recovery.destinations.base import Access, Account, ScanningKind, split_url
from recovery.destinations.plans import Plan
from recovery.domain import fields as f
from recovery.domain.errors import BadInput
from recovery.domain.lookups import Question, Reading
from recovery.domain.values import Json, JsonObject, as_text

ADDRESS_FIELDS = ("from", "to", "cc", "bcc", "recipients")


def addresses(value: Json) -> Json:
    """Without display names, case or order. One address is text, and any other number a list."""
    texts = [as_text(each) for each in (value if isinstance(value, list) else [value])]
    found = sorted({address.lower() for _, address in getaddresses(texts) if address})
    return found[0] if len(found) == 1 else found


def one_line(value: Json) -> Json:
    return " ".join(value.split()) if isinstance(value, str) else value


def _url(value: Json) -> SplitResult:
    url = split_url(value)
    extra = url.username is not None or url.path.strip("/") or url.query or url.fragment
    if url.scheme not in ("imaps", "imap") or not url.hostname or extra:
        raise BadInput("must give a host and nothing else, like imaps://imap.example.com")
    return url


class Imap(ScanningKind):
    SETTINGS = {
        "url": _url,
        "user": f.exact_name,
        "auth?": f.one_of("password", "xoauth2"),
        "folder?": f.exact_name,
        "ca_file?": f.name,
        "max_bytes?": f.position,
        "max_messages?": f.position,
    }
    DEFAULTS = {"auth": "password", "max_messages": 1000}
    NEEDS_CREDENTIAL = True

    def plan(self, lookup: JsonObject) -> Plan:
        fixed = {"id": "id", "stamp": "stamp", "time": "filed"}
        plan = Plan.parse_fixed(lookup, {}, fixed, f.one_of(*ADDRESS_FIELDS, "subject", "in_reply_to"))
        return replace(plan, spellings={"subject": one_line, **dict.fromkeys(ADDRESS_FIELDS, addresses)})

    def shares_scans(self, plan: Plan) -> bool:
        return False  # Each stamp is a search of its own.

    def read_many(self, plan: Plan, questions: Sequence[Question], access: Access) -> list[Reading | Exception]:
        from recovery.destinations.imap.mailbox import connect
        from recovery.destinations.imap.search import search

        with connect(self.settings, access, self.timeout_seconds) as mailbox:
            return search(mailbox, plan, questions, self.blank_reading(), self.settings["max_messages"])

    def account(self, access: Access) -> Account:
        from recovery.destinations.imap.mailbox import connect

        with connect(self.settings, access, self.timeout_seconds) as mailbox:
            return mailbox.account

    def forms_of(self, secret: str) -> list[str]:
        return [secret, b64encode(sasl_response(self.settings, secret)).decode()]


def sasl_response(settings: JsonObject, secret: str) -> bytes:
    if settings["auth"] == "xoauth2":
        return f"user={settings['user']}\1auth=Bearer {secret}\1\1".encode()
    return f"\0{settings['user']}\0{secret}".encode()
