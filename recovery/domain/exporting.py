"""An order for an export: which entries and logs, and in which form."""

import re
from datetime import datetime
from enum import StrEnum

import msgspec

from recovery.domain.errors import BadInput
from recovery.domain.times import format_time
from recovery.domain.values import JsonObject

MAX_REFERENCES = 5000
MAX_LIST_LENGTH = 1_000_000

_SEPARATOR = re.compile(r"[\n\r\t,;]")
_WRAPPING = " \"'\ufeff\u00a0\u200b“”‘’"


class Format(StrEnum):
    BUNDLE = "bundle"
    JSONL = "jsonl"
    CSV = "csv"
    HTML = "html"


class View(StrEnum):
    ACCEPTED_RISKS = "accepted_risks"
    SELF_APPROVALS = "self_approvals"
    DUPLICATES = "duplicates"
    REFUSALS = "refusals"


class Order(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Every field that is given narrows the export. `since` is part of the period, and `until` is not."""

    format: Format = Format.BUNDLE
    workflow: str = ""
    run: str = ""
    since: datetime | None = None
    until: datetime | None = None
    by: str = ""
    kind: str = ""
    view: View | None = None
    tool: str = ""
    references: list[str] = []  # Receipts or order numbers.
    effects: bool = False  # The population of effects, in place of entries and logs.
    without_arguments: bool = False
    with_records: bool = False  # A bundle also holds the journal records, as they are stored.
    cursor: int = 0  # Of the feed.
    since_head: int | None = None  # The size of an earlier head, to which a bundle proves that the log only grew.

    @property
    def narrows_entries(self) -> bool:
        return bool(self.by or self.kind or self.view)

    @property
    def leaves_drills_out(self) -> bool:
        """A sample is of real work, unless it names a drill's workflow or run."""
        return bool(self.effects or self.tool or self.references) and not (self.workflow or self.run)

    @property
    def file_name(self) -> str:
        subject = "effects" if self.effects else "recovery-log" if self.run else "audit-log"
        about = re.findall("[a-z0-9]+", (self.run or self.workflow or self.view or "")[:60].lower())
        return f"{'-'.join([subject, *about])}.{'bundle.jsonl' if self.format == Format.BUNDLE else self.format}"

    @property
    def signature_name(self) -> str:
        return signature_name(self.file_name)

    def covers(self, time: datetime) -> bool:
        return (self.since is None or self.since <= time) and (self.until is None or time < self.until)

    @property
    def selection(self) -> JsonObject:
        """What the audit log and the export itself say of it. References can be arguments, so they are only counted."""
        given = {name: str(getattr(self, name) or "") for name in ("workflow", "run", "by", "kind", "view", "tool")}
        period = {name: format_time(time) for name in ("since", "until") if (time := getattr(self, name))}
        return {name: value for name, value in (given | period | {"references": len(self.references)}).items() if value}


def check_order(order: Order) -> None:
    if order.since and order.until and order.since >= order.until:
        raise BadInput("the period must begin before it ends; `until` is the first moment that is left out")
    if len(order.references) > MAX_REFERENCES:
        raise BadInput(f"the list is longer than the limit of {MAX_REFERENCES:,} receipts or order numbers")
    if order.effects and order.format != Format.CSV:
        raise BadInput("the population of effects comes as csv, with its signed count beside it")
    if order.effects and order.narrows_entries:
        raise BadInput("effects are not entries, so they cannot be chosen by person, kind or view")
    if order.with_records and (order.format != Format.BUNDLE or order.without_arguments):
        raise BadInput("only a bundle with arguments can hold the journal records")
    if order.cursor and order.format != Format.JSONL:
        raise BadInput("only the jsonl feed takes a cursor")
    if order.since_head is not None and order.format != Format.BUNDLE:
        raise BadInput("only a bundle can be tied to an earlier head")
    if not 0 <= min(order.cursor, order.since_head or 0) <= max(order.cursor, order.since_head or 0) < 2**53:
        raise BadInput("a cursor or a head's size is a whole number from 0 that the log gave")


def signature_name(file: str) -> str:
    return f"{file}.signed.jsonl"


def parse_references(text: str) -> list[str]:
    """A pasted column or row. Spaces divide it only if nothing else does."""
    if len(text) > MAX_LIST_LENGTH:
        raise BadInput(f"the list is longer than the limit of {MAX_LIST_LENGTH:,} characters")
    if not "".join(text.split()).replace("\ufeff", "").replace("\u200b", "").isprintable():
        raise BadInput("the list is not plain text; paste one column, or save it as CSV")
    text = text.strip()
    pieces = _SEPARATOR.split(text) if _SEPARATOR.search(text) else text.split()
    found = list(dict.fromkeys(filter(None, (piece.strip().strip(_WRAPPING) for piece in pieces))))
    if not found:
        raise BadInput("the list holds no receipt or order number")
    return found
