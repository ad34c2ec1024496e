"""One invocation of a graph, inside its run."""

import functools
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.pregel import Pregel
from langgraph.types import Interrupt, StateSnapshot

from recovery_client.agent_loops.calls import doubt_stops
from recovery_client.checkpoints import CheckpointFields
from recovery_client.errors import Rejected, ResultWithheld, RunExists, RunStopped, Skipped, UsageError
from recovery_client.grants import Answer
from recovery_client.langgraph.middleware import RecoveryMiddleware
from recovery_client.langgraph.pauses import Approvers, questions_in
from recovery_client.langgraph.position import Position, Saver, shown_for, state_of
from recovery_client.langgraph.saver import Announcer, AnnouncingSaver
from recovery_client.runs import Run
from recovery_client.tools import was_kept_whole
from recovery_client.waiting import Check

Graph = Pregel[Any, Any, Any, Any]


class Usage(BaseCallbackHandler):
    """Sees every model call, also in plain nodes and subgraphs."""

    run_inline = True

    def __init__(self, run: Run) -> None:
        self._run = run

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        messages = [getattr(choices[0], "message", None) for choices in response.generations if choices]
        used = [getattr(message, "usage_metadata", None) or {} for message in messages]
        self._run.usage(turns=1, tokens=sum(each.get("total_tokens", 0) for each in used))


class Invocation:
    """Its methods block, and async code calls them through a thread."""

    def __init__(
        self, run: Run, graph: Graph, config: RunnableConfig, found: Position, fields: CheckpointFields
    ) -> None:
        self._run, self._found, self._fields = run, found, fields
        self._reviewed = run.grant.state if run.grant else {}
        self._began_at = self._reviewed.get("began_at", found.head)
        # The client carries a checkpoint's other fields over by itself.
        standing: CheckpointFields = {"expires_at": fields["expires_at"]} if "expires_at" in fields else {}
        saver = AnnouncingSaver(saver_of(graph), Announcer(run, found, self._began_at, standing))
        self.graph = graph.copy({"checkpointer": saver})
        self.config = merge_configs(config, {"callbacks": [Usage(run)], "configurable": {"thread_id": found.thread}})

    def first_input(self, given: object, state: StateSnapshot) -> Any:
        """None, which makes the graph go on, if the thread already has this run's input."""
        run, thread = self._run, self._found.thread
        if self._reviewed.get("thread", thread) != thread:
            raise UsageError(f"run {run.name} is of thread {self._reviewed['thread']}, not {thread}")
        if run.refreshing:
            now = state_of(self._found, self._began_at)
            fields: CheckpointFields = {**self._fields, "state": now, "next_action": self._found.next_step}
            run.checkpoint(**fields)
        if self._reviewed and shown_for(self._reviewed, self._found)["sha256"] != self._reviewed.get("sha256"):
            raise RunStopped("state_moved", f"thread {thread} has moved since it was reviewed; refresh the run")
        if self._found.head != self._began_at:
            return None
        if state.tasks and not (run.grant and run.grant.parent):
            reason = f"thread {thread} has another run's unfinished work; resume that run, or use a new thread"
            run.stop(reason, unrecoverable=True)
            raise RunExists(reason)
        if given is None:
            raise UsageError(f"thread {thread} has nothing of run {run.name} yet, so this needs the run's input")
        return given

    def do_first(self, redo: Callable[[Answer], object], middleware: RecoveryMiddleware) -> None:
        for answer in self._run.to_do_first:
            if not was_kept_whole(answer.arguments):  # The mask would be sent in place of the real value.
                continue
            call = middleware.tool(answer.tool).call(answer.arguments, key=answer.action, call_id=answer.call_id)
            perform = doubt_stops(self._run, call)(functools.partial(redo, answer))
            with suppress(Skipped, Rejected, ResultWithheld):
                self._run.call(call, perform)

    def answers(
        self, output: Any, middleware: RecoveryMiddleware, answer: Callable[[Interrupt], object] | None, check: Check
    ) -> dict[str, object]:
        """By interrupt id, since a bare answer would go to whatever asks next."""
        pauses: Sequence[Interrupt] = output.get("__interrupt__", ()) if isinstance(output, dict) else ()
        own = {pause.id: answer(pause) for pause in pauses if answer and not questions_in(pause)}
        answers = {id: reply for id, reply in own.items() if reply is not None}
        return answers | Approvers(self._run, middleware).answers(pauses, check)

    def finish(self, state: StateSnapshot, output: Any, finished: Callable[[Run, Any], object] | None) -> None:
        """A graph that has paused has not completed its run."""
        if state.tasks:
            nodes = ", ".join(sorted({task.name for task in state.tasks}))
            self._run.stop(f"the graph has paused at {nodes}, for something that only the application can answer")
        elif finished:
            finished(self._run, output)


def saver_of(graph: Graph) -> Saver:
    if graph.checkpointer is None or isinstance(graph.checkpointer, bool):
        raise UsageError("compile the graph with a checkpointer that outlasts the process")
    return graph.checkpointer


def thread_of(config: RunnableConfig) -> str:
    given = config.get("configurable", {})
    if given.get("thread_id") is None:
        raise UsageError('the config needs a thread: {"configurable": {"thread_id": ...}}')
    if given.get("checkpoint_id") or given.get("checkpoint_ns"):
        raise UsageError("leave checkpoint_id and checkpoint_ns out of the config: a replay repeats finished work")
    return str(given["thread_id"])
