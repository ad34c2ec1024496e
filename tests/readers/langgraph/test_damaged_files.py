"""Whatever the damage, a file gives snapshots that can be stored, or BadInput."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import msgpack
import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recovery.domain.answers import Answer, Instruction
from recovery.domain.errors import BadInput
from recovery.domain.snapshots import seen, snapshot_record
from recovery.domain.values import canonical
from recovery.readers.langgraph import decision_script, sqlite_saver
from recovery.readers.langgraph.snapshot import found_run
from tests.readers.langgraph.reading import SAMPLES, runs_in

FILES = {
    "sqlite": (SAMPLES / "hitl_several_requests" / "checkpoints.sqlite").read_bytes(),
    "dump": (SAMPLES / "postgres_dump_mixed" / "dump.sql").read_bytes(),
    "inserts": rb"""SET a = 1; CREATE TABLE public.checkpoint_writes (thread_id text, checkpoint_ns text,
        checkpoint_id text, task_id text, idx integer, channel text, type text, blob bytea);
        INSERT INTO public.checkpoint_writes VALUES ('t', '', '1f', 'a', -1, '__error__', 'msgpack', '\xa178');
        INSERT INTO "checkpoints" VALUES ('t', '', '1f', NULL, NULL, E'{"v": 4}', '{}'), ('u', '', '2f', NULL, NULL,
        '{"v": 4, "channel_values": {"branch:to:a": null}}', '{"step": 0}') ON CONFLICT DO NOTHING; SELECT $a$;$a$;""",
}
THREADS = [thread for path in sorted(SAMPLES.glob("*/*.sqlite")) for _, thread in sqlite_saver.threads(path, print)]
SPLICES = st.binary(max_size=3) | st.sampled_from([b"'", b'"', b"\t", b"\n", b"\\", b"\\N", b"(", b";", b"$$"])
ODD_VALUES = st.sampled_from(
    [None, True, -1, 2**63, float("nan"), "", "tools", b"\xff", [], {}, [[]], [{}], [None, True], {1: 2}, {"value": 1}]
)


def check(found):
    record = snapshot_record("workflow", "run", found.snapshot, at=datetime(2030, 1, 1, tzinfo=UTC))
    snapshot = seen(record).snapshot
    canonical([found.state, found.metadata])
    assert len({call.call_id for call in snapshot.calls}) == len(snapshot.calls)
    answers = [Answer(call.call_id, call.tool, call.call_id, Instruction.SKIPPED) for call in snapshot.calls]
    assert snapshot.sha256 in decision_script(snapshot, answers)


def damaged(random, value, odd):
    """The value with one part, at any depth, replaced or left out."""
    if isinstance(value, msgpack.ExtType):
        return msgpack.ExtType(value.code, msgpack.packb(damaged(random, msgpack.unpackb(value.data), odd)))
    if not value or not isinstance(value, dict | list) or random.random() < 0.1:
        return odd
    key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if random.random() < 0.05:
        del value[key]
    else:
        value[key] = damaged(random, value[key], odd)
    return value


@pytest.mark.parametrize("kind", FILES)
@settings(max_examples=150)
@given(st.randoms(use_true_random=True), st.lists(SPLICES, max_size=4), st.booleans())
def test_a_mutated_or_truncated_file_is_read_or_refused(kind, random, splices, truncate):
    data = bytearray(FILES[kind])
    for splice in splices:
        place = random.randrange(len(data))
        data[place : place + max(len(splice), 1)] = splice
    with TemporaryDirectory() as folder:
        Path(folder, "file").write_bytes(data[: random.randrange(len(data))] if truncate else data)
        runs = {}
        with suppress(BadInput):
            runs = runs_in(Path(folder))
    for found in runs.values():
        check(found)


@settings(max_examples=600)
@given(st.randoms(use_true_random=True), st.lists(ODD_VALUES, min_size=1, max_size=4))
def test_values_of_any_shape_give_a_snapshot(random, odd_values):
    thread = random.choice(THREADS)
    thread = replace(thread, checkpoints=list(thread.checkpoints), writes=list(thread.writes))
    for odd in odd_values:
        rows, column = random.choice([(thread.checkpoints, "checkpoint"), (thread.writes, "blob")])
        row = rows.pop(place := random.randrange(len(rows))) if len(rows) > 1 else None
        if row and row.type == "msgpack":
            with suppress(ValueError):  # Damaged before, in a way that this test's own decoding rejects.
                data = msgpack.packb(damaged(random, msgpack.unpackb(getattr(row, column)), odd))
                rows.insert(place, msgspec.structs.replace(row, **{column: data}))
    check(found_run(thread, thread.id))
