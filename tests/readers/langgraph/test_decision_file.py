"""Decision files applied to real graphs. The ledger is the judge."""

import ast
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from typing import Literal

import pytest
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph
from langgraph.pregel._loop import PregelLoop
from langgraph.types import Command

from recovery.domain.answers import Answer, Instruction
from recovery.readers.langgraph import decision_script
from tests.readers.langgraph.lab import (
    APPROVE,
    ASK,
    DeltaState,
    Lab,
    ModelState,
    Report,
    decide,
    edit,
    email,
    nested,
    refund,
)
from tests.readers.langgraph.reading import SAMPLES, call_named, name_of, runs_in, shown, snapshot_of

RECEIPT = {"refund_id": "re_found"}
DONE = {"instruction": Instruction.USE_RESULT, "receipt": RECEIPT}
DO = {"instruction": Instruction.DO}
APPROVED = DO | {"approved": True}
SKIPPED, REJECTED, WAIT = ({"instruction": Instruction(word)} for word in ("skipped", "rejected", "wait"))
SETTLED = {"before": APPROVED, "after": DONE}


class Decision:
    """A decision file for the thread as it stands. Calls that are not named have finished."""

    def __init__(self, lab, build, **answers):
        self.lab, self.build, self.snapshot = lab, build, snapshot_of(lab)
        given = [
            Answer(call.call_id, call.tool, call.call_id, arguments=call.arguments, **answers.get(name_of(call), DONE))
            for call in self.snapshot.calls
        ]
        self.source, self.module = decision_script(self.snapshot, given), {}
        exec(self.source, self.module)

    def apply(self, **options):
        return self.lab.using(self.build, lambda graph: self.module["apply"](graph, **options))

    def refuses(self, reason, **options):
        before = snapshot_of(self.lab), self.lab.effects
        with pytest.raises(self.module["Refused"], match=reason):
            self.apply(**options)
        assert (snapshot_of(self.lab), self.lab.effects) == before

    def completes(self, **options):
        self.output = self.apply(**options)
        after = snapshot_of(self.lab)
        assert after.status == "completed"
        assert after.descends_from(self.snapshot)
        assert not after.findings
        assert {call.call_id for call in self.snapshot.calls} <= {call.call_id for call in after.calls}
        self.refuses("already applied", **options)
        return after


SHAPES = {
    "agent": lambda lab: (lab.agent([refund("a")]), None),
    "batched": lambda lab: (lab.agent([refund("a")], gate="batched"), decide(APPROVE)),
    "per_call": lambda lab: (lab.agent([refund("a")], gate="per_call"), Command(resume=APPROVE)),
    "in_tool": lambda lab: (lab.agent([refund("a")], asks=True), Command(resume="yes")),
    "tool_node": lambda lab: (lab.tool_loop([refund("a")]), None),
    "delta_channel": lambda lab: (lab.tool_loop([refund("a")], state=DeltaState), None),
    "pydantic_state": lambda lab: (lab.tool_loop([refund("a")], state=ModelState), None),
    "subgraph": lambda lab: (nested(lab.agent([refund("a")], gate="batched")), decide(APPROVE)),
    "two_deep": lambda lab: (nested(nested(lab.agent([refund("a")]))), None),
    "subgraph_with_memory": lambda lab: (nested(lab.agent([refund("a")]), own_memory=True), None),
    "node": lambda lab: (lab.chain("a"), None),
    "node_in_subgraph": lambda lab: (nested(lab.chain("a"), Report), None),
}


def killed(lab, shape, moment):
    build, approval = SHAPES[shape](lab)
    if approval:
        lab.run(build)
    lab.run_killed(build, "a", moment, approval or ASK | {"steps": []})
    return build


@pytest.mark.parametrize("moment", SETTLED)
@pytest.mark.parametrize("shape", SHAPES)
def test_there_is_one_effect_whether_the_kill_came_before_it_or_after(lab, shape, moment):
    decision = Decision(lab, killed(lab, shape, moment), a=SETTLED[moment])
    assert shown(decision.snapshot) == {"a": "outcome_unknown"}
    after = decision.completes()
    assert lab.effects == ["a"]
    assert shown(after) == {"a": "completed"}
    assert after.calls[0].supplied_receipt == (RECEIPT if moment == "after" else None)


@pytest.mark.parametrize("moment", SETTLED)
def test_it_works_on_postgresql(tmp_path, postgres, moment):
    lab = Lab(tmp_path, postgres.new_database())
    Decision(lab, killed(lab, "subgraph", moment), a=SETTLED[moment]).completes()
    assert lab.effects == ["a"]


@pytest.mark.parametrize("shape", ["batched", "per_call", "in_tool", "subgraph", "node"])
@pytest.mark.parametrize("moment", SETTLED)
def test_a_file_is_spent_even_if_applying_it_was_killed(lab, shape, moment):
    build = killed(lab, shape, "before")
    first = Decision(lab, build, a=APPROVED)
    lab.kill("a", moment, first.apply)
    first.refuses("already applied")
    second = Decision(lab, build, a=SETTLED[moment])
    assert second.snapshot.descends_from(first.snapshot)
    assert shown(second.snapshot) == {"a": "outcome_unknown"}
    assert second.snapshot.calls[0].at > first.snapshot.at
    second.completes()
    assert lab.effects == ["a"]


def test_of_two_workers_that_both_saw_the_reviewed_state_one_is_refused(lab):
    decision = Decision(lab, killed(lab, "agent", "before"), a=DO)
    both_checked, thread = Barrier(2, timeout=60), decision.module["Thread"]
    claim = thread.claim
    thread.claim = lambda self, answers: (both_checked.wait(), claim(self, answers))
    with ThreadPoolExecutor(2) as pool:
        errors = [future.exception() for future in [pool.submit(decision.apply) for _ in range(2)]]
    assert ["Another process" in str(error) for error in errors if error] == [True]
    assert lab.effects == ["a"]


def test_a_thread_that_moved_only_inside_a_subgraph_is_refused(lab):
    build = nested(lab.agent([refund("a")], [refund("b")]))
    lab.run_killed(build, "a", "before")
    decision = Decision(lab, build, a=DO)
    lab.run_killed(build, "b", value=None)
    decision.refuses("has moved")


def test_a_release_that_reruns_finished_tasks_in_a_subgraph_is_refused(lab, monkeypatch):
    decision = Decision(lab, killed(lab, "subgraph", "after"))
    monkeypatch.setattr(PregelLoop, "_reapplies_pending_writes", property(lambda loop: not loop.is_nested))
    decision.refuses("upgrade")


def test_another_graph_or_a_replay_is_refused(lab):
    decision = Decision(lab, killed(lab, "agent", "before"), a=DO)
    decision.refuses("checkpoint_id", config={"configurable": {"checkpoint_id": decision.snapshot.ref}})
    decision.refuses("no thread", config={"configurable": {"thread_id": "other"}})
    decision.build = lab.chain("a")
    decision.refuses("would not resume at")


@pytest.mark.parametrize("wrap", [lambda build: build, nested], ids=["top", "subgraph"])
def test_parallel_calls_each_get_their_own_answer_and_a_finished_one_is_kept(lab, wrap):
    build = wrap(lab.agent([email("sent"), refund("a"), refund("b"), refund("c"), refund("d")]))
    lab.stalls = {"b", "c", "d"}
    lab.run_killed(build, "a", once_saved=["sent"])
    decision = Decision(lab, build, b=DO, c=SKIPPED, d=REJECTED)
    after = decision.completes()
    assert lab.effects == ["a", "b", "sent"]
    assert shown(after) == {"sent": "completed", "a": "completed", "b": "completed", "c": "withheld", "d": "withheld"}
    results = [message.content for message in decision.output["messages"] if message.type == "tool"]
    assert results[:3] == ["accepted", '{"refund_id":"re_found"}', '{"refund_id": "re_b"}']


def test_calls_that_share_one_tool_node_each_get_their_own_answer(lab):
    build = lab.tool_loop([refund("a"), refund("b"), refund("c")])
    lab.stalls = {"b", "c"}
    lab.run_killed(build, "a")
    after = Decision(lab, build, b=DO, c=SKIPPED).completes()
    assert lab.effects == ["a", "b"]
    assert shown(after) == {"a": "completed", "b": "completed", "c": "withheld"}


@pytest.mark.parametrize("wrap", [lambda build: build, nested], ids=["top", "subgraph"])
@pytest.mark.parametrize("gate", ["batched", "per_call"])
def test_pending_approvals_are_answered(lab, gate, wrap):
    build = wrap(lab.agent([refund("a"), email("free"), refund("b"), refund("c")], gate=gate))
    lab.run(build)
    after = Decision(lab, build, a=REJECTED, b=APPROVED, free=DO if gate == "batched" else DONE).completes()
    assert lab.effects == ["b", "free"]
    assert shown(after) == {"a": "withheld", "free": "completed", "b": "completed", "c": "completed"}
    assert call_named(after, "c").supplied_receipt == RECEIPT


def test_a_call_that_needs_no_approval_can_be_withheld_behind_one_that_does(lab):
    build = lab.agent([refund("a"), email("free")], gate="batched")
    lab.run(build)
    Decision(lab, build, a=APPROVED, free=WAIT).refuses("any resume would run it")
    assert shown(Decision(lab, build, a=APPROVED, free=SKIPPED).completes())["free"] == "withheld"
    assert lab.effects == ["a"]


def test_a_batch_is_answered_whole_and_only_with_approvals(lab):
    build = lab.agent([refund("a"), refund("b")], gate="batched")
    lab.run(build)
    Decision(lab, build, a=APPROVED, b=WAIT).refuses("all its decisions at once")
    Decision(lab, build, a=DO, b=DO).refuses("nothing to apply")


def test_a_call_with_its_own_interrupt_can_go_on_waiting(lab):
    build = lab.agent([refund("a"), refund("b")], asks=True)
    lab.run(build)
    decision = Decision(lab, build, a=APPROVED, b=WAIT)
    decision.refuses("takes for a yes")
    decision.apply(replies={"refund": "yes"})
    assert lab.effects == ["a"]
    assert shown(snapshot_of(lab)) == {"a": "completed", "b": "awaiting_approval"}


def test_a_killed_call_cannot_be_made_to_wait(lab):
    Decision(lab, killed(lab, "batched", "before"), a=WAIT).refuses("any resume would run it")


def test_an_earlier_approval_does_not_approve_the_next_refund(lab):
    build = nested(lab.agent([refund("a")], [refund("b")], gate="batched"))
    lab.run(build)
    lab.run_killed(build, "a", value=decide(APPROVE))
    Decision(lab, build).apply()
    assert lab.effects == ["a"]
    assert shown(snapshot_of(lab)) == {"a": "completed", "b": "awaiting_approval"}


@pytest.mark.parametrize("gate", ["batched", "per_call"])
def test_a_retry_pays_the_edited_amount(lab, gate):
    build = lab.agent([refund("a", 900)], gate=gate)
    lab.run(build)
    lab.run_killed(build, "a", "before", decide(edit("a", 90)) if gate == "batched" else Command(resume=edit("a", 90)))
    after = Decision(lab, build, a=APPROVED).completes()
    assert lab.entries == [["a", 90]]
    assert (after.calls[0].arguments["cents"], after.calls[0].result) == (90, {"refund_id": "re_a"})


def test_a_node_hands_on_the_update_that_it_is_given(lab):
    graph = StateGraph(Report).add_node("send", lab.node("send")).add_node("file", lab.node("file"))
    graph.add_edge(START, "send").add_conditional_edges("send", lambda state: "file" if state.get("sent") else "send")

    def build(saver):
        return graph.compile(checkpointer=saver)

    lab.run_killed(build, "send", value={"steps": []})
    decision = Decision(lab, build)
    decision.refuses("depends on what it returns")
    decision.completes(updates={"send": {"sent": True}})
    assert lab.effects == ["file", "send"]


def test_a_node_that_routes_with_a_command_needs_that_command(lab):
    def send(state) -> Command[Literal["file"]]:
        lab.effect("send")
        return Command(goto="file")

    build = StateGraph(Report).add_node(send).add_node("file", lab.node("file")).add_edge(START, "send").compile
    lab.run_killed(build, "send", value={"steps": []})
    decision = Decision(lab, build)
    decision.refuses("depends on what it returns")
    decision.completes(updates={"send": Command(goto="file")})
    assert lab.effects == ["file", "send"]


def test_the_nodes_after_a_skipped_one_still_run(lab):
    build = lab.chain("draft", "send", "file")
    lab.run_killed(build, "send", "before", {"steps": []})
    assert shown(Decision(lab, build, send=SKIPPED).completes())["send"] == "withheld"
    assert lab.effects == ["draft", "file"]


@pytest.mark.parametrize(("name", "saved"), [("first", []), ("second", ["__return__"])])
def test_an_entrypoint_goes_on_from_its_killed_task(lab, name, saved):
    build = lab.entrypoint("first", "second")
    lab.run_killed(build, name, "before", {}, once_saved=saved)
    after = Decision(lab, build, monthly=DO, unnamed_step=DO).completes()
    assert lab.effects == ["first", "second"]
    assert {call.shown for call in after.calls} == {"completed"}


def test_an_agent_inside_a_tool_is_reached_through_subgraphs(lab):
    inner = lab.agent([refund("a")])(None)

    @tool
    def delegate() -> str:
        """Hand the task on."""
        return inner.invoke(ASK)["messages"][-1].content

    build = lab.agent([{"name": "delegate", "id": "outer", "args": {}}], tools=[delegate])
    lab.run_killed(build, "a")
    decision = Decision(lab, build, outer=DO)
    decision.refuses("Pass the graph")
    assert shown(decision.completes(subgraphs={"tools": inner})) == {"outer": "completed", "a": "completed"}
    assert lab.effects == ["a"]


def caught_timeout_then_kill(lab):
    build = lab.tool_loop([refund("a")], [email("b")], handle_tool_errors=True)
    lab.timeouts.add("a")
    lab.run_killed(build, "b", "before")
    return build


def test_the_model_is_told_when_a_call_that_raised_took_effect(lab):
    decision = Decision(lab, caught_timeout_then_kill(lab), b=DO)
    assert call_named(decision.completes(), "a").supplied_receipt == RECEIPT
    results = [message.content for message in decision.output["messages"] if message.type == "tool"]
    assert results == ['{"refund_id":"re_found"}', "accepted"]
    assert lab.effects == ["a", "b"]


def test_a_call_behind_the_head_is_made_first_by_the_callers_function(lab):
    decision = Decision(lab, caught_timeout_then_kill(lab), a=DO | {"first": True}, b=DO)
    decision.refuses("gone past refund a")
    after = decision.completes(redo=lambda call_id, tool, arguments: lab.effect("again", arguments) or {"id": 7})
    assert lab.entries[1:] == [["again", {"order": "a", "cents": 100}], ["b", None]]
    assert (call_named(after, "a").shown, call_named(after, "a").result) == ("completed", {"id": 7})
    assert decision.output["messages"][2].content == '{"id": 7}'


def test_an_error_that_only_a_parallel_task_has_stored_is_replaced_too(lab):
    lab.timeouts.add("a")
    build = lab.agent([refund("a"), email("b")], middleware=[ToolRetryMiddleware(max_retries=0)])
    lab.run_killed(build, "b", "before", once_saved=["a"])
    decision = Decision(lab, build, b=DO)
    assert call_named(decision.completes(), "a").supplied_receipt == RECEIPT
    results = [message.content for message in decision.output["messages"] if message.type == "tool"]
    assert (results, lab.effects) == (['{"refund_id":"re_found"}', "accepted"], ["a", "b"])


def test_a_result_that_was_not_kept_is_said_to_be_so(lab):
    decision = Decision(lab, killed(lab, "agent", "after"), a=DONE | {"result_whole": False})
    decision.completes()
    assert "full result was not kept" in decision.output["messages"][2].content


def test_users_text_stays_text(lab):
    hostile = "\"\"\"'''\\\n\r\x00\u2028PLAN = {}; raise SystemExit #"
    decision = Decision(lab, killed(lab, "agent", "after"), a=DONE | {"receipt": hostile, "reason": hostile})
    assert decision.completes().calls[0].supplied_receipt == hostile
    imported = {node.module for node in ast.walk(ast.parse(decision.source)) if isinstance(node, ast.ImportFrom)}
    assert not any(module.startswith("recovery") for module in imported)


def test_answers_for_actions_that_the_thread_lacks_are_left_to_the_graph(lab):
    build, module = killed(lab, "agent", "after"), {}
    answers = [Answer("x", "refund", "a", **DONE), Answer("later", "email", None, **DO), Answer("y", "t", "y", **WAIT)]
    exec(decision_script(snapshot_of(lab), answers), module)
    lab.using(build, module["apply"])
    assert (lab.effects, snapshot_of(lab).status) == (["a"], "completed")


def test_other_arguments_than_the_threads_are_refused(lab):
    build, module = killed(lab, "agent", "before"), {}
    exec(decision_script(snapshot_of(lab), [Answer("a", "refund", "a", arguments={"cents": 1}, **DO)]), module)
    with pytest.raises(module["Refused"], match="other arguments"):
        lab.using(build, module["apply"])


def test_an_unreadable_thread_gets_a_file_that_refuses():
    module = {}
    exec(decision_script(runs_in(SAMPLES / "many_threads")["encrypted"].snapshot, []), module)
    with pytest.raises(module["Refused"], match="encrypted"):
        module["apply"](None)
