"""LangGraph with a journal file."""

import json

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langsmith import tracing_context

import recovery_client as rc
from recovery_client.langgraph import Recovery
from tests.live.langgraph_agents import Model, ask, refund_call, thread


@pytest.fixture(autouse=True)
def untraced():
    with tracing_context(enabled=False):
        yield


def replies(shop, *order_ids, after_paying=lambda: None):
    def issue_refund(order_id: str, amount_cents: int):
        """Pay the customer back."""
        refund = shop.pay(order_id, amount_cents)
        after_paying()
        return refund

    recovery = Recovery(shop.console, "refunds", version="3", keys={"issue_refund": "refund:{order_id}"})
    model = Model(turns=[[refund_call(each)] for each in order_ids])
    agent = create_agent(model, [issue_refund], middleware=[recovery.middleware], checkpointer=InMemorySaver())
    return [each.text for each in recovery.invoke(agent, ask(), thread("order-1"))["messages"] if each.type == "tool"]


def test_arguments_that_make_no_key_are_told_to_the_model(shop):
    refused, _ = replies(shop, "1\n2", "1")
    assert "was not made" in refused and len(shop.ledger.refunds()) == 1


def test_an_inner_calls_refusal_after_paying_is_not_told_as_having_had_no_effect(shop):
    @shop.console.tool()
    def notify_customer():
        raise rc.Refusal("no such mailbox")

    with pytest.raises(rc.InDoubt):
        replies(shop, "1", "01", after_paying=notify_customer)
    assert len(shop.ledger.refunds()) == 1


@pytest.mark.parametrize(("card", "sent"), [("on file", ["on file"]), ("[masked]", [])])
def test_a_call_is_made_again_only_from_arguments_that_were_kept_whole(shop, card, sent):
    again = {"action": "charge:1", "tool": "charge", "instruction": "do", "first": True, "arguments": {"card": card}}
    grant = {"grant": "g-1", "workflow": "refunds", "run": "order-1", "kind": "new_run", "epoch": 1, "actions": [again]}
    decision = shop.folder / "decision.json"
    decision.write_text(json.dumps(grant | {"permissions": [], "completed_steps": [], "limits": {}}))
    graph = StateGraph(dict).add_node("idle", lambda state: state).add_edge(START, "idle").compile(InMemorySaver())
    cards = []
    recovery = Recovery(shop.console, "refunds", version="3", redo=lambda each: cards.append(each.arguments["card"]))
    try:
        with shop.console.apply_decision(decision, version="3") as claimed:
            recovery.resume(graph, claimed, {"order": 1})
    except rc.RunStopped as stop:
        assert stop.code == "left_undone"
    assert (cards, shop.types()[-1]) == (sent, "run.completed" if sent else "run.stopped")
