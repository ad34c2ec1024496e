"""One thread's rows as a checkpointer stores them, whichever database they came from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import msgspec
import xxhash

from recovery.domain.errors import BadInput
from recovery.readers import limits


class CheckpointRow(msgspec.Struct, frozen=True, array_like=True):
    checkpoint_ns: str
    checkpoint_id: str
    parent_checkpoint_id: str | None
    type: str | None  # None in PostgreSQL, where the checkpoint is JSON and most values are in BlobRows.
    checkpoint: bytes | None
    metadata: bytes | None


class WriteRow(msgspec.Struct, frozen=True, array_like=True):
    checkpoint_ns: str
    checkpoint_id: str
    task_id: str
    idx: int
    channel: str
    type: str | None
    blob: bytes | None
    task_path: str | None


class BlobRow(msgspec.Struct, frozen=True, array_like=True):
    checkpoint_ns: str
    channel: str
    version: str
    type: str
    blob: bytes | None


Row = CheckpointRow | WriteRow | BlobRow

# PostgreSQL's tables. The fields above are named after their columns.
TABLES: dict[str, type[Row]] = {
    "checkpoints": CheckpointRow,
    "checkpoint_writes": WriteRow,
    "checkpoint_blobs": BlobRow,
}
OPTIONAL_COLUMNS = {"task_path"}


@dataclass
class Thread:
    id: str
    checkpoints: list[CheckpointRow] = field(default_factory=list)
    writes: list[WriteRow] = field(default_factory=list)
    blobs: list[BlobRow] = field(default_factory=list)

    @classmethod
    def of(cls, thread_id: str, rows: Iterable[Row]) -> "Thread":
        """In an order that does not depend on the database."""
        thread = cls(thread_id)
        for row in rows:
            if isinstance(row, CheckpointRow):
                thread.checkpoints.append(row)
            elif isinstance(row, WriteRow):
                thread.writes.append(row)
            else:
                thread.blobs.append(row)
        thread.checkpoints.sort(key=lambda row: (row.checkpoint_id, row.checkpoint_ns))
        thread.writes.sort(key=lambda row: (row.checkpoint_id, row.checkpoint_ns, row.task_id, row.idx))
        return thread

    def stamp(self) -> str:
        hashed = xxhash.xxh3_128()
        for row in (*self.checkpoints, *self.writes, *self.blobs):
            hashed.update(msgspec.msgpack.encode(row))
        return hashed.hexdigest()


def to_row(table: str, values: Sequence[object]) -> Row:
    if any(isinstance(value, bytes) and len(value) > limits.MAX_DOCUMENT_BYTES for value in values):
        raise limits.too_large(f"a value in {table}", limits.MAX_DOCUMENT_BYTES)
    try:
        return msgspec.convert(values, TABLES[table], builtin_types=[bytes])
    except msgspec.ValidationError as error:
        raise BadInput(f"a row of {table} is not one that LangGraph writes ({error})") from None


def run_name(thread_id: str, schema: str, schemas: int) -> str:
    """Two applications in one database may use the same thread ids."""
    return thread_id if schemas == 1 or schema == "public" else f"{schema}/{thread_id}"
