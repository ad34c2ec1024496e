"""One checkpoint file: first its header, to find its run, and later its content with the pickles read."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from recovery.domain.errors import BadInput
from recovery.domain.times import parse_time
from recovery.domain.values import Json, JsonObject
from recovery.readers.agent_framework.pickles import CLASS, MAX_PICKLE_DEPTH, read_pickle
from recovery.readers.saved_json import content_hash, count, load_object, rows, table, tables, text

KNOWN_VERSION = "1.0"
MARKS = "recovery_console"  # In the `metadata` of the checkpoint that a decision file writes.
INTERNAL = "internal:"
_TABLES = ("messages", "state", "pending_request_info_events")


@dataclass(frozen=True)
class Header:
    path: Path
    id: str
    parent: str
    workflow: str
    signature: str
    version: str
    at: datetime
    iteration: int
    sha256: str
    sessions: frozenset[str]
    has_input: bool  # It holds the run's first message, or an answer. Releases before 1.13 saved neither.

    @property
    def order(self) -> tuple[datetime, int, str]:
        return self.at, self.iteration, self.id


@dataclass(frozen=True)
class Checkpoint:
    header: Header
    content: JsonObject

    @property
    def executors(self) -> dict[str, JsonObject]:
        return _executors(self.content)

    @property
    def pending(self) -> dict[str, JsonObject]:
        return {text(id): table(event) for id, event in self.content["pending_request_info_events"].items()}

    @property
    def marks(self) -> list[JsonObject]:
        return tables(table(self.content.get("metadata")).get(MARKS))

    def messages(self) -> Iterator[tuple[str, int, JsonObject]]:
        for source, queue in self.content["messages"].items():
            yield from ((text(source), index, table(message)) for index, message in enumerate(rows(queue)))


def read_header(path: Path) -> Header:
    saved = load_object(path)
    try:
        version = text(saved.get("version"))[:40] or str(saved.get("version"))[:40]
        if not text(saved.get("checkpoint_id")):
            raise BadInput("`checkpoint_id` is missing or is not text")
        if version == KNOWN_VERSION:
            _check(saved)
        sessions = (table(state.get("agent_session")).get("session_id") for state in _executors(saved).values())
        return Header(
            path,
            text(saved["checkpoint_id"]),
            text(saved.get("previous_checkpoint_id")),
            text(saved.get("workflow_name")),
            text(saved.get("graph_signature_hash")),
            version,
            parse_time(text(saved.get("timestamp"))),
            count(saved.get("iteration_count")) or 0,
            content_hash(saved),
            frozenset(map(text, sessions)) - {""},
            any(source.startswith(INTERNAL) for source in table(saved.get("messages"))),
        )
    except BadInput as error:
        raise error.at(file=path.name) from None


def read_checkpoint(header: Header) -> Checkpoint:
    try:
        saved = load_object(header.path)
        if content_hash(saved) != header.sha256:
            raise BadInput("the file changed while it was read")
        content = table(_decoded(saved, 0))
        _check(content)
        return Checkpoint(header, content)
    except BadInput as error:
        raise error.at(file=header.path.name) from None


def is_framework_object(value: Json) -> bool:
    return text(table(value).get(CLASS)).startswith("agent_framework")


def _check(saved: JsonObject) -> None:
    for name in _TABLES:
        if not isinstance(saved.get(name), dict):
            raise BadInput(f"`{name}` is missing or is not an object")
    if not all(isinstance(queue, list) for queue in saved["messages"].values()):
        raise BadInput("`messages` holds something other than lists of messages")


def _executors(content: JsonObject) -> dict[str, JsonObject]:
    return {text(id): table(state) for id, state in table(table(content.get("state")).get("_executor_state")).items()}


def _decoded(value: Json, depth: int) -> Json:
    if depth > MAX_PICKLE_DEPTH:
        raise BadInput(f"values are nested deeper than the limit of {MAX_PICKLE_DEPTH} levels")
    if isinstance(value, list):
        return [_decoded(item, depth + 1) for item in value]
    if not isinstance(value, dict):
        return value
    if "__pickled__" not in value:
        return {key: _decoded(item, depth + 1) for key, item in value.items()}
    try:
        data = base64.b64decode(value["__pickled__"], validate=True)
    except (ValueError, TypeError):
        raise BadInput("a pickled value is not valid base64") from None
    return read_pickle(data)
