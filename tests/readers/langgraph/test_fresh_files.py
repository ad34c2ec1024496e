"""Files that the installed LangGraph has just written, so that a release that changes them is noticed."""

import shutil
import sqlite3
from contextlib import closing

import msgspec
import pytest
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.func import entrypoint
from langgraph.graph import START, StateGraph
from langgraph.prebuilt import create_react_agent
from langgraph.types import Command, Send, interrupt
from pydantic import SecretStr

from tests.readers.langgraph.lab import (
    APPROVE,
    ASK,
    CONFIG,
    DeltaState,
    Lab,
    Model,
    Report,
    decide,
    edit,
    email,
    nested,
    refund,
)
from tests.readers.langgraph.reading import call_named, runs_in, shown, snapshot_of

NOTHING = {"steps": []}


def history(lab, build):
    return lab.using(build, lambda graph: list(graph.get_state_history(CONFIG)))


def replay(lab, build, before):
    return next(state.config for state in history(lab, build) if state.next == (before,))


def copy_of(lab, folder):
    return Lab(shutil.copytree(lab.folder, folder))


def test_a_snapshot_holds_no_conversation_or_state_and_is_the_same_each_time(lab):
    lab.run(lab.agent([refund("a")]))
    lab.run(lab.chain("draft"), NOTHING, {"configurable": {"thread_id": "other"}})
    first, again = ([found.snapshot for found in runs_in(lab.folder).values()] for _ in range(2))
    assert first == again
    assert b"Words of" not in msgspec.json.encode(first)
    assert b"state of" not in msgspec.json.encode(first)
    assert first[1].calls[0].result == {"refund_id": "re_a"}


def test_metadata_names_the_workflow_its_version_and_its_owner(lab):
    labels = {"graph_id": "refunds", "workflow_version": 7, "owner": "billing", "access_token": "FAKE-token"}
    lab.run(lab.chain("draft"), {"steps": [SecretStr("FAKE-login")]}, CONFIG | {"metadata": labels})
    (found,) = runs_in(lab.folder).values()
    assert (found.workflow, found.snapshot.workflow_version, found.snapshot.owner) == ("refunds", "7", "billing")
    assert (found.snapshot.schema, found.metadata, found.secrets) == ("4", labels, {"FAKE-login"})


@pytest.mark.parametrize("gate", ["batched", "per_call"])
@pytest.mark.parametrize("kind", ["reject", "respond"])
def test_a_call_that_a_reviewer_answered_for_never_ran(lab, gate, kind):
    build, decision = lab.agent([refund("a")], gate=gate), {"type": kind, "message": "No."}
    lab.run(build)
    assert shown(snapshot_of(lab)) == {"a": "awaiting_approval"}
    lab.run(build, decide(decision) if gate == "batched" else Command(resume=decision))
    assert (shown(snapshot_of(lab)), lab.effects) == ({"a": "rejected"}, [])


def test_requests_are_matched_to_calls_in_order(lab):
    twin = refund("a") | {"id": "twin"}
    build = lab.agent([refund("a"), email("free"), twin], [refund("later")], gate="batched")
    lab.run(build)
    lab.run(build, decide({"type": "reject"}, edit("twin", 5)))
    snapshot = snapshot_of(lab)
    assert shown(snapshot) == {"a": "rejected", "free": "completed", "twin": "completed", "later": "awaiting_approval"}
    assert [call.gated for call in snapshot.calls] == [True, False, True, True]
    assert call_named(snapshot, "twin").arguments == {"order": "twin", "cents": 5}


def test_a_malformed_answer_leaves_the_call_waiting(lab):
    build = lab.agent([refund("a")], gate="batched")
    lab.run(build)
    with pytest.raises(ValueError, match="decisions"):
        lab.run(build, decide(APPROVE, APPROVE))
    snapshot = snapshot_of(lab)
    assert shown(snapshot) == {"a": "awaiting_approval"}
    assert "ask again" in snapshot.handle["obstacle"]


@pytest.mark.parametrize("wrap", [lambda build: build, nested], ids=["top", "subgraph"])
def test_an_answered_interrupt_in_a_tool_has_no_time(lab, wrap):
    build = wrap(lab.agent([refund("a")], asks=True))
    lab.run(build)
    waiting = snapshot_of(lab)
    lab.run_killed(build, "a", value=Command(resume="yes"))
    killed = snapshot_of(lab)
    assert [(one.calls[0].shown, bool(one.calls[0].at)) for one in (waiting, killed)] == [
        ("awaiting_approval", True),
        ("outcome_unknown", False),
    ]
    assert killed.descends_from(waiting)


def test_new_input_does_not_hide_a_killed_call(lab):
    build = lab.agent([refund("a")])
    lab.run_killed(build, "a")
    lab.run(build, {"messages": [ToolMessage("Cancelled.", tool_call_id="a"), *ASK["messages"]]})
    snapshot = snapshot_of(lab)
    assert (snapshot.status, shown(snapshot)) == ("completed", {"a": "outcome_unknown"})


def test_new_input_ends_a_pending_approval(lab):
    build = lab.agent([refund("a"), email("b")], gate="batched")
    lab.run(build)
    lab.run(build)
    assert shown(snapshot_of(lab)) == {"a": "not_started", "b": "not_started"}


def test_a_caught_error_is_not_proof_that_nothing_happened(lab):
    lab.timeouts.add("a")
    missing = {"name": "no_such_tool", "id": "c", "args": {}}
    lab.run(lab.tool_loop([refund("a")], [refund("b"), missing], handle_tool_errors=True))
    snapshot = snapshot_of(lab)
    assert (snapshot.status, shown(snapshot)) == (
        "completed",
        {"a": "outcome_unknown", "b": "completed", "c": "failed"},
    )
    assert "TimeoutError" in snapshot.calls[0].error


def test_a_receipt_given_with_update_state_completes_the_call(lab):
    build = lab.agent([refund("a"), refund("dropped")])
    lab.stalls = {"dropped"}
    lab.run_killed(build, "a")
    receipt = {"messages": [ToolMessage("re_1", tool_call_id="a")]}
    lab.using(build, lambda graph: graph.update_state(CONFIG, receipt, as_node="tools"))
    assert shown(snapshot_of(lab)) == {"a": "completed", "dropped": "outcome_unknown"}


def test_a_call_id_that_the_model_uses_again_is_another_call(lab):
    lab.run_killed(lab.agent([refund("a") | {"id": "0"}], [refund("b") | {"id": "0"}]), "b")
    assert shown(snapshot_of(lab)) == {"0": "completed", "0#2": "outcome_unknown"}


def test_an_abandoned_branch_still_counts(lab):
    lab.run(lab.agent([refund("a")]))
    before, build = snapshot_of(lab), lab.agent([refund("b")])
    first_turn = [state.config for state in history(lab, build) if state.next == ("model",)][-1]
    lab.run(build, None, first_turn)
    after = snapshot_of(lab)
    assert shown(after) == {"a": "completed", "b": "completed"}
    assert after.descends_from(before)


def test_a_replay_that_pays_again_under_the_same_id_is_a_finding(lab):
    build = lab.agent([refund("a")])
    lab.run(build)
    lab.run(build, None, replay(lab, build, "tools"))
    assert lab.effects == ["a", "a"]
    assert [(one.check, one.result) for one in snapshot_of(lab).findings] == [("effects", "unknown")]


def test_a_refusal_on_a_fork_does_not_undo_a_payment(lab):
    build = lab.agent([refund("a")], gate="batched")
    lab.run(build)
    lab.run(build, decide(APPROVE))
    asked = [one.config for one in history(lab, build) if one.next and one.next[0].endswith("after_model")][-1]
    lab.run(build, None, asked)
    lab.run(build, decide({"type": "reject"}))
    assert shown(snapshot_of(lab)) == {"a": "completed"}


@pytest.mark.parametrize("wrap", [lambda build: build, nested], ids=["top", "subgraph"])
def test_copies_that_went_separate_ways_diverge(lab, tmp_path, wrap):
    def build(where):
        return wrap(where.agent([refund("a")], [refund("b")], [refund("c")]))

    lab.run_killed(build(lab), "a")
    start, other = snapshot_of(lab), copy_of(lab, tmp_path / "other")
    lab.run_killed(build(lab), "b", value=None)
    other.run_killed(build(other), "c", value=None)
    left, right = snapshot_of(lab), snapshot_of(other)
    assert [left.descends_from(start), right.descends_from(start)] == [True, True]
    assert [left.descends_from(right), right.descends_from(left), start.descends_from(left)] == [False] * 3


@pytest.mark.parametrize("paths", [True, False], ids=["with task paths", "without"])
@pytest.mark.parametrize("defer", [False, True])
def test_plain_nodes_have_langgraphs_own_task_ids(lab, paths, defer):
    graph = StateGraph(Report)
    for name in ("left", "right", "each"):
        graph.add_node(name, lab.node(name))
    graph.add_node("join", lab.node("join"), defer=defer).add_edge(START, "left").add_edge("left", "right")
    graph.add_conditional_edges("left", lambda _: [Send("each", {}), Send("each", {})])
    build = graph.add_edge(["left", "right"], "join").compile
    lab.run_killed(build, "join", value=NOTHING)
    real = {task.id: task.name for state in history(lab, build) for task in state.tasks if task.name != START}
    if not paths:
        with closing(sqlite3.connect(lab.database)) as connection:
            connection.execute("ALTER TABLE writes DROP COLUMN task_path")
    snapshot = snapshot_of(lab)
    assert {call.call_id: call.tool for call in snapshot.calls} == real
    assert [call.tool for call in snapshot.calls if call.shown != "completed"] == ["join"]


def test_a_plain_node_can_wait_for_approval(lab):
    lab.run(lab.chain("draft", "send", asks=["send"]), NOTHING)
    assert shown(snapshot_of(lab)) == {"draft": "completed", "send": "awaiting_approval"}


def test_a_node_whose_error_was_handled_stays_unknown(lab):
    lab.timeouts.add("send")
    graph = StateGraph(Report).add_node("send", lab.node("send"), error_handler=lambda state: {"sent": False})
    lab.run(graph.add_edge(START, "send").compile, NOTHING)
    snapshot = snapshot_of(lab)
    assert (snapshot.status, shown(snapshot)["send"]) == ("completed", "outcome_unknown")


def test_a_node_that_hands_over_to_its_parent_has_finished(lab):
    inner = StateGraph(Report).add_node("hand_over", lambda _: Command(graph=Command.PARENT, goto="file"))
    outer = StateGraph(Report).add_node("inner", inner.add_edge(START, "hand_over").compile())
    lab.run(outer.add_node("file", lab.node("file")).add_edge(START, "inner").compile, NOTHING)
    assert shown(snapshot_of(lab)) == {"hand_over": "completed", "file": "completed"}


def test_code_after_a_subgraph_is_the_nodes_own(lab):
    inner = lab.chain("draft")(None)
    graph = StateGraph(Report).add_node("send", lambda state: lab.node("send")(inner.invoke(state)))
    lab.run_killed(graph.add_edge(START, "send").compile, "send", value=NOTHING)
    assert shown(snapshot_of(lab)) == {"draft": "completed", "send": "outcome_unknown"}


def test_a_tool_node_is_known_under_any_name(lab):
    lab.run_killed(lab.tool_loop([refund("a")], node="perform"), "a")
    assert shown(snapshot_of(lab)) == {"a": "outcome_unknown"}


def test_an_interrupt_does_not_vouch_for_other_calls_in_its_task(lab):
    @tool
    def refund_if_allowed() -> str:
        """Ask first."""
        return interrupt("May I?")

    tools = lab.tools()
    lab.tools = lambda: [*tools, refund_if_allowed]
    lab.run(lab.tool_loop([email("a"), {"name": "refund_if_allowed", "id": "b", "args": {}}]))
    assert (lab.effects, shown(snapshot_of(lab))["a"]) == (["a"], "outcome_unknown")


def test_an_unfinished_entrypoint_is_one_unknown_step(lab):
    build = lab.entrypoint("first", "second")
    lab.run_killed(build, "second", value={}, once_saved=["__return__"])
    snapshot = snapshot_of(lab)
    assert shown(snapshot) == {"monthly": "outcome_unknown", "task": "completed"}
    assert call_named(snapshot, "monthly").call_id == history(lab, build)[0].tasks[0].id


def test_an_entrypoint_that_runs_an_agent_is_not_a_step_of_its_own(lab):
    agent = lab.agent([refund("a")])(None)
    lab.run_killed(lambda saver: entrypoint(checkpointer=saver)(lambda given: agent.invoke(given)), "a")
    snapshot = snapshot_of(lab)
    assert (shown(snapshot), snapshot.next_step) == ({"a": "outcome_unknown"}, "tools")


def test_messages_in_a_delta_channel_are_followed(lab):
    lab.run_killed(lab.tool_loop([email("a")], [refund("b")], state=DeltaState), "b")
    assert shown(snapshot_of(lab)) == {"a": "completed", "b": "outcome_unknown"}


def test_a_run_saved_only_on_exit_shows_its_calls(lab):
    build = lab.agent([email("a")], [refund("b", 900)], gate="batched")
    lab.run(build, durability="exit")
    assert shown(snapshot_of(lab)) == {"a": "completed", "b": "awaiting_approval"}
    lab.run(build, decide(edit("b", 9)), durability="exit")
    call = call_named(snapshot_of(lab), "b")
    assert (call.shown, call.arguments["cents"], call.result) == ("completed", 9, {"refund_id": "re_b"})


@pytest.mark.parametrize("gate", [None, "batched"])
def test_a_call_whose_checkpoint_was_lost_may_have_run(lab, gate):
    build = lab.agent([refund("a"), email("b")], gate=gate)
    lab.stalls = {"b"}
    if gate:
        lab.run(build)
    lab.run_killed(build, "a", value=decide(APPROVE) if gate else ASK)
    with closing(sqlite3.connect(lab.database)) as connection, connection:
        connection.execute("DELETE FROM checkpoints WHERE checkpoint_id = (SELECT max(checkpoint_id) FROM checkpoints)")
    assert shown(snapshot_of(lab)) == {"a": "outcome_unknown", "b": "outcome_unknown"}


def test_steps_whose_writes_were_not_kept_raise_no_alarm(lab):
    lab.run(lab.agent([refund("a")]))
    with closing(sqlite3.connect(lab.database)) as connection, connection:
        connection.execute("DELETE FROM writes")
    assert shown(snapshot_of(lab)) == {"a": "completed"}


@pytest.mark.filterwarnings("ignore:create_react_agent")
def test_the_older_prebuilt_agent_is_read_too(lab):
    def build(saver):
        return create_react_agent(Model(turns=[[email("a"), refund("b")]]), lab.tools(), checkpointer=saver)

    lab.run_killed(build, "b", once_saved=["a"])
    assert shown(snapshot_of(lab)) == {"a": "completed", "b": "outcome_unknown"}


def test_a_pickled_thread_is_unrecoverable_and_is_never_loaded(lab):
    lab.serde = JsonPlusSerializer(pickle_fallback=True)
    lab.run(lab.chain("draft"), {"steps": [range(3)]})
    snapshot = snapshot_of(lab)
    assert (snapshot.status, snapshot.calls) == ("unrecoverable", [])
    assert "pickled" in snapshot.reason
    assert snapshot.at.year >= 2025
