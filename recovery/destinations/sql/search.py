"""One look-up in a table, the same for every engine."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from typing import Protocol

from recovery.destinations.base import Account
from recovery.destinations.errors import Unaskable
from recovery.destinations.plans import Plan, search_value
from recovery.domain.lookups import Check, Hit, Question, Reading
from recovery.domain.values import Json, JsonObject, plain

MAX_ROWS = 1000
# A busy table always has writers. Only those open at the start matter, and most end within this time.
WRITER_WAIT_SECONDS = 1.0

OPEN_TRANSACTION = Check("not_met", "a transaction that writes to the table is still open")
NO_OPEN_TRANSACTION = Check("checked", "the sender is done, the settle time has passed, and no earlier write is open")


@dataclass(frozen=True)
class Inspection:
    """What the engine says of a miss in this table."""

    authoritative: Check
    at_rest: Check
    lost: Check | None = None  # A reason to think that the row may have been there once.


class Database(Protocol):
    PLACEHOLDER: str

    def rows(self, statement: str, values: Sequence[Json]) -> list[Sequence[Json]]:
        """Run one SELECT, on a snapshot taken now."""

    def name(self) -> str:
        """Who is asking, and in which database."""

    def inspect(self, table: str, question: Question) -> Inspection: ...


def quoted(name: str) -> str:
    """An identifier that policy has already limited to letters, digits and _."""
    return ".".join(f'"{part}"' for part in name.split("."))


def read_table(
    database: Database, plan: Plan, question: Question, control: JsonObject | None, blank: Reading
) -> Reading:
    by_stamp = plan.by_stamp(question)
    reading = replace(blank, by_stamp=by_stamp)
    hits = _stamped(database, plan, question) if by_stamp else []
    if by_stamp and not hits:
        # Wait for open writers and then read again; in the other order, a commit between the two would go unseen.
        seen = database.inspect(plan.table["table"], question)
        reading = replace(reading, authoritative=seen.authoritative, at_rest=seen.at_rest, kept=seen.lost or blank.kept)
        hits = _stamped(database, plan, question)
    if plan.business_fields and not hits:
        try:
            where = {plan.table["match"][name]: search_value(question.arguments, name) for name in plan.business_fields}
        except Unaskable:
            if not by_stamp:
                raise
        else:
            hits = _hits(database, plan, question, where)
            reading = replace(reading, business_fields=plan.business_fields)
    if control:
        reading = replace(reading, control=Account("", read_control(database, control)).confirmed())
    return replace(reading, hits=hits, complete=len(hits) <= MAX_ROWS)


def _stamped(database: Database, plan: Plan, question: Question) -> list[Hit]:
    # The engine matched the stamp, though a uuid or char(n) column spells it in its own way.
    hits = _hits(database, plan, question, {plan.table["stamp"]: question.stamp})
    return [replace(hit, stamp=question.stamp) for hit in hits]


def _hits(database: Database, plan: Plan, question: Question, where: JsonObject) -> list[Hit]:
    named = [plan.table[key] for key in ("id", "stamp", "time", "status") if key in plan.table]
    columns = list(dict.fromkeys([*named, *plan.table["match"].values(), *plan.table.get("result", ())]))
    rows = select(database, plan.table["table"], columns, where, MAX_ROWS + 1)
    return [plan.hit(dict(zip(columns, map(as_json, row), strict=True)), question) for row in rows]


def read_control(database: Database, control: JsonObject) -> Check:
    if not select(database, control["table"], list(control["expect"]), control["expect"], 1):
        return Check("not_met", f"the control row is not in {control['table']}, so this may be another database")
    return Check("checked", f"the control row is in {control['table']}")


def select(database: Database, table: str, columns: list[str], where: JsonObject, limit: int) -> list[Sequence[Json]]:
    # Columns are qualified because SQLite takes a bare quoted name that it does not know for a string.
    selected = ", ".join(f"t.{quoted(column)}" for column in columns)
    tests = " AND ".join(f"t.{quoted(column)} = {database.PLACEHOLDER}" for column in where)
    statement = f"SELECT {selected} FROM {quoted(table)} AS t WHERE {tests} LIMIT {limit}"
    return database.rows(statement, list(where.values()))


def as_json(value: object) -> Json:
    match value:
        case Decimal() if value.is_finite() and value == int(value):
            return int(value)
        case Decimal() if value.is_finite() and Decimal(repr(float(value))) == value:
            return float(value)
        case float() if not math.isfinite(value):
            return str(value)
        case None | str() | int() | float() | dict():
            return plain(value)
        case list():
            return [as_json(item) for item in value]
        case date():
            return value.isoformat()
        case bytes():
            return value.hex()
    return str(value)
