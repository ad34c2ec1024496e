"""Plain SQL for appends. Building their few statements with the ORM took longer than running them and the rules."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from itertools import islice
from typing import Any, TypeVar

import msgspec
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import DateTimeField, Field, JSONField, Model

from recovery.models.sending import FEW, Row, run, write

M = TypeVar("M", bound=Model)
T = TypeVar("T")
Given = str | int | Collection[str] | Collection[int]
Columns = tuple[str, ...]
Conversions = list[tuple[int, Callable[[Any], Any]]]

MAX_QUERY_VALUES = 5000
ROWS_PER_WRITE = 1000

_ITEMS = "jsonb_array_elements(%s) AS item"

_encode = msgspec.json.Encoder().encode


def chunks(items: Iterable[T], size: int = MAX_QUERY_VALUES) -> Iterator[list[T]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


def select(sql: str, *given: Given) -> list[Row]:
    """Each `{}` in the statement stands for one value, or for the test that a column is one of several."""
    text, values = _placed(sql, given)
    return run(text, values, size=len(values))


def _placed(sql: str, given: Iterable[Given]) -> tuple[str, Row]:
    places, values = [], list[Any]()
    for each in given:
        if isinstance(each, str | int):
            places.append("%s")
            values.append(each)
        else:
            places.append("= %s" if len(each) == 1 else f"IN ({', '.join(['%s'] * len(each)) or 'NULL'})")
            values += each
    return sql.format(*places), values


def execute(sql: str, *given: Given) -> None:
    """A statement that gives nothing back, written as for `select`."""
    select(sql, *given)


def execute_soon(sql: str, *given: Given) -> None:
    """Like `execute`, for a statement that may wait for the end of `written_together`."""
    text, values = _placed(sql, given)
    write(text, values, size=len(values))


def moment(time: datetime) -> str:
    """A time, as a statement's value."""
    return _as_sqlite_time(time) if _vendor() == "sqlite" else time.isoformat()


def for_update(clause: str = "") -> str:
    """SQLite has no row locks, and needs none: its writers take turns."""
    return f"FOR UPDATE {clause}" if _vendor() == "postgresql" else ""


def among(subquery: str, size: int) -> str:
    """The test that a column is one of its rows. Before it has statistics, PostgreSQL would run it for every row."""
    return f"= ANY(ARRAY({subquery}))" if _vendor() == "postgresql" and size <= FEW else f"IN ({subquery})"


def select_each(asks: Sequence[tuple[str, Given, Collection[str]]]) -> list[list[Row]]:
    """Several selects in one round trip, if they are small. Each gives two texts, and ends in a list of any length."""
    answers: list[list[Row]] = [[] for _ in asks]
    parts = [
        (sql.replace("SELECT", f"SELECT {index},", 1), scope, chunk)
        for index, (sql, scope, values) in enumerate(asks)
        for chunk in chunks(values)
    ]
    small = sum(len(chunk) for _, _, chunk in parts) <= MAX_QUERY_VALUES
    for group in chunks(parts, len(asks) if small else 1):
        given = [each for _, scope, chunk in group for each in (scope, chunk)]
        for index, *row in select(" UNION ALL ".join(sql for sql, _, _ in group), *given):
            answers[index].append(row)
    return answers


def fetch(model: type[M], rest: str, *given: Given) -> list[M]:
    """Whole rows. `rest` follows WHERE."""
    names = tuple(_fields(model))
    rows = select(f"SELECT {_quoted(names)} FROM {model._meta.db_table} WHERE {rest}", *given)
    return [model.from_db(DEFAULT_DB_ALIAS, names, row) for row in _converted(rows, _readers(model, _vendor()))]


def aware(time: datetime) -> datetime:
    """SQLite gives times without their zone."""
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def insert(model: type[Model], columns: Columns, rows: Iterable[Row], *, unless_there: bool = False) -> None:
    _insert(model, columns, rows, "ON CONFLICT DO NOTHING" if unless_there else "")


def create(instances: Sequence[Model], *, unless_there: bool = False) -> None:
    """Like `bulk_create`: they get their ids, except with `unless_there`."""
    if not instances:
        return
    model = type(instances[0])
    columns = tuple(name for name in _fields(model) if name != "id")
    rows = [[each.__dict__[name] for name in columns] for each in instances]
    if unless_there:
        insert(model, columns, rows, unless_there=True)
        return
    # Ids are given out in the order of the rows, whatever order they come back in.
    ids = sorted(pk for (pk,) in _insert(model, columns, rows, "RETURNING id"))
    for each, pk in zip(instances, ids, strict=True):
        each.pk, each._state.adding, each._state.db = pk, False, DEFAULT_DB_ALIAS


def update(instances: Sequence[Model], fields: Iterable[str]) -> None:
    if not instances:
        return
    model, vendor = type(instances[0]), _vendor()
    known = _fields(model)
    columns = (*sorted(name if name in known else f"{name}_id" for name in fields), "id")
    rows = [[each.__dict__[name] for name in columns] for each in instances]
    if vendor == "postgresql" and len(rows) > FEW:
        *values, pk = _from_json(model, columns)
        sql = f"UPDATE {model._meta.db_table} SET ({_quoted(columns[:-1])}) = ROW({', '.join(values)})"
        for batch in chunks(rows, ROWS_PER_WRITE):
            # Given the ids as a list too, the planner never scans the table.
            where = f"id = {pk} AND id IN ({', '.join(str(int(row[-1])) for row in batch)})"
            write(f"{sql} FROM {_ITEMS} WHERE {where}", [_encode(batch).decode()], size=len(rows))
        return
    assignments = ", ".join(f'"{name}" = %s' for name in columns[:-1])
    for row in _converted(rows, _writers(model, columns, vendor)):
        write(f"UPDATE {model._meta.db_table} SET {assignments} WHERE id = %s", row, size=1)


def _insert(model: type[Model], columns: Columns, rows: Iterable[Row], ending: str) -> list[Row]:
    into, returned = f"INSERT INTO {model._meta.db_table} ({_quoted(columns)})", []
    as_json = _vendor() == "postgresql"
    for batch in chunks(rows, ROWS_PER_WRITE if as_json else MAX_QUERY_VALUES // len(columns)):
        if as_json:
            # As one JSON value, since the driver takes longer to quote each cell than the server takes to store it.
            source = f"SELECT {', '.join(_from_json(model, columns))} FROM {_ITEMS}"
            values = [_encode(batch).decode()]
        else:
            source = "VALUES " + ", ".join([f"({', '.join(['%s'] * len(columns))})"] * len(batch))
            values = [value for row in _converted(batch, _writers(model, columns, "sqlite")) for value in row]
        if ending.startswith("RETURNING"):
            returned += run(f"{into} {source} {ending}", values, size=len(batch))
        else:
            write(f"{into} {source} {ending}", values, size=len(batch))
    return returned


def _vendor() -> str:
    return connections[DEFAULT_DB_ALIAS].vendor


def _converted(rows: Sequence[Row], conversions: Conversions) -> Sequence[Row]:
    if not conversions:
        return rows
    converted = [list(row) for row in rows]
    for index, convert in conversions:
        for row in converted:
            row[index] = None if row[index] is None else convert(row[index])
    return converted


@cache
def _fields(model: type[Model]) -> "dict[str, Field[Any, Any]]":
    return {field.attname: field for field in model._meta.concrete_fields}


@cache
def _quoted(columns: Columns) -> str:
    return ", ".join(f'"{name}"' for name in columns)


@cache
def _from_json(model: type[Model], columns: Columns) -> list[str]:
    """A cast to `varchar(n)` would cut a long text short, where storing it is refused."""
    types = (_fields(model)[name].cast_db_type(connections[DEFAULT_DB_ALIAS]) or "" for name in columns)
    return [f"(item ->> {index})::{type.partition('(')[0]}" for index, type in enumerate(types)]


@cache
def _readers(model: type[Model], vendor: str) -> Conversions:
    return _conversions(_fields(model).values(), json.loads, aware if vendor == "sqlite" else None)


@cache
def _writers(model: type[Model], columns: Columns, vendor: str) -> Conversions:
    fields = (_fields(model)[name] for name in columns)
    return _conversions(fields, json.dumps, _as_sqlite_time if vendor == "sqlite" else None)


def _conversions(
    fields: "Iterable[Field[Any, Any]]", of_json: Callable[[Any], Any], of_time: Callable[[Any], Any] | None
) -> Conversions:
    by_type = {JSONField: of_json, DateTimeField: of_time}
    return [(index, convert) for index, field in enumerate(fields) if (convert := by_type.get(type(field)))]


def _as_sqlite_time(time: datetime) -> str:
    return str(time.astimezone(UTC).replace(tzinfo=None))
