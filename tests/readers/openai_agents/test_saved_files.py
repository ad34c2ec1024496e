"""Files that releases of the SDK really wrote, as they are and as people mishandle them."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recovery.domain.errors import BadInput
from recovery.readers import openai_agents as reader
from tests.readers import saved_runs
from tests.readers.saved_runs import findings, runs_in, shown, snapshot_in, stored

SAMPLES = saved_runs.SAMPLES / "openai-agents"
CASES = sorted(path.parent.name for path in SAMPLES.glob("*/expected.json"))


def copy_of(case, tmp_path, **changes):
    folder = shutil.copytree(SAMPLES / case, tmp_path / case)
    if changes:
        state = folder / "state.json"
        state.write_text(json.dumps(json.loads(state.read_bytes()) | changes))
    return folder


@pytest.mark.parametrize("case", CASES)
def test_each_sample_shows_what_its_files_support(case):
    expected = json.loads((SAMPLES / case / "expected.json").read_bytes())
    (run,) = runs_in(reader, SAMPLES / case)
    assert [(call.call_id, call.tool, call.arguments, call.shown) for call in run.snapshot.calls] == [
        (action["call_id"], action["tool"], action["arguments"], action["files_show"]) for action in expected["actions"]
    ]
    ended = expected["run_state"] in ("completed", "unrecoverable")
    assert run.snapshot.status == (expected["run_state"] if ended else "unfinished")
    assert "history" not in findings(run.snapshot)
    kept = json.dumps(stored(reader, run))
    assert not [text for text in (*expected["must_not_be_stored"], "arrived broken", "Done.") if text in kept]


@pytest.mark.parametrize(
    ("name", "status", "calls"),
    [
        ("0.8.0-nested", "unfinished", {"cashier-1": "awaiting_approval", "pay-1": "awaiting_approval"}),
        ("0.8.0-always", "unfinished", {"pay-1": "completed", "pay-2": "completed", "mail-1": "awaiting_approval"}),
        ("0.8.0-error", "unfinished", {"pay-1": "outcome_unknown", "mail-1": "awaiting_approval"}),
        (
            "0.14.8-nested-approved",
            "unfinished",
            {"cashier-1": "outcome_unknown", "look-1": "completed", "pay-1": "outcome_unknown"},
        ),
        ("0.14.8-never", "unfinished", {"pay-1": "rejected", "pay-2": "rejected", "mail-1": "awaiting_approval"}),
        ("0.14.8-model-failed", "unfinished", {"pay-1": "completed"}),
        ("0.14.8-done", "completed", {"look-1": "completed", "pay-1": "completed"}),
    ],
)
def test_older_schemas_are_read_by_the_same_rules(name, status, calls):
    (run,) = reader.read([SAMPLES / "older" / f"{name}.json"], print)
    assert (run.snapshot.status, shown(run.snapshot)) == (status, calls)
    assert any("Standing authority: pay" in note for note in run.snapshot.notes) == name.endswith("always")


def test_turns_and_tokens_are_counted_against_the_saved_limit():
    snapshot = snapshot_in(reader, SAMPLES / "always-approve")
    assert (snapshot.usage, snapshot.limits) == ({"turns": 3, "tokens": 795, "tool_calls": 3}, {"turns": 10})


@pytest.mark.parametrize("schema", ["1.28", "1.100", "2.0", "1.23", "next"])
def test_an_unknown_schema_blocks_with_its_name(schema, tmp_path):
    snapshot = snapshot_in(reader, copy_of("pending-approval", tmp_path, **{"$schemaVersion": schema}))
    assert (snapshot.status, snapshot.calls) == ("unrecoverable", [])
    assert f"schema {schema} " in snapshot.reason


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_layout_encoding_and_file_names_change_nothing(encoding, tmp_path):
    folder = copy_of("handoff-secret-unicode", tmp_path)
    state = json.loads((folder / "state.json").read_bytes())
    (folder / "state.json").unlink()
    (folder / "paused").write_text(json.dumps(dict(reversed(state.items())), ensure_ascii=False), encoding)
    (folder / "session.db").rename(folder / "chat.sqlite")
    assert snapshot_in(reader, folder) == snapshot_in(reader, SAMPLES / "handoff-secret-unicode")


def test_a_session_without_its_log_is_a_disagreement(tmp_path):
    folder, warnings = copy_of("killed-after-effect", tmp_path), []
    (folder / "session.db-wal").unlink()
    (run,) = runs_in(reader, folder, warnings)
    assert findings(run.snapshot) == {"history": "unknown"}
    assert "session.db-wal" in warnings[0]
    assert snapshot_in(reader, SAMPLES / "killed-after-effect").descends_from(run.snapshot)


def test_a_session_alone_cannot_vouch_for_a_call_without_a_result(tmp_path):
    folder = copy_of("pending-approval", tmp_path)
    (folder / "state.json").unlink()
    (run,) = runs_in(reader, folder)
    assert run.run == "support-thread-1"
    assert shown(run.snapshot) == {"call_lookup_1001": "completed", "call_refund_1001": "outcome_unknown"}


def test_an_unreadable_row_is_not_passed_over(tmp_path):
    folder = copy_of("pending-approval", tmp_path)
    with closing(sqlite3.connect(folder / "session.db")) as connection, connection:
        connection.execute("INSERT INTO agent_messages (session_id, message_data) VALUES ('support-thread-1', '{')")
    assert findings(snapshot_in(reader, folder)) == {"history": "unknown"}


def test_a_state_that_is_cut_short_is_refused_with_its_name_and_line(tmp_path):
    state = copy_of("pending-approval", tmp_path) / "state.json"
    state.write_bytes(state.read_bytes()[:3000])
    with pytest.raises(BadInput, match=r"state\.json, line \d+: the JSON is damaged or cut short"):
        runs_in(reader, state.parent)


def test_a_state_without_its_step_does_not_pass_for_completed(tmp_path):
    state = copy_of("pending-approval", tmp_path) / "state.json"
    state.write_text(state.read_text().replace('"current_step"', '"step"'))
    with pytest.raises(BadInput, match="`current_step` is missing"):
        runs_in(reader, state.parent)


def test_only_the_sdks_files_are_claimed(tmp_path):
    (tmp_path / "notes.json").write_text(json.dumps({"note": '{"$schemaVersion": "1.0"}'}))
    (tmp_path / "other.json").write_text(json.dumps({"$schemaVersion": "1.0", "theme": "dark"}))
    (tmp_path / "0c9d3c6e-5f0e-4d5c-9f57-3a1f6f1f0a11.tar").write_bytes(bytes(1024))
    with closing(sqlite3.connect(tmp_path / "other.db")) as connection:
        connection.execute("CREATE TABLE orders (id)")
    assert reader.claim(sorted(tmp_path.iterdir())) == []


@settings(max_examples=150)
@given(data=st.data())
def test_damaged_files_give_a_result_or_a_clear_error(data, tmp_path_factory):
    case = data.draw(st.sampled_from(["sandbox-snapshot", "pending-session-write", "parallel-mixed-decisions"]))
    folder = copy_of(case, tmp_path_factory.mktemp("damaged"))
    target = next(folder.rglob(data.draw(st.sampled_from(["state.json", "*.db", "*.tar"]))), folder / "state.json")
    damage = saved_runs.damaged_bytes(target.read_bytes())
    if target.name == "state.json":
        damage = saved_runs.damaged_json(target.read_bytes()) | damage
    target.write_bytes(data.draw(damage))
    saved_runs.read_or_refuse(reader, folder)
    shutil.rmtree(folder)
