"""The threads in a plain `pg_dump` of PostgresSaver's tables."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import msgspec

from recovery.domain.errors import BadInput
from recovery.readers import limits, text
from recovery.readers.langgraph.dump_rows import Dump, DumpRow
from recovery.readers.langgraph.rows import OPTIONAL_COLUMNS, TABLES, Row, Thread, run_name, to_row

_COLUMNS = {table: ["thread_id", *row.__struct_fields__] for table, row in TABLES.items()}
_ARCHIVE = "PGDMP"
_STARTS_A_DUMP = re.compile(rf"\A{_ARCHIVE}|^\ufeff?(-- PostgreSQL database|SET \w+ = |COPY \S+ \(|INSERT INTO )", re.M)
_OWN_TABLE = "checkpoint_writes"


def holds_checkpoints(path: Path) -> bool:
    try:
        earlier = ""
        for chunk in text.decode(text.read_chunks(path)):
            if not earlier and not _STARTS_A_DUMP.search(chunk):
                return False
            if _OWN_TABLE in earlier + chunk:
                return True
            earlier = chunk[-len(_OWN_TABLE) :]
    except BadInput:  # Not readable as text, so not a dump.
        pass
    return False


def threads(path: Path) -> Iterator[tuple[str, Thread]]:
    """Each thread with its run's name. A dump is in table order, so its rows wait on disk to be put in thread order."""
    try:
        with closing(sqlite3.connect("")) as spool:  # A nameless database is a private temporary file.
            spool.execute("CREATE TABLE rows (schema, thread, tab, row)")
            spool.executemany("INSERT INTO rows VALUES (?, ?, ?, ?)", _rows(path))
            spool.execute("CREATE INDEX by_thread ON rows (schema, thread)")
            (schemas,) = spool.execute("SELECT count(DISTINCT schema) FROM rows WHERE tab = 'checkpoints'").fetchone()
            for (schema, thread), rows in groupby(spool.execute("SELECT * FROM rows ORDER BY 1, 2"), itemgetter(0, 1)):
                decoded = (to_row(table, msgspec.msgpack.decode(row)) for _, _, table, row in rows)
                yield run_name(thread, schema, schemas), Thread.of(thread, decoded)
    except sqlite3.Error as error:
        raise BadInput(f"the dump's rows cannot be sorted in a temporary file ({error})") from None


def _rows(path: Path) -> Iterator[tuple[str, str, str, bytes]]:
    dump = Dump(_lines(path), _COLUMNS)
    try:
        for row in dump.rows():
            if thread_id := row.values.get("thread_id"):  # Another application may have a table of the same name.
                if text.UNDECODED.search(row.schema + thread_id):
                    raise UnicodeError
                yield row.schema, thread_id, row.table, msgspec.msgpack.encode(_typed(row))
    except UnicodeError:
        raise BadInput(text.NOT_UNICODE, line=dump.line) from None
    except BadInput as error:
        raise error.at(line=dump.line) from None


def _typed(row: DumpRow) -> Row:
    columns = _COLUMNS[row.table][1:]
    if missing := [one for one in columns if one not in row.values and one not in OPTIONAL_COLUMNS]:
        raise BadInput(f"a row of {row.table} has no {missing[0]}")
    return to_row(row.table, [_value(column, row.values.get(column)) for column in columns])


def _value(column: str, value: str | None) -> str | bytes | int | None:
    if value is None or column not in ("checkpoint", "metadata", "blob", "idx"):
        return None if value is None else str(value)
    if column in ("checkpoint", "metadata"):
        return value.encode()
    if column == "idx" and re.fullmatch(r"-?[0-9]{1,10}", value):
        return int(value)
    if column == "blob" and value.startswith("\\x"):
        with suppress(ValueError):
            return bytes.fromhex(value[2:])
    raise BadInput(f"{column} is not {'a number' if column == 'idx' else 'in the hex form that pg_dump writes'}")


def _lines(path: Path) -> Iterator[str]:
    parts: list[str] = []
    size = 0
    for number, chunk in enumerate(text.decode(text.read_chunks(path))):
        if number == 0 and chunk.startswith(_ARCHIVE):
            raise BadInput("this is pg_dump's custom format; turn it into SQL with `pg_restore -f dump.sql FILE`")
        *whole, rest = chunk.split("\n")
        for line in whole:
            yield "".join([*parts, line, "\n"])
            parts, size = [], 0
        parts.append(rest)
        if (size := size + len(rest)) > limits.MAX_DOCUMENT_BYTES:
            raise limits.too_large("a line", limits.MAX_DOCUMENT_BYTES)
    if size:
        yield "".join(parts)
