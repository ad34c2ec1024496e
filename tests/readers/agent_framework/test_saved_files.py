"""Checkpoints that releases of the framework really wrote, as they are and as people mishandle them."""

import base64
import json
import re
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recovery.domain.errors import BadInput
from recovery.readers import agent_framework as reader
from tests.readers import saved_runs
from tests.readers.saved_runs import findings, runs_in, shown, snapshot_in, stored

SAMPLES = saved_runs.SAMPLES / "agent-framework"
CASES = sorted(path.parent.name for path in SAMPLES.glob("*/expected.json"))


def copy_of(case, tmp_path):
    """The copy's checkpoints, oldest first."""
    folder = shutil.copytree(SAMPLES / case, tmp_path / case, ignore=shutil.ignore_patterns("expected.json"))
    return sorted(folder.iterdir(), key=lambda path: json.loads(path.read_bytes())["timestamp"])


def change(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | fields))


@pytest.mark.parametrize("case", CASES)
def test_each_sample_shows_what_its_files_support(case):
    expected = json.loads((SAMPLES / case / "expected.json").read_bytes())
    run, *others = runs_in(reader, SAMPLES / case)
    calls = {call.call_id: call for call in run.snapshot.calls}
    for action in expected["actions"]:
        call = calls[action["call_id"]]
        assert (call.shown, call.arguments) == (action["files_show"], action["arguments"])
        assert action["tool"] in call.tool.split(" or ")
    unfinished = {call.call_id for call in calls.values() if call.shown != "completed"}
    assert unfinished <= {action["call_id"] for action in expected["actions"]}
    assert (run.snapshot.status == "completed") == (expected["run_state"] == "completed")
    assert len(others) + 1 == expected.get("run_count", 1)
    assert findings(run.snapshot) == ({"version": "fail"} if case == "graph-changed" else {})
    kept = json.dumps(stored(reader, run))
    assert not [text for text in (*expected["must_not_be_stored"], "Refund order", "been handled") if text in kept]


@pytest.mark.parametrize(
    ("name", "status", "calls"),
    [
        ("1.0.0-resumed", "unfinished", ["completed", "awaiting_approval"]),
        ("1.0.0-refused", "completed", ["rejected"]),
        ("1.0.0-asked", "completed", ["completed"]),
        ("1.12.1-killed", "unfinished", ["awaiting_approval"]),
        ("1.12.1-batch", "unfinished", ["not_started", "approved", "awaiting_approval"]),
    ],
)
def test_an_older_releases_pieces_are_one_run_and_its_waiting_calls_are_not_trusted(name, status, calls):
    snapshot = snapshot_in(reader, SAMPLES / "older" / name)
    assert (snapshot.status, list(shown(snapshot).values())) == (status, calls)
    assert findings(snapshot) == ({"effects": "unknown"} if status == "unfinished" else {})


def test_an_unknown_version_blocks_with_its_name(tmp_path):
    newest = copy_of("tool-approval-pending", tmp_path)[-1]
    change(newest, version="2.0", messages="in a new shape")
    snapshot = snapshot_in(reader, newest.parent)
    assert (snapshot.status, snapshot.calls) == ("unrecoverable", [])
    assert "version 2.0 " in snapshot.reason


def test_layout_encoding_and_file_names_change_nothing(tmp_path):
    for number, path in enumerate(copy_of("secret-and-non-ascii", tmp_path)):
        text = json.dumps(json.loads(path.read_bytes()), sort_keys=True, ensure_ascii=False)
        (tmp_path / f"copy {number}.txt").write_text(text, "utf-16")
    assert snapshot_in(reader, tmp_path) == snapshot_in(reader, SAMPLES / "secret-and-non-ascii")


def test_a_run_keeps_its_name_without_its_first_file_and_stays_one_without_a_later_one(tmp_path):
    first, _, third, *_ = copy_of("completed", tmp_path)
    first.unlink()
    third.unlink()
    (run,) = runs_in(reader, first.parent)
    assert (run.run, run.snapshot.status, findings(run.snapshot)) == (first.stem, "completed", {"history": "unknown"})


@pytest.mark.parametrize("size", [0, 20, 5000])
def test_a_newest_checkpoint_that_was_cut_short_is_refused_and_not_passed_over(size, tmp_path):
    newest = copy_of("approved-killed-after-effect", tmp_path)[-1]
    newest.write_bytes(newest.read_bytes()[:size])
    with pytest.raises(BadInput, match=f"{newest.name}.*cut short"):
        runs_in(reader, newest.parent)


def test_a_save_that_never_finished_gives_a_warning(tmp_path):
    newest, warnings = copy_of("approved-killed-after-effect", tmp_path)[-1], []
    newest.rename(newest.with_name(".maf-ckpt-1.tmp"))
    runs_in(reader, newest.parent, warnings)
    assert "never finished" in warnings[0]


def test_parents_that_form_a_circle_are_refused(tmp_path):
    first, last = copy_of("tool-approval-pending", tmp_path)
    change(first, previous_checkpoint_id=last.stem)
    with pytest.raises(BadInput, match="circle"):
        runs_in(reader, first.parent)


def test_a_secret_that_is_named_only_inside_a_pickle_is_masked_where_it_recurs(tmp_path):
    for path in copy_of("request-info-pending", tmp_path):
        login = b"\x80\x05}\x8c\x08password\x8c\x13finance@example.coms."
        change(path, state={"login": {"__pickled__": base64.b64encode(login).decode(), "__type__": "builtins:dict"}})
    (run,) = runs_in(reader, path.parent)
    assert "finance@example.com" not in json.dumps(stored(reader, run))


@settings(max_examples=200)
@given(data=st.data())
def test_damaged_files_give_a_result_or_a_clear_error(data, tmp_path_factory):
    case = data.draw(st.sampled_from(["approved-killed-after-effect", "graph-changed"]))
    target = copy_of(case, tmp_path_factory.mktemp("damaged"))[data.draw(st.integers(0, 2))]
    content = target.read_bytes()
    damage = saved_runs.damaged_json(content) | saved_runs.damaged_bytes(content)
    for pickled in re.findall(rb'"__pickled__": "([^"]+)"', content)[:1]:
        inside = saved_runs.damaged_bytes(base64.b64decode(pickled))
        damage |= inside.map(lambda new, old=pickled: content.replace(old, base64.b64encode(new)))
    target.write_bytes(data.draw(damage))
    saved_runs.read_or_refuse(reader, target.parent)
    shutil.rmtree(target.parent)
