"""Look-ups in a folder. Only stamps and dates are sent; a journal's other values are compared here."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from email.errors import HeaderParseError
from email.header import decode_header, make_header
from email.parser import HeaderParser
from email.utils import format_datetime

from recovery.destinations.errors import Unaskable
from recovery.destinations.imap import addresses, one_line
from recovery.destinations.imap.mailbox import Mailbox, Message
from recovery.destinations.plans import Plan
from recovery.destinations.scans import Listing, Scan, Sought, required, share
from recovery.domain.fields import MAX_NAME_LENGTH
from recovery.domain.lookups import Check, Question, Reading
from recovery.domain.times import format_time
from recovery.domain.values import JsonObject

STAMP_HEADER = "X-Action-Id"

_HEADERS = ("Message-ID", STAMP_HEADER, "From", "To", "Cc", "Bcc", "Subject", "In-Reply-To")
_STAMP = re.compile(r"[\w.-]+", re.ASCII)
_CANNOT_PROVE = Check("not_met", "a message can be sent without a copy being filed")
_DAY = timedelta(days=1)


def search(
    mailbox: Mailbox, plan: Plan, questions: Sequence[Question], blank: Reading, most: int
) -> list[Reading | Exception]:
    def read(scan: Scan, criteria: str, stamp: str | None = None) -> Listing:
        if len(questions) > 1:
            mailbox.renew(scan.factor)
        uids = mailbox.search(criteria)
        messages = list(mailbox.headers(uids[-most * scan.factor :], _HEADERS))
        return Listing(plan, _items(mailbox, messages, stamp), complete=len(messages) == len(uids))

    def read_stamp(scan: Scan) -> Listing:
        stamp = scan.members[0].question.stamp
        return read(scan, f'OR HEADER Message-ID "<{stamp}@" HEADER {STAMP_HEADER} "{stamp}"', stamp)

    def read_days(scan: Scan) -> Listing:
        # A server compares whole days, in a zone of its own.
        since, until = required(scan.window)
        return read(scan, f"SINCE {_day(since - _DAY)} BEFORE {_day(until + 2 * _DAY)}")

    blank = replace(blank, authoritative=_CANNOT_PROVE, control=mailbox.account.control)
    soughts = [Sought.start(plan, question, blank) for question in questions]
    stamped = [each for each in soughts if each.reading.by_stamp]
    for sought, listing in share(stamped, lambda each: (_stamp(each.question), None), read_stamp):
        sought.take(listing, listing.stamped(sought.question))
    if names := plan.business_fields:
        missed = [each for each in soughts if not each.failure and not each.reading.hits]
        missed = [each for each in missed if each.window or not each.reading.by_stamp]
        for sought, listing in share(missed, lambda each: ("", required(each.window)), read_days):
            sought.take(listing, listing.alike(sought.question, names), names)
    return [each.result for each in soughts]


def _stamp(question: Question) -> str | None:
    if not _STAMP.fullmatch(question.stamp or ""):
        raise Unaskable("the stamp cannot be part of a Message-ID")
    return question.stamp


def _day(time: datetime) -> str:
    return "-".join(format_datetime(time).split()[1:4])  # In English, whatever the locale.


def _items(mailbox: Mailbox, messages: list[Message], stamp: str | None) -> list[JsonObject]:
    items = [_item(mailbox, message, stamp) for message in messages]
    # A repeat has the same Message-ID, and must still count as a second effect.
    copies: Counter[str] = Counter()
    for item in items:
        copies[first := item["id"]] += 1
        item["id"] += f" (copy {copies[first]})" if copies[first] > 1 else ""
    return items


def _item(mailbox: Mailbox, message: Message, stamp: str | None) -> JsonObject:
    headers = HeaderParser().parsestr(message.headers.decode(errors="replace"))
    message_id = one_line(headers.get("Message-ID", ""))
    usable = message_id and message_id.isprintable() and len(message_id) < MAX_NAME_LENGTH // 2
    named = {name: headers.get_all(name, []) for name in ("from", "to", "cc", "bcc")}
    return {
        "id": message_id if usable else f"UIDVALIDITY={mailbox.uid_validity};UID={message.uid}",
        # A server's search matches any part of a header, in any case.
        "stamp": stamp if stamp and message_id.startswith(f"<{stamp}@") else one_line(headers.get(STAMP_HEADER)),
        "message_id": message_id,
        "folder": mailbox.folder,
        "uid": message.uid,
        "filed": format_time(message.filed),
        "subject": one_line(_decoded(headers.get("Subject", ""))),
        "in_reply_to": one_line(headers.get("In-Reply-To", "")),
        "recipients": addresses(named["to"] + named["cc"] + named["bcc"]),
    } | {name: addresses(given) for name, given in named.items()}


def _decoded(header: str) -> str:
    try:
        return str(make_header(decode_header(header)))
    except (HeaderParseError, LookupError, UnicodeError):
        return header
