"""LangGraph against a real console, in the test's own process."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import pytest
from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware
from langchain_core.messages import ToolMessage
from langchain_core.tools import InjectedToolCallId, StructuredTool, ToolException
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
from langsmith import tracing_context
from pydantic import TypeAdapter

from recovery_client import ApprovalPending, Fenced, InDoubt, Refusal, RunExists, RunStopped, UsageError
from recovery_client.langgraph import protected_node
from tests.live.harness import PATIENT
from tests.live.langgraph_agents import KEY, WORKER, Model, Shop, ask, one_node, recovery_for, refund_call, thread
from tests.support.processes import wait_for

RUN = "order-1"
CONFIG = thread(RUN)
CONFIRMATION = "I accept"


@pytest.fixture(autouse=True)
def patient(stage):
    stage.policy(**PATIENT)
    with tracing_context(enabled=False):
        yield


def shop_of(stage, *, reach=lambda point: None, gate=None, asynchronous=False, approval_wait=60, **options):
    recovery = recovery_for(stage.client(approval_wait=approval_wait), stage.workflow, **options)
    return Shop(recovery, stage.payments_url, "1", reach, gate=gate, asynchronous=asynchronous)


def agent_of(shop, tool, *turns, before=(), **options):
    middleware = [*before, shop.recovery.middleware]
    model = Model(turns=list(turns) or [[refund_call("1")]])
    return create_agent(model, [tool], middleware=middleware, checkpointer=InMemorySaver(), **options)


def invoke(shop, graph, request=None):
    if shop.asynchronous:
        return asyncio.run(shop.recovery.ainvoke(graph, request or ask(), CONFIG))
    return shop.recovery.invoke(graph, request or ask(), CONFIG)


def go_on(stage, shop, graph):
    stage.resume(RUN)
    shop.recovery.worker(graph, **WORKER).serve(grants=1)
    return graph.get_state(CONFIG).values


def replies(state):
    return [message for message in state["messages"] if message.type == "tool"]


@pytest.mark.parametrize("gate", [None, "batched"])
def test_asking_again_gets_the_first_result_and_another_amount_is_refused(stage, gate):
    shop = shop_of(stage, gate=gate)
    graph, _ = shop.agent(InMemorySaver(), [[refund_call("1")], [refund_call("1")], [refund_call("1", 9900)]])
    with ThreadPoolExecutor() as pool:
        done = pool.submit(invoke, shop, graph)
        if gate:
            stage.approve(RUN)
    first, again, other = replies(done.result())

    assert [refund["amount_cents"] for refund in stage.paid()] == [4900]
    assert again.content == first.content and again.tool_call_id != first.tool_call_id
    assert other.status == "error" and "arguments_changed" in other.text


def test_the_console_gets_the_call_id_the_usage_and_the_threads_head_but_no_conversation(stage):
    shop = shop_of(stage)
    graph, _ = shop.agent(InMemorySaver())
    (reply,) = replies(invoke(shop, graph))

    run = stage.run(RUN)
    assert [(each["action"], each["call_id"]) for each in run["actions"]] == [("refund:1", reply.tool_call_id)]
    head = graph.get_state(CONFIG).config["configurable"]["checkpoint_id"]
    assert run["checkpoint"]["state"]["ref"] == f"{RUN}/{head}" and "pending_steps" not in run["checkpoint"]
    assert "teapot" not in str(stage.records(RUN))


def test_the_models_tokens_count_against_the_runs_limit(stage):
    shop = shop_of(stage, limits={"tokens": 15})
    graph, _ = shop.agent(InMemorySaver(), [[refund_call("1")], [refund_call("2")]])
    with pytest.raises(RunStopped, match="limits"):
        invoke(shop, graph)
    assert [refund["order_id"] for refund in stage.paid()] == ["1"]


@pytest.mark.parametrize(("gate", "asynchronous"), [("batched", False), ("per_call", False), ("per_call", True)])
def test_each_call_of_a_pause_gets_its_own_approvers_answer(stage, gate, asynchronous):
    shop = shop_of(stage, gate=gate, asynchronous=asynchronous)
    graph, _ = shop.agent(InMemorySaver(), [[refund_call("1"), refund_call("2")]])
    with ThreadPoolExecutor() as pool:
        done = pool.submit(invoke, shop, graph)
        stage.wait(RUN, lambda run: [bool(action["request"]) for action in run["actions"]] == [True, True])
        assert stage.paid() == []
        stage.decide(RUN, "approval/grant", action="refund:2")
        stage.decide(RUN, "approval/deny", action="refund:1", reason="Not broken")

    assert "Not broken" in done.result()["messages"][-1].text
    assert [refund["order_id"] for refund in stage.paid()] == ["2"]
    assert stage.outcomes(RUN) == {"refund:1": "rejected", "refund:2": "completed"}


@pytest.mark.parametrize(("gate", "shape"), [("batched", "agent"), ("per_call", "agent"), ("batched", "nested")])
def test_an_approval_given_after_the_worker_has_left_is_applied_by_the_next(stage, gate, shape):
    shop = shop_of(stage, gate=gate, approval_wait=0)
    graph, _ = getattr(shop, shape)(InMemorySaver())
    with pytest.raises(ApprovalPending):
        invoke(shop, graph)
    assert stage.paid() == []

    stage.approve(RUN)
    state = go_on(stage, shop, graph)

    (refund,) = stage.paid()
    assert refund["id"] in state["messages"][-1].text and stage.run(RUN)["state"] == "completed"


def test_a_gated_read_that_is_repeated_is_refused_rather_than_left_waiting(stage):
    shop = shop_of(stage)

    def read_order():
        """What was bought."""
        return "a teapot"

    gate = HumanInTheLoopMiddleware({"read_order": True})
    graph = agent_of(shop, read_order, [("read_order", {})], [("read_order", {})], before=[gate])
    with ThreadPoolExecutor() as pool:
        done = pool.submit(invoke, shop, graph)
        stage.approve(RUN)
    first, again = replies(done.result())
    assert first.text == "a teapot" and "used its approval" in again.text


def test_a_call_that_policy_gates_and_an_approver_denies_becomes_a_tool_message(stage):
    stage.policy(approval=True, **PATIENT)
    shop = shop_of(stage)
    with ThreadPoolExecutor() as pool:
        done = pool.submit(invoke, shop, shop.agent(InMemorySaver())[0])
        stage.deny(RUN)
    (reply,) = replies(done.result())
    assert (reply.status, stage.paid()) == ("error", []) and "rejected" in reply.text


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_fenced_worker_neither_pays_nor_moves_the_thread(stage, asynchronous):
    saver, saved = InMemorySaver(), []

    def fence(point):
        stage.decide(RUN, "stop")
        saved.append(saver.get_tuple(CONFIG).config)

    shop = shop_of(stage, reach=fence, asynchronous=asynchronous)
    graph, _ = shop.agent(saver)
    with pytest.raises(Fenced):
        invoke(shop, graph)
    assert (stage.paid(), saved, replies(graph.get_state(CONFIG).values)) == ([], [saver.get_tuple(CONFIG).config], [])


def time_out():
    raise TimeoutError("no answer")


def report_an_error():
    raise ToolException("no answer")


def misread_the_answer():
    TypeAdapter(int).validate_python("no number")


def failing_after_paying(shop, failure):
    def issue_refund(order_id: str, amount_cents: int):
        """Pay the customer back."""
        shop.pay(order_id, amount_cents)
        failure()

    tool = StructuredTool.from_function(issue_refund, handle_tool_error=True)
    return agent_of(shop, tool, before=[ToolRetryMiddleware(initial_delay=0)])


@pytest.mark.parametrize("failure", [time_out, report_an_error, misread_the_answer, lambda: interrupt("Sure?")])
def test_an_error_after_paying_stops_the_run_and_the_model_later_gets_the_receipt(stage, failure):
    shop = shop_of(stage)
    graph = failing_after_paying(shop, failure)
    with pytest.raises(InDoubt):
        invoke(shop, graph)

    (reply,) = replies(go_on(stage, shop, graph))

    (refund,) = stage.paid()
    assert reply.status == "success" and refund["id"] in reply.text


def test_a_skipped_call_becomes_a_tool_message(stage):
    stage.policy(lookup=False, second_person=False, **PATIENT)
    shop = shop_of(stage, reach=lambda point: point == "after-permit" and time_out())
    graph, _ = shop.agent(InMemorySaver())
    with pytest.raises(InDoubt):
        invoke(shop, graph)
    stage.decide(RUN, "dispose", action="refund:1", disposition="skip", confirmation=CONFIRMATION)

    (reply,) = replies(go_on(stage, shop, graph))
    assert "skipped" in reply.text and stage.paid() == []


def test_after_bad_arguments_or_a_refusal_the_model_may_try_again(stage):
    shop = shop_of(stage)

    def issue_refund(order_id: str, amount_cents: int):
        """Pay the customer back."""
        if amount_cents > 4900:
            raise Refusal("more than was paid")
        return shop.pay(order_id, amount_cents)

    turns = [[refund_call("1", amount)] for amount in ("all", 9900, 4900)]
    invalid, refused, _ = replies(invoke(shop, agent_of(shop, issue_refund, *turns)))
    assert "amount_cents" in invalid.text and "more than was paid" in refused.text
    assert [refund["amount_cents"] for refund in stage.paid()] == [4900]


class Refunded(AgentState):
    refund_id: str


def test_a_decorated_tool_is_one_action_and_its_command_is_handed_back(stage):
    shop = shop_of(stage, keys={})

    @shop.recovery.console.tool(key=KEY)
    def issue_refund(order_id: str, amount_cents: int, call_id: Annotated[str, InjectedToolCallId]):
        """Pay the customer back."""
        refund = shop.pay(order_id, amount_cents)
        stage.decide(RUN, "stop")
        return Command(update={"refund_id": refund["id"], "messages": [ToolMessage("Paid", tool_call_id=call_id)]})

    graph = agent_of(shop, issue_refund, state_schema=Refunded)
    with pytest.raises(Fenced):
        invoke(shop, graph)
    assert "refund_id" not in graph.get_state(CONFIG).values

    state = go_on(stage, shop, graph)

    (refund,) = stage.paid()
    assert (state["refund_id"], replies(state)[0].text) == (refund["id"], "Paid")
    assert stage.outcomes(RUN) == {"refund:1": "completed"}


def test_a_node_known_only_by_its_receipt_stops_the_run_unless_it_says_what_to_return(stage):
    shop = shop_of(stage)

    @protected_node(key=KEY, arguments=["order_id", "amount_cents"])
    def issue_refund(state):
        shop.pay(state["order_id"], 4900)
        time_out()

    graph = one_node(issue_refund, InMemorySaver())
    with pytest.raises(InDoubt):
        invoke(shop, graph, {"order_id": "1", "amount_cents": 4900})
    assert go_on(stage, shop, graph) == {"order_id": "1", "amount_cents": 4900}
    assert len(stage.paid()) == 1 and "from_receipt" in str(stage.records(RUN))


def test_the_applications_own_pause_stops_the_run_and_a_worker_can_answer_it(stage):
    def refund(state):
        amount = interrupt("How much?")
        return {"refund_id": shop.recovery.console.tool(key=KEY, name="issue_refund")(shop.pay)("1", amount)["id"]}

    shop, graph = shop_of(stage), one_node(refund, InMemorySaver())
    assert "__interrupt__" in invoke(shop, graph, {"order_id": "1"})
    assert stage.run(RUN)["state"] == "interrupted"

    shop = shop_of(stage, answer=lambda pause: 1200)
    go_on(stage, shop, graph)
    assert [refund["amount_cents"] for refund in stage.paid()] == [1200]


def test_a_bare_answer_that_someone_left_in_the_thread_approves_nothing(stage):
    shop = shop_of(stage, gate="per_call", approval_wait=0)
    graph, _ = shop.agent(InMemorySaver())
    with pytest.raises(ApprovalPending):
        invoke(shop, graph)
    head = graph.get_state(CONFIG).config
    graph.checkpointer.put_writes(head, [("__resume__", {"type": "approve"})], "00000000-0000-0000-0000-000000000000")
    stage.decide(RUN, "refresh")
    shop.recovery.worker(graph, **WORKER).serve(grants=1)
    stage.deny(RUN)

    (reply,) = replies(go_on(stage, shop, graph))
    assert "User rejected" in reply.text and stage.paid() == []


def test_a_call_that_was_undone_behind_the_thread_is_made_again_first(stage):
    stage.policy(second_person=False, stale_after="10m")
    shop = shop_of(stage, approval_wait=0, redo=lambda answer: shop.pay(**answer.arguments))

    def issue_refund(order_id: str, amount_cents: int):
        """Pay the customer back."""
        return shop.pay(order_id, amount_cents)

    second = {"allowed_decisions": ["approve"], "when": lambda call: call.tool_call["args"]["order_id"] == "2"}
    gate = HumanInTheLoopMiddleware({"issue_refund": second})
    graph = agent_of(shop, issue_refund, [refund_call("1")], [refund_call("2")], before=[gate])
    with pytest.raises(ApprovalPending):
        invoke(shop, graph)
    stage.approve(RUN)
    undone = {"disposition": "undone", "reference": "rev_1", "again": True, "confirmation": CONFIRMATION}
    path = f"/runs/{stage.run(RUN)['id']}/dispose"

    def undo():
        """It is too early until the permit has run out."""
        order = {"version": stage.run(RUN)["version"], "action": "refund:1", "reason": "Wrong card", **undone}
        return stage.site.request("POST", path, json=order).is_success

    wait_for(undo)

    go_on(stage, shop, graph)
    assert [refund["order_id"] for refund in stage.paid()] == ["1", "1", "2"]


def test_another_run_cannot_take_over_an_unfinished_thread_but_a_successor_gets_its_results(stage):
    shop = shop_of(stage)
    graph = failing_after_paying(shop, time_out)
    with pytest.raises(InDoubt):
        invoke(shop, graph)
    with pytest.raises(RunExists, match="unfinished work"):
        shop.recovery.invoke(graph, None, CONFIG, run="another")

    stage.ready(RUN)
    successor = stage.decide(RUN, "new-run")["successor"]["name"]
    shop.recovery.worker(graph, resume=lambda grant: shop.recovery.resume(graph, grant, ask()), **WORKER).serve(
        grants=1
    )
    assert (len(stage.paid()), stage.run(successor)["state"]) == (1, "completed")


def test_a_finished_thread_takes_its_next_input_as_another_run(stage):
    shop = shop_of(stage)
    graph, _ = shop.agent(InMemorySaver(), [[refund_call("1")], [], [refund_call("2")]])
    invoke(shop, graph)
    shop.recovery.invoke(graph, ask(), CONFIG, run="turn-2")
    assert [refund["order_id"] for refund in stage.paid()] == ["1", "2"]


def test_misuse_is_refused_before_anything_is_paid(stage):
    shop = shop_of(stage)
    graph, _ = shop.agent(InMemorySaver())
    replay = {"configurable": {"thread_id": RUN, "checkpoint_id": "1"}}
    for wrong, config, cause in [
        (shop.agent(None)[0], CONFIG, "checkpointer"),
        (graph, {}, "thread"),
        (graph, replay, "replay"),
    ]:
        with pytest.raises(UsageError, match=cause):
            shop.recovery.invoke(wrong, ask(), config)
    with pytest.raises(UsageError, match="inside"):
        graph.invoke(ask(), CONFIG)
    assert stage.paid() == []
