"""What the frameworks' integrations share, with no framework."""

import asyncio

import pytest

import recovery_client as rc
from recovery_client.agent_loops.calls import make_call, tool_for


def refuse():
    raise rc.Refusal("no such mailbox")


@pytest.mark.parametrize(
    ("refusals", "then"),
    [
        ((), lambda run: run.call(rc.Tool("notify").call({}), refuse)),
        (Exception, lambda run: run.checkpoint(no_such_field=1)),
        (lambda error: error.status == 402, lambda run: 1 / 0),
    ],
    ids=["an inner call's refusal", "the client's own error", "a refusals test that fails"],
)
def test_whatever_is_recorded_as_uncertain_stops_the_model(shop, refusals, then):
    async def main():
        async with shop.run() as run:

            async def perform():
                shop.pay("1042")
                then(run)

            await make_call(run, rc.Tool("issue_refund", refusals=refusals).call({}), perform)

    with pytest.raises(rc.InDoubt):
        asyncio.run(main())
    assert shop.types("action.")[-1] == "action.uncertain"


def test_a_key_in_keys_leaves_the_decorators_scope():
    decorated = rc.Tool("issue_refund", scope="workflow")
    tool = tool_for("issue_refund", {"issue_refund": "refund:{order_id}"}, decorated)
    assert (tool.key, tool.scope) == ("refund:{order_id}", "workflow")


def test_a_misspelt_tool_name_in_keys_is_pointed_out(caplog):
    tool_for("issue_refund", {"isue_refund": "refund:{order_id}"})
    assert "'isue_refund' in `keys` misspelt" in caplog.text
