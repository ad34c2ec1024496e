"""The conversations in a `SQLiteSession` database, and where a state stands in one."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby
from pathlib import Path

from recovery.domain.errors import BadInput
from recovery.domain.times import parse_time
from recovery.domain.values import Json, JsonObject
from recovery.readers import limits, sqlite
from recovery.readers.openai_agents import items
from recovery.readers.openai_agents.state import State
from recovery.readers.saved_json import content_hash

_COLUMNS = {"id", "session_id", "message_data", "created_at"}


@dataclass
class Session:
    id: str
    items: list[JsonObject] = field(default_factory=list)
    written_at: dict[str, datetime] = field(default_factory=dict)  # By the item's identity.
    damaged_rows: int = 0

    @property
    def sha256(self) -> str:
        return content_hash(self.items)

    @property
    def ends_with_an_answer(self) -> bool:
        return bool(self.items) and items.is_answer(self.items[-1])

    def after(self, state: State) -> list[JsonObject]:
        """What was added since the state was saved."""
        identities = list(map(items.identity, self.items))
        own = set(map(items.identity, state.history))
        # Only calls and results have ids. The same words can be said again, so they are counted off one by one.
        anchors = {items.identity(item) for item in state.history if items.call_id(item)} & set(identities)
        anchors = anchors or set(map(items.identity, state.task[-1:]))
        end = max((index + 1 for index, identity in enumerate(identities) if identity in anchors), default=None)
        while end is not None and end < len(identities) and identities[end] in own:
            end += 1
        return [] if end is None else self.items[end:]

    def lacks(self, state: State) -> list[str]:
        """Calls whose results the state takes for stored, and the session does not hold."""
        held = set(map(items.identity, [*self.items, *state.unwritten]))
        results = filter(items.is_result, state.history)
        return [items.call_id(result) for result in results if items.identity(result) not in held]


def message_tables(path: Path) -> list[str]:
    """The application can choose the tables' names."""
    return sorted(name for name, columns in sqlite.table_columns(path).items() if columns >= _COLUMNS)


def sessions(connection: sqlite3.Connection, table: str) -> Iterator[Session]:
    quoted = table.replace('"', '""')
    found = connection.execute(f'SELECT session_id, message_data, created_at FROM "{quoted}" ORDER BY session_id, id')
    for session_id, messages in groupby(found, key=lambda row: str(row[0])):
        session, size = Session(session_id), 0
        for _, data, created_at in messages:
            size += len(data) if isinstance(data, str | bytes) else 0
            if size > limits.MAX_DOCUMENT_BYTES:
                raise limits.too_large("one session", limits.MAX_DOCUMENT_BYTES)
            _add(session, data, created_at)
        yield session


def _add(session: Session, data: Json, created_at: Json) -> None:
    try:
        item = json.loads(data)
    except (TypeError, ValueError, RecursionError):
        item = None
    if not isinstance(item, dict):
        session.damaged_rows += 1
        return
    session.items.append(items.unwrapped(item))
    with suppress(BadInput):  # SQLite's own clock is UTC, and writes no zone.
        session.written_at[items.identity(session.items[-1])] = parse_time(f"{created_at}Z")
