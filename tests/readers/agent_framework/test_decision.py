"""Decision files, applied with the real framework and judged by the shop's ledger."""

import json
import shutil

import pytest

from recovery.readers import agent_framework as reader
from tests.readers.agent_framework.shop import LOOK, PAY, PAY_MORE, Shop, asking, clerk, nested, shipping, weighing
from tests.readers.saved_runs import RECEIPT, SAMPLES, answer, script_for, shown, snapshot_in


def read(shop):
    return snapshot_in(reader, shop.folder)


def decide(shop, *answers):
    return script_for(reader, shop.folder, answers)


def settled(shop):
    """What an operator answers for each call in doubt, after looking at the ledger."""
    effects = {"pay-1": "pay 7", "pay-2": "pay 8"}
    return [
        answer(call.call_id, call.tool, "use_result" if effects.get(call.call_id, call.tool) in shop.ledger else "do")
        for call in read(shop).calls
        if call.shown == "outcome_unknown"
    ]


def interrupted(shop):
    shop.start("7").resume({"pay-1": True, "pay-2": True, "ship": True})


@pytest.mark.parametrize("moment", ["before", "after"])
@pytest.mark.parametrize(
    ("steps", "turns", "effects"),
    [
        (clerk, [[LOOK], [PAY]], ["pay 7", "look"]),
        (clerk, [[LOOK, PAY, PAY_MORE]], ["pay 7", "look", "pay 8"]),
        (nested, [[PAY, PAY_MORE]], ["pay 7", "pay 8"]),
        (asking, [], ["ship"]),
        (shipping, [], ["ship"]),
    ],
)
def test_a_killed_effect_happens_exactly_once(steps, turns, effects, moment, tmp_path):
    shop = Shop(tmp_path, *turns, steps=steps)
    killed = read(shop.killed(f"{moment} {effects[0]}", lambda: interrupted(shop)))
    answers = settled(shop)
    script = decide(shop, *answers)
    shop.apply(script)
    with pytest.raises(RuntimeError, match="already applied"):
        shop.apply(script)
    after = read(shop)
    assert sorted(shop.ledger) == sorted(effects)
    assert (after.status, after.findings, {call.shown for call in after.calls}) == ("completed", [], {"completed"})
    assert {call.call_id: call.supplied_receipt for call in after.calls if call.supplied_receipt} == {
        given.call_id: RECEIPT for given in answers if given.instruction == "use_result"
    }
    assert after.descends_from(killed)


@pytest.mark.parametrize("moment", ["before", "after"])
@pytest.mark.parametrize(("steps", "effect"), [(clerk, "pay 7"), (shipping, "ship")])
def test_a_kill_while_a_decision_is_applied_is_recovered_in_the_same_way(steps, effect, moment, tmp_path):
    shop = Shop(tmp_path, [PAY], steps=steps)
    shop.killed(f"before {effect}", lambda: interrupted(shop))
    in_doubt = [given.call_id for given in settled(shop)]
    first = decide(shop, *settled(shop))
    shop.killed(f"{moment} {effect}", lambda: shop.apply(first))
    assert [given.call_id for given in settled(shop)] == in_doubt
    with pytest.raises(RuntimeError, match="already applied"):
        shop.apply(first)
    shop.apply(decide(shop, *settled(shop)))
    assert (shop.ledger, read(shop).status) == ([effect], "completed")


def test_an_approval_that_was_held_back_can_be_withdrawn(tmp_path):
    shop = Shop(tmp_path, [LOOK, PAY, PAY_MORE]).start().resume({"pay-1": True})
    answers = answer("look-1", "look", "skipped"), answer("pay-1", "pay", "rejected"), answer("pay-2", "pay", "do")
    shop.apply(decide(shop, *answers))
    assert shop.ledger == ["pay 8"]
    assert shown(read(shop)) == {"look-1": "withheld", "pay-1": "withheld", "pay-2": "completed"}


def test_a_turn_that_is_to_wait_stays_paused(tmp_path):
    shop = Shop(tmp_path, [LOOK, PAY]).start()
    shop.apply(decide(shop, answer("look-1", "look", "do"), answer("pay-1", "pay", "wait")))
    assert (shop.ledger, shown(read(shop))) == ([], {"look-1": "not_started", "pay-1": "awaiting_approval"})


def test_a_plain_request_that_is_skipped_is_answered_with_no(tmp_path):
    shop = Shop(tmp_path, steps=asking).start("7")
    (request_id,) = shown(read(shop))
    shop.apply(decide(shop, answer(request_id, "ship", "skipped")))
    assert (shop.ledger, shown(read(shop))) == ([], {request_id: "withheld"})


def test_the_model_hears_the_receipt_in_place_of_a_settled_error(tmp_path):
    shop = Shop(tmp_path, [PAY], [PAY_MORE]).start()
    shop.fail_at = "after pay 7"
    shop.resume({"pay-1": True}).apply(decide(shop, *settled(shop), answer("pay-2", "pay", "do")))
    assert (shop.ledger, json.loads(shop.heard["pay-1"])) == (["pay 7", "pay 8"], RECEIPT)
    assert [call.supplied_receipt for call in read(shop).calls if call.tool == "pay"] == [RECEIPT, None]


def test_an_action_that_left_no_trace_is_not_repeated_when_the_agent_runs_again(tmp_path):
    shop = Shop(tmp_path, [LOOK])
    shop.killed("after look", shop.start)
    shop.apply(decide(shop, *settled(shop), answer(None, "look", "use_result", arguments={"order": "7"})))
    assert shop.ledger == ["look"]
    assert [call.supplied_receipt for call in read(shop).calls if call.tool == "look"] == [RECEIPT]


def test_standing_approval_is_shown_and_revoked(tmp_path):
    shop = Shop(tmp_path, [PAY]).start()
    path = shop.folder / f"{shop.newest}.json"
    saved = json.loads(path.read_text())
    saved["state"]["_executor_state"]["clerk"]["agent_session"]["state"]["tool_approval"]["rules"] = [
        {"tool_name": "pay"}
    ]
    path.write_text(json.dumps(saved))
    assert "Standing authority" in read(shop).notes[0]
    shop.apply(decide(shop))
    assert not any("Standing" in note for note in read(shop).notes)


def refused(shop, script, reason):
    before = (shop.ledger, sorted(shop.folder.iterdir()))
    with pytest.raises(RuntimeError, match=reason):
        shop.apply(script)
    assert (shop.ledger, sorted(shop.folder.iterdir())) == before


def test_a_run_that_moved_or_was_edited_after_the_review_is_refused(tmp_path):
    shop = Shop(tmp_path, [PAY]).start()
    script, path = decide(shop, answer("pay-1", "pay", "do")), shop.folder / f"{shop.newest}.json"
    refused(shop.resume({"pay-1": True}), script, "has moved since")
    path.write_text(path.read_text().replace(": 500}", ": 900}"))
    refused(shop, script, "not the state that was reviewed")


def test_a_changed_graph_is_refused(tmp_path):
    shop = Shop(tmp_path, [PAY]).start()
    shop.steps = shipping
    refused(shop, decide(shop, answer("pay-1", "pay", "do")), "graph has changed")


def test_a_step_whose_message_later_steps_need_cannot_be_passed_over(tmp_path):
    shop = Shop(tmp_path, steps=weighing)
    step = read(shop.killed("after weigh", lambda: shop.start("7"))).calls[-1]
    refused(shop, decide(shop, answer(step.call_id, step.tool, "use_result")), "later steps need")


def test_half_a_turn_is_refused(tmp_path):
    shop = Shop(tmp_path, [PAY, PAY_MORE]).start()
    refused(shop, decide(shop, answer("pay-1", "pay", "do")), "calls together")


def test_an_old_releases_approval_is_not_answered_by_one_that_would_pass_over_it(tmp_path):
    shop = Shop(tmp_path, [PAY])
    shutil.copytree(SAMPLES / "agent-framework" / "older" / "1.12.1-killed", shop.folder, dirs_exist_ok=True)
    refused(shop, decide(shop, answer("pay-1", "pay", "do")), "with the old release")
