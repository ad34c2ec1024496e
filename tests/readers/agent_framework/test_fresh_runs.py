"""Checkpoints that the installed framework writes now, so that a release that changes them is noticed."""

import json
import shutil

import pytest

from recovery.readers import agent_framework as reader
from tests.readers.agent_framework.shop import LOOK, PAY, PAY_MORE, Shop, asking, nested, shipping
from tests.readers.saved_runs import findings, runs_in, shown, snapshot_in


def read(shop):
    return snapshot_in(reader, shop.folder)


def test_a_turn_is_not_sent_until_all_of_it_is_answered(tmp_path):
    shop = Shop(tmp_path, [LOOK, PAY, PAY_MORE]).start()
    (paused,) = runs_in(reader, shop.folder)
    (half,) = runs_in(reader, shop.resume({"pay-1": True}).folder)
    assert shop.ledger == []
    assert shown(half.snapshot) == {"look-1": "not_started", "pay-1": "approved", "pay-2": "awaiting_approval"}
    assert (half.run, half.workflow) == (paused.run, "orders")
    assert half.snapshot.descends_from(paused.snapshot)
    killed = read(shop.killed("after pay 7", lambda: shop.resume({"pay-2": False})))
    assert shown(killed) == {"look-1": "outcome_unknown", "pay-1": "outcome_unknown", "pay-2": "rejected"}


def test_results_become_json_values_and_only_paused_calls_are_gated(tmp_path):
    snapshot = read(Shop(tmp_path, [LOOK], [PAY]).start().resume({"pay-1": True}))
    calls = [(call.result, call.gated, bool(call.at)) for call in snapshot.calls if not call.plain_step]
    assert (snapshot.status, calls) == (
        "completed",
        [({"receipt": "r-1"}, False, False), ({"receipt": "r-2"}, True, True)],
    )


def test_runs_that_share_a_folder_stay_apart(tmp_path):
    Shop(tmp_path, [PAY]).start()
    runs = runs_in(reader, Shop(tmp_path, [PAY]).start().resume({"pay-1": True}).folder)
    assert [shown(run.snapshot) for run in runs] == [{"pay-1": "awaiting_approval"}, {"pay-1": "completed"}]
    assert runs[0].run != runs[1].run


def test_an_agent_killed_in_a_tool_without_approval_is_in_doubt_as_a_whole(tmp_path):
    shop = Shop(tmp_path, [LOOK])
    (call,) = read(shop.killed("after look", shop.start)).calls
    assert (call.tool, call.shown, call.arguments) == ("clerk", "outcome_unknown", {})


def test_a_step_in_doubt_is_completed_by_the_next_checkpoint(tmp_path):
    shop = Shop(tmp_path, steps=shipping)
    step = read(shop.killed("before ship", lambda: shop.start("7"))).calls[-1]
    assert (step.tool, step.shown, step.arguments) == ("ship", "outcome_unknown", {"order": "7", "grams": 250})
    assert {call.call_id: call.shown for call in read(shop.resume({})).calls}[step.call_id] == "completed"


@pytest.mark.parametrize(("verdict", "outcome"), [(True, "completed"), (False, "rejected")])
def test_a_plain_request_is_followed_to_its_end(verdict, outcome, tmp_path):
    snapshot = read(Shop(tmp_path, steps=asking).start("7").resume({"ship": verdict}))
    assert (snapshot.status, list(shown(snapshot).values())) == ("completed", [outcome])


def test_a_sub_workflows_calls_are_found_inside_its_pickled_checkpoint(tmp_path):
    snapshot = read(Shop(tmp_path, [LOOK], [PAY], steps=nested).start())
    assert shown(snapshot) == {"look-1": "completed", "pay-1": "awaiting_approval"}


def test_one_approval_sent_twice_shows_both_payments(tmp_path):
    shop = Shop(tmp_path, [PAY]).start()
    paused = shop.newest
    once = read(shop.resume({"pay-1": True}))
    twice = read(shop.resume({"pay-1": True}, paused))
    assert shop.ledger == ["pay 7", "pay 7"]
    assert [call.result for call in twice.calls if call.tool == "pay"] == [{"receipt": "r-2"}, {"receipt": "r-1"}]
    assert findings(twice) == {"history": "unknown", "effects": "fail"}
    assert twice.descends_from(once)


def test_a_rejection_on_another_branch_does_not_clear_a_call_that_may_have_run(tmp_path):
    shop = Shop(tmp_path, [PAY]).start()
    paused = shop.newest
    shop.killed("after pay 7", lambda: shop.resume({"pay-1": True}))
    assert shown(read(shop.resume({"pay-1": False}, paused))) == {"pay-1": "outcome_unknown"}


def test_copies_that_went_separate_ways_diverge(tmp_path):
    one = Shop(tmp_path / "one", [PAY]).start()
    other = Shop(shutil.copytree(tmp_path / "one", tmp_path / "other"), [PAY])
    paid, refused = read(one.resume({"pay-1": True})), read(other.resume({"pay-1": False}))
    assert not paid.descends_from(refused)
    assert not refused.descends_from(paid)


def test_an_earlier_turns_approval_without_a_result_is_not_taken_for_one_that_is_held(tmp_path):
    shop = Shop(tmp_path, [PAY], [PAY_MORE]).start().resume({"pay-1": True})
    path = shop.folder / f"{shop.newest}.json"
    saved = json.loads(path.read_text())
    clerk = saved["state"]["_executor_state"]["clerk"]
    history = clerk["agent_session"]["state"]["in_memory"]
    history["messages"] = [message for message in history["messages"] if message["role"] != "tool"]
    clerk["cache"] = clerk["full_conversation"] = []
    path.write_text(json.dumps(saved))
    assert shown(read(shop)) == {"pay-1": "outcome_unknown", "pay-2": "awaiting_approval"}
