"""Runs a graph as a run of the console's, and takes it up again under a grant."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Unpack

from langchain_core.runnables import RunnableConfig
from langgraph.types import Command, Interrupt

from recovery_client.calls import Key, Tool
from recovery_client.checkpoints import CheckpointFields, State
from recovery_client.console import Console, Folder
from recovery_client.grants import Answer, Offer
from recovery_client.holding import Holding
from recovery_client.langgraph.invocation import Graph, Invocation, saver_of, thread_of
from recovery_client.langgraph.middleware import RecoveryMiddleware
from recovery_client.langgraph.position import Position, shown_for, state_of
from recovery_client.runs import Run
from recovery_client.waiting import carry_on, off_loop
from recovery_client.worker import Worker


class Recovery:
    """One workflow's graphs. Put `middleware` last in the list of every agent, nested ones too.

    keys          each tool's business key, or a whole `Tool`; by default a digest of its arguments
    pass_through  tools that are no action themselves, since all their effects are in protected calls inside them
    answer        the reply to an `interrupt()` of the application's own, or None to stop the run there
    redo          makes a call that the thread has gone past and an operator wants made again
    finished      gets the run and the result before the run completes, to call `run.output_accepted()`
    """

    def __init__(
        self,
        console: Console,
        workflow: str,
        *,
        version: str,
        keys: Mapping[str, Key | Tool] | None = None,
        permissions: Sequence[str] = (),
        pass_through: Collection[str] = (),
        answer: Callable[[Interrupt], object] | None = None,
        redo: Callable[[Answer], object] | None = None,
        limits: Mapping[str, float] | None = None,
        workspace: Folder = ".",
        finished: Callable[[Run, Any], object] | None = None,
    ) -> None:
        self.console, self.workflow, self.version = console, workflow, version
        self.middleware = RecoveryMiddleware(console, keys or {}, pass_through)
        self._permissions, self._limits, self._workspace = permissions, limits, workspace
        self._answer, self._redo, self._finished = answer, redo, finished

    def invoke(
        self,
        graph: Graph,
        input: object,
        config: RunnableConfig,
        *,
        run: str | None = None,
        owner: str | None = None,
        context: object = None,
        **checkpoint: Unpack[CheckpointFields],
    ) -> Any:
        """`graph.invoke`, as a run that is by default named after the thread. Inside a grant it goes on instead."""
        found = Position.read(saver_of(graph), thread_of(config))
        with self._hold(found, run, owner, checkpoint) as held:
            this = Invocation(held, graph, config, found, checkpoint)
            input = self._begin(this, input, this.graph.get_state(this.config))
            while True:
                output = this.graph.invoke(input, this.config, context=context, durability="sync")
                if not (answers := this.answers(output, self.middleware, self._answer, carry_on)):
                    break
                input = Command(resume=answers)
            this.finish(this.graph.get_state(this.config), output, self._finished)
        return output

    async def ainvoke(
        self,
        graph: Graph,
        input: object,
        config: RunnableConfig,
        *,
        run: str | None = None,
        owner: str | None = None,
        context: object = None,
        **checkpoint: Unpack[CheckpointFields],
    ) -> Any:
        found = await Position.aread(saver_of(graph), thread_of(config))
        async with self._hold(found, run, owner, checkpoint) as held:
            this = Invocation(held, graph, config, found, checkpoint)
            state = await this.graph.aget_state(this.config)
            step = await off_loop(lambda _: self._begin(this, input, state))
            while True:
                output = await this.graph.ainvoke(step, this.config, context=context, durability="sync")
                answers = await off_loop(functools.partial(this.answers, output, self.middleware, self._answer))
                if not answers:
                    break
                step = Command(resume=answers)
            state = await this.graph.aget_state(this.config)
            await off_loop(lambda _: this.finish(state, output, self._finished))
        return output

    def resume(self, graph: Graph, grant: Offer, input: object = None, *, context: object = None) -> Any:
        """Inside a grant, go on with its thread. `input` is used only if the thread has nothing of the run yet."""
        return self.invoke(graph, input, _config(grant), run=grant.run, context=context)

    async def aresume(self, graph: Graph, grant: Offer, input: object = None, *, context: object = None) -> Any:
        return await self.ainvoke(graph, input, _config(grant), run=grant.run, context=context)

    def worker(self, graph: Graph, **options: Any) -> Worker:
        """A `Worker` with these options, which shows the thread's state at each claim and by default calls `resume`."""

        def state(offer: Offer) -> State:
            return shown_for(offer.state, Position.read(saver_of(graph), _thread(offer)))

        return self._worker({"state": state, "resume": functools.partial(self.resume, graph)} | options)

    def aworker(self, graph: Graph, **options: Any) -> Worker:
        """The same for an async graph. Run it with `await worker.aserve()`."""

        async def state(offer: Offer) -> State:
            return shown_for(offer.state, await Position.aread(saver_of(graph), _thread(offer)))

        return self._worker({"state": state, "resume": functools.partial(self.aresume, graph)} | options)

    def _worker(self, options: dict[str, Any]) -> Worker:
        options.setdefault("workspace", self._workspace)
        return Worker(self.console, self.workflow, version=self.version, **options)

    def _hold(self, found: Position, run: str | None, owner: str | None, given: CheckpointFields) -> Holding:
        fields: CheckpointFields = {"permissions": self._permissions, **given, "state": state_of(found, found.head)}
        return self.console.run(
            self.workflow,
            run or found.thread,
            version=self.version,
            owner=owner,
            limits=self._limits,
            workspace=self._workspace,
            **fields,
        )

    def _begin(self, this: Invocation, input: object, state: Any) -> Any:
        first = this.first_input(input, state)
        if self._redo:
            this.do_first(self._redo, self.middleware)
        return first


def _thread(offer: Offer) -> str:
    """A new run has no checkpoint, and gets a thread of its own."""
    return str(offer.state.get("thread", offer.run))


def _config(offer: Offer) -> RunnableConfig:
    return {"configurable": {"thread_id": _thread(offer)}}
