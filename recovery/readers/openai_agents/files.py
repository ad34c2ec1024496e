"""Tells the SDK's files by their content, and pairs each state with its session."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from recovery.domain.errors import BadInput
from recovery.readers import sqlite
from recovery.readers.base import FoundRun, Skip, Warn, skip_none
from recovery.readers.openai_agents import items, runs
from recovery.readers.openai_agents.session import Session, message_tables, sessions
from recovery.readers.openai_agents.state import State
from recovery.readers.saved_json import load_object, start_of_object, text

_SCHEMA = re.compile(r'(?<!\\)"\$schemaVersion"\s*:')
_STATE_FIELD = re.compile(r'(?<!\\)"(current_turn|current_agent|model_responses|generated_items|tool_invocations)"\s*:')
_ONLY_IN_A_STATE = re.compile(r'(?<!\\)"(no_active_agent_run|current_turn_persisted_item_count)"\s*:')
_SANDBOX_SNAPSHOT = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\.tar")
_LEFT_BY_A_DECISION = re.compile(r"\.recovery-console-[0-9a-f]{16}\.applied")
_Sessions = Callable[[], Iterator[Session]]


def claim(files: Sequence[Path]) -> list[list[Path]]:
    states = [path for path in files if _is_state(path)]
    databases = [path for path in files if _is_session(path)]
    if databases:
        groups = [[*states, *databases, *(side for path in databases for side in sqlite.companions(path))]]
    else:
        groups = [[path] for path in states]
    # Claimed so that they are neither unpacked nor reported as strangers. A state finds its own sandbox snapshot.
    extras = [path for path in files if _is_sandbox_snapshot(path) or (states and _is_left_by_a_decision(path))]
    if extras and groups:
        groups[0] += extras
    return groups or ([extras] if extras else [])


def _is_state(path: Path) -> bool:
    start = start_of_object(path)
    return bool((_SCHEMA.search(start) and _STATE_FIELD.search(start)) or _ONLY_IN_A_STATE.search(start))


def _is_session(path: Path) -> bool:
    with suppress(BadInput):
        return bool(message_tables(path))
    # Too damaged for SQLite to list its tables, but reading the state without it would hide that.
    with suppress(OSError), path.open("rb") as file:
        return b"message_data" in file.read(64 * 1024)
    return False


def _is_left_by_a_decision(path: Path) -> bool:
    return bool(_LEFT_BY_A_DECISION.fullmatch(path.name))


def _is_sandbox_snapshot(path: Path) -> bool:
    if not _SANDBOX_SNAPSHOT.fullmatch(path.name):
        return False
    return any(_is_state(near) for folder in path.parents[:2] for near in folder.glob("*.json") if near.is_file())


def read(files: Sequence[Path], warn: Warn, skip: Skip = skip_none) -> Iterator[FoundRun]:
    """Nothing is skipped: only their content tells which states and sessions belong together."""
    states = [_load(path) for path in files if _is_state(path)]
    with ExitStack() as stack:
        databases = [path for path in files if _is_session(path)]
        opened = [(stack.enter_context(sqlite.open_copy(path, warn)), message_tables(path)) for path in databases]

        def all_sessions() -> Iterator[Session]:
            return (each for connection, names in opened for name in names for each in sessions(connection, name))

        yield from _runs(states, all_sessions, files[0].parent, bool(databases))


def _load(path: Path) -> State:
    try:
        return State(load_object(path))
    except BadInput as error:
        raise error.at(file=path.name) from None


def _runs(states: list[State], all_sessions: _Sessions, folder: Path, has_database: bool) -> Iterator[FoundRun]:
    places, total = _places(states, all_sessions)
    by_place: dict[int | None, list[State]] = {}
    for state, place in zip(states, places, strict=True):
        by_place.setdefault(place, []).append(state)
    for place, session in enumerate(all_sessions()):
        sharing = by_place.get(place, [])
        if not sharing:
            yield runs.from_session(session)
        owners = {items.call_id(item): runs.run_name(state) for state in sharing for item in state.history}
        for state in sharing:
            own, name = set(map(items.call_id, state.history)), runs.run_name(state)
            foreign = {call_id for call_id, owner in owners.items() if owner != name} - own - {""}
            yield runs.from_state(state, folder, session, foreign)
    for state in by_place.get(None, []):
        # A database with no rows at all is one that lost its log, not a state that never had a session.
        yield runs.from_state(state, folder, Session("") if has_database and not total else None)


def _places(states: list[State], all_sessions: _Sessions) -> tuple[list[int | None], int]:
    """For each state, the number of the session that shares most with it; and how many sessions there are."""
    holders: dict[str, list[int]] = {}
    for number, state in enumerate(states):
        for clue in _clues(state):
            holders.setdefault(clue, []).append(number)
    best: list[tuple[tuple[int, int], int | None]] = [((0, 0), None)] * len(states)
    total = 0
    for place, session in enumerate(all_sessions() if states else ()):
        total += 1
        clues = {f"session {session.id}", *(items.identity(item) for item in session.items if items.call_id(item))}
        words = set(map(items.identity, session.items))
        for number, shared in Counter(number for clue in clues for number in holders.get(clue, ())).items():
            score = (shared, sum(items.identity(item) in words for item in states[number].task))
            if score > best[number][0]:
                best[number] = (score, place)
    if total == 1 and not any(place is not None for _, place in best) and len(set(map(runs.run_name, states))) == 1:
        return [0] * len(states), total
    return [place for _, place in best], total


def _clues(state: State) -> set[str]:
    calls = {items.identity(item) for item in state.history if items.call_id(item)}
    return calls | ({f"session {text(state.pending_write.get('session_id'))}"} if state.pending_write else set())
