"""LangGraph's checkpoints: a SQLite file, a plain PostgreSQL dump, or a live PostgreSQL database."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from recovery.domain.errors import BadInput
from recovery.readers.base import FoundRun, Skip, Warn, skip_none
from recovery.readers.langgraph import postgres_dump, sqlite_saver
from recovery.readers.langgraph.decision import decision_script
from recovery.readers.langgraph.rows import Thread
from recovery.readers.langgraph.snapshot import NAME, found_run
from recovery.readers.sqlite import companions, is_sqlite

__all__ = ["NAME", "claim", "decision_script", "read", "read_database"]


def claim(files: Sequence[Path]) -> list[list[Path]]:
    databases = [[path, *companions(path)] for path in files if sqlite_saver.holds_checkpoints(path)]
    return databases + [[path] for path in files if postgres_dump.holds_checkpoints(path)]


def read(files: Sequence[Path], warn: Warn, skip: Skip = skip_none) -> Iterator[FoundRun]:
    path = files[0]
    try:
        threads = sqlite_saver.threads(path, warn) if is_sqlite(path) else postgres_dump.threads(path)
        yield from _runs(((run, stamp, one) for run, one in threads if not skip(run, stamp := one.stamp())), warn)
    except BadInput as error:
        raise error.at(file=path.name) from None


def read_database(url: str, warn: Warn, skip: Skip = skip_none) -> Iterator[FoundRun]:
    """The rows of a thread that is skipped are not fetched."""
    from recovery.readers.langgraph import postgres_live  # psycopg is slow to import, and files do not need it.

    return _runs(postgres_live.threads(url, skip), warn)


def _runs(threads: Iterable[tuple[str, str, Thread]], warn: Warn) -> Iterator[FoundRun]:
    empty = 0
    for run, stamp, thread in threads:
        if thread.checkpoints:
            yield replace(found_run(thread, run), stamp=stamp)
        elif thread.writes:
            empty += 1
    if empty:
        warn(f"Threads with writes but no checkpoint were left out ({empty}): their checkpoints were deleted or lost.")
