"""The threads in a database written by SqliteSaver."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from recovery.domain.errors import BadInput
from recovery.readers.base import Warn
from recovery.readers.langgraph.rows import Thread, to_row
from recovery.readers.sqlite import open_copy, table_columns

# One pass in thread order: linear even where the file's indexes are gone.
_ROWS = """
    SELECT thread_id, 'checkpoints', checkpoint_ns, checkpoint_id, parent_checkpoint_id, type,
           CAST(checkpoint AS BLOB), CAST(metadata AS BLOB), NULL, NULL FROM checkpoints
    UNION ALL
    SELECT thread_id, 'checkpoint_writes', checkpoint_ns, checkpoint_id, task_id, idx,
           channel, type, CAST(value AS BLOB), {task_path} FROM writes
    ORDER BY 1
"""
_SCHEMA_BYTES = 65536


def holds_checkpoints(path: Path) -> bool:
    try:
        return {"thread_id", "checkpoint_id", "checkpoint"} <= table_columns(path).get("checkpoints", set())
    except BadInput:  # A damaged file that was LangGraph's is claimed, so that reading it names the damage.
        with path.open("rb") as file:
            return b"parent_checkpoint_id" in file.read(_SCHEMA_BYTES)


def threads(path: Path, warn: Warn) -> Iterator[tuple[str, Thread]]:
    """Each thread with its run's name."""
    with open_copy(path, warn) as connection:
        columns = [column[0] for column in connection.execute("SELECT * FROM writes LIMIT 0").description]
        rows = connection.execute(_ROWS.format(task_path="task_path" if "task_path" in columns else "NULL"))
        for thread_id, group in groupby(rows, itemgetter(0)):
            yield str(thread_id), Thread.of(str(thread_id), (to_row(row[1], row[2:]) for row in group))
