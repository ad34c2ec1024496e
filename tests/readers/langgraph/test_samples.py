"""Files saved by several releases, each beside what it is expected to show."""

import json
import shutil
import sqlite3
from contextlib import closing

import msgpack
import pytest

from tests.readers.langgraph.reading import SAMPLES, runs_in, shown


def state_of(snapshot):
    outcomes = {call.shown for call in snapshot.calls}
    if snapshot.status != "unfinished":
        return snapshot.status
    return (
        "awaiting_approval" if "awaiting_approval" in outcomes and "outcome_unknown" not in outcomes else "interrupted"
    )


@pytest.mark.parametrize("case", sorted(path.name for path in SAMPLES.iterdir()))
def test_a_sample_shows_what_is_expected_of_it(case):
    expected = json.loads((SAMPLES / case / "expected.json").read_text(encoding="utf-8"))
    found = runs_in(SAMPLES / case)
    wanted = expected.get("runs") or dict.fromkeys(found, expected)
    assert found
    assert found.keys() == wanted.keys()
    for run, want in wanted.items():
        snapshot = found[run].snapshot
        assert state_of(snapshot) == want["run_state"], run
        assert [(call.call_id, call.tool, call.arguments, call.shown) for call in snapshot.calls] == [
            (one["call_id"], one["tool"], one["arguments"], one["files_show"]) for one in want["actions"]
        ], run


def test_a_file_without_its_wal_is_an_ancestor_and_gets_a_warning(tmp_path):
    case, warnings, none = SAMPLES / "approved_killed_after_effect", [], []
    shutil.copy(case / "checkpoints.sqlite", tmp_path)
    (stale,), (whole,) = runs_in(tmp_path, warnings).values(), runs_in(case, none).values()
    assert shown(stale.snapshot)["call_refund_1005"] == "awaiting_approval"
    assert whole.snapshot.descends_from(stale.snapshot)
    assert ("checkpoints.sqlite-wal" in warnings[0], none) == (True, [])


def with_checkpoint(folder, checkpoint):
    shutil.copy(SAMPLES / "many_threads" / "checkpoints.sqlite", folder)
    with closing(sqlite3.connect(folder / "checkpoints.sqlite")) as connection, connection:
        connection.execute("UPDATE checkpoints SET checkpoint = ? WHERE thread_id = 'timeout'", (checkpoint,))
    return runs_in(folder)


def test_a_newer_format_is_named_and_not_guessed_at(tmp_path):
    found = with_checkpoint(tmp_path, msgpack.packb({"v": 5}))
    snapshot = found["timeout"].snapshot
    assert (snapshot.status, snapshot.schema, "v5" in snapshot.reason) == ("unrecoverable", "5", True)
    assert found["parallel"].snapshot.status == "unfinished"


def test_a_constructor_named_in_the_data_is_not_called(tmp_path):
    call = msgpack.ExtType(0, msgpack.packb(["os", "mkdir", str(tmp_path / "made")]))
    found = with_checkpoint(tmp_path, msgpack.packb({"v": 4, "channel_values": {"x": call}}))
    assert found["timeout"].state[-1] == {"x": str(tmp_path / "made")}
    assert not (tmp_path / "made").exists()


def test_endless_nesting_makes_one_thread_unrecoverable(tmp_path):
    data = msgpack.packb(None)
    for _ in range(100):
        data = msgpack.packb(msgpack.ExtType(7, data))
    assert "nested too deeply" in with_checkpoint(tmp_path, data)["timeout"].snapshot.reason
