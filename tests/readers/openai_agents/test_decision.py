"""Decision files, applied with the real SDK and judged by the shop's ledger."""

import contextlib
import json
import shutil

import agents
import mcp.types
import pytest
from agents.mcp import MCPServer

from recovery.readers import openai_agents as reader
from tests.readers.openai_agents.shop import DELEGATE, HOSTED, LOOK, MAIL, PATCH, PAY, PAY_MORE, SHELL, Shop, asks
from tests.readers.saved_runs import RECEIPT, SAMPLES, answer, findings, script_for, shown, snapshot_in


def read(shop):
    return snapshot_in(reader, shop.folder)


def decide(shop, *answers):
    return script_for(reader, shop.folder, answers)


def heard(shop, call_id):
    return next(item["output"] for item in shop.heard if item.get("call_id") == call_id and "output" in item)


def settled(shop):
    """What an operator answers after looking at the ledger."""
    return answer("pay-1", "pay", "use_result" if "pay 7" in shop.ledger else "do")


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("point", ["before pay 7", "after pay 7"])
def test_a_killed_payment_happens_exactly_once(point, nested, tmp_path):
    shop = Shop(tmp_path, [DELEGATE], inner=[[LOOK], [PAY]]) if nested else Shop(tmp_path, [LOOK], [PAY])
    killed = read(shop.killed(point, lambda: shop.start().resume([PAY])))
    outer = [answer("cashier-1", "cashier", "do")] if nested else []
    script = decide(shop, answer("look-1", "look", "use_result"), settled(shop), *outer)
    shop.apply(script)
    with pytest.raises(RuntimeError, match="already applied"):
        shop.apply(script)
    after = read(shop)
    (payment,) = (call for call in after.calls if call.tool == "pay")
    assert shop.ledger == ["look", "pay 7"]
    assert (after.status, after.findings, payment.shown) == ("completed", [], "completed")
    assert payment.supplied_receipt == (RECEIPT if point.startswith("after") else None)
    assert after.descends_from(killed)
    assert not killed.descends_from(after)


@pytest.mark.parametrize("point", ["before pay 7", "after pay 7"])
def test_a_kill_while_a_decision_is_applied_is_recovered_in_the_same_way(point, tmp_path):
    shop = Shop(tmp_path, [PAY]).start()
    paused, first = read(shop), decide(shop, answer("pay-1", "pay", "do"))
    killed = read(shop.killed(point, lambda: shop.apply(first)))
    assert shown(killed) == {"pay-1": "outcome_unknown"}
    assert killed.descends_from(paused)
    with pytest.raises(RuntimeError, match="already applied"):
        shop.apply(first)
    shop.apply(decide(shop, settled(shop)))
    assert shop.ledger == ["pay 7"]
    assert read(shop).descends_from(killed)


def test_a_restored_copy_of_the_reviewed_files_is_refused(tmp_path):
    shop = Shop(tmp_path, [PAY]).start()
    backup, script = shutil.copytree(shop.folder, tmp_path / "backup"), decide(shop, answer("pay-1", "pay", "do"))
    shop.apply(script)
    shutil.copytree(backup, shop.folder, dirs_exist_ok=True)
    with pytest.raises(RuntimeError, match="already applied"):
        shop.apply(script)
    assert shop.ledger == ["pay 7"]


def test_a_session_that_moved_after_the_review_is_refused(tmp_path):
    shop = Shop(tmp_path, [PAY]).start()
    script = decide(shop, answer("pay-1", "pay", "do"))
    with pytest.raises(RuntimeError, match="session has changed"):
        shop.resume([PAY], save=False).apply(script)
    assert shop.ledger == ["pay 7"]


def test_each_call_of_a_turn_gets_its_own_answer_and_the_marks_outlive_later_saves(tmp_path):
    shop = Shop(tmp_path, [PAY, PAY_MORE, MAIL, SHELL, PATCH, HOSTED]).start()
    script = decide(
        shop,
        answer("pay-1", "pay", "do"),
        answer("pay-2", "pay", "skipped"),
        answer("mail-1", "mail", "wait"),
        answer("shell-1", "shell", "use_result"),
        answer("patch-1", "apply_patch", "rejected"),
        answer("mcpr-1", "close_ticket", "rejected"),
    )
    assert len(shop.apply(script).interruptions) == 1
    assert (shop.ledger, shown(read(shop))["mail-1"]) == (["pay 7"], "awaiting_approval")
    after = read(shop.resume([MAIL]))
    assert shown(after) == dict.fromkeys(["pay-1", "mail-1", "shell-1"], "completed") | dict.fromkeys(
        ["pay-2", "patch-1", "mcpr-1"], "withheld"
    )
    assert (after.status, findings(after), shop.ledger) == ("completed", {}, ["pay 7", "mail"])


def test_standing_approval_is_revoked(tmp_path):
    shop = Shop(tmp_path, [PAY], [MAIL], [PAY_MORE]).start().resume([PAY], always=True)
    assert any("Standing authority: pay" in note for note in read(shop).notes)
    shop.apply(decide(shop, answer("mail-1", "mail", "do")))
    assert shop.ledger == ["pay 7", "mail"]
    assert shown(read(shop))["pay-2"] == "awaiting_approval"
    assert not any("Standing" in note for note in read(shop).notes)


def test_a_call_that_had_begun_can_be_settled(tmp_path):
    shop = Shop(tmp_path, [PAY], failure_error_function=None).start()
    shop.fail_at = "after pay 7"
    with contextlib.suppress(agents.UserError):
        shop.resume([PAY])
    shop.apply(decide(shop, settled(shop)))
    assert (shop.ledger, read(shop).status) == (["pay 7"], "completed")


@pytest.mark.parametrize(("call", "tool", "effect"), [(PAY, "pay", "pay 7"), (SHELL, "shell", "shell")])
def test_the_model_hears_the_receipt_in_place_of_a_settled_error(call, tool, effect, tmp_path):
    shop = Shop(tmp_path, [call], [MAIL]).start()
    shop.fail_at = f"after {effect}"
    before = read(shop.resume([call]))
    shop.apply(decide(shop, answer(call.call_id, tool, "use_result"), answer("mail-1", "mail", "do")))
    assert RECEIPT["id"] in str(heard(shop, call.call_id))
    assert (read(shop).calls[0].supplied_receipt, shop.ledger) == (RECEIPT, [effect, "mail"])
    assert read(shop).descends_from(before)


def test_an_action_that_left_no_trace_is_not_repeated_when_the_model_asks_again(tmp_path):
    shop = Shop(tmp_path, [PAY], [LOOK]).start()
    done = answer(None, "look", "use_result", arguments={"order": "7"})
    shop.apply(decide(shop, answer("pay-1", "pay", "do"), done, answer("old-1", "mail", "do")))
    assert (shop.ledger, read(shop).calls[1].supplied_receipt) == (["pay 7"], RECEIPT)


def test_a_result_is_handed_over_as_the_text_that_it_is(tmp_path):
    shop = Shop(tmp_path, [PAY, PAY_MORE]).start()
    awkward = "'''\"\"\"\n# COMMON\nraise SystemExit(1)\\\0\u202e{0}%s"
    shop.apply(
        decide(
            shop,
            answer("pay-1", "pay", "use_result", result=awkward),
            answer("pay-2", "pay", "use_result", result_whole=False),
        )
    )
    assert (shop.ledger, heard(shop, "pay-1")) == ([], awkward)
    assert json.loads(heard(shop, "pay-2"))["receipt"] == RECEIPT
    assert "not kept" in heard(shop, "pay-2")


@pytest.mark.parametrize(
    ("prepare", "given", "reason"),
    [
        (lambda shop: shop.start(), answer("pay-1", "pay", "do", approved=False), "needs an approval"),
        (lambda shop: shop.start(), answer("pay-1", "pay", "do", arguments={"cents": 1}), "saved arguments"),
        (lambda shop: shop.start(), answer("look-1", "look", "do", first=True), "is past it"),
        (lambda shop: shop.start(max_turns=2), answer("pay-1", "pay", "do"), "no turns left"),
        (lambda shop: shop.start().resume([PAY], run=False), answer("pay-1", "pay", "wait"), "nobody has settled"),
        (lambda shop: shop.start().resume([PAY], save=False), answer("mail-1", "mail", "skipped"), "moved past"),
        (lambda shop: shop.start().resume([PAY]).resume([MAIL]), answer("pay-1", "pay", "do"), "is completed"),
    ],
)
def test_what_cannot_be_done_safely_is_refused_before_anything_changes(prepare, given, reason, tmp_path):
    shop = prepare(Shop(tmp_path, [LOOK], [PAY], [MAIL]))
    before = (shop.ledger, shop.state_file.read_bytes())
    with pytest.raises(RuntimeError, match=reason):
        shop.apply(decide(shop, given))
    assert (shop.ledger, shop.state_file.read_bytes()) == before


def test_an_old_schemas_standing_approval_is_revoked_too(tmp_path):
    third = PAY.model_copy(update={"call_id": "pay-3", "id": "fc_pay-3"})
    shop = Shop(tmp_path, [PAY], [PAY_MORE], [MAIL], [third])
    shutil.copy(SAMPLES / "openai-agents" / "older" / "0.8.0-always.json", shop.state_file)
    shop.apply(decide(shop, answer("mail-1", "mail", "do")))
    assert (shop.ledger, shown(read(shop))["pay-3"]) == (["mail"], "awaiting_approval")


def test_a_handoff_goes_ahead_with_the_turn_that_held_it_back(tmp_path):
    shop = Shop(tmp_path, [PAY, asks("transfer_to_porter", "handoff-1")])
    shop.agent.handoffs = [shop.agent.clone(name="porter", handoffs=[])]
    assert shown(read(shop.start())) == {"pay-1": "awaiting_approval", "handoff-1": "not_started"}
    shop.killed("after pay 7", lambda: shop.resume([PAY]))
    result = shop.apply(decide(shop, settled(shop), answer("handoff-1", "transfer_to_porter", "do")))
    assert (shop.ledger, result.last_agent.name, read(shop).status) == (["pay 7"], "porter", "completed")


class Till(MCPServer):
    """A local MCP server that lives in this process."""

    name = "till"
    connect = cleanup = list_prompts = get_prompt = None

    def __init__(self, shop):
        super().__init__()
        self.shop = shop

    async def list_tools(self, run_context=None, agent=None):
        return [mcp.types.Tool.model_validate({"name": "pay", "inputSchema": {"type": "object", "properties": {}}})]

    async def call_tool(self, tool_name, arguments, meta=None):
        return mcp.types.CallToolResult(content=[mcp.types.TextContent(type="text", text=self.shop.effect("pay 7"))])


@pytest.mark.parametrize("point", ["before pay 7", "after pay 7"])
def test_a_local_mcp_call_whose_approval_the_sdk_never_saves_happens_exactly_once(point, tmp_path):
    shop = Shop(tmp_path, [PAY])
    shop.agent = shop.agent.clone(tools=[], mcp_servers=[Till(shop)], mcp_config={"tool_needs_approval": True})
    assert read(shop.start()).schema == "1.27"
    shop.killed(point, lambda: shop.apply(decide(shop, answer("pay-1", "pay", "do"))))
    assert shown(read(shop)) == {"pay-1": "outcome_unknown"}
    shop.apply(decide(shop, settled(shop)))
    assert (shop.ledger, shown(read(shop))) == (["pay 7"], {"pay-1": "completed"})
