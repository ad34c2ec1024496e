"""Runs a workflow or an agent as a run of the console's, and takes it up again under a grant."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import agent_framework as af

from recovery_client.agent_framework.middleware import Permits, Usage, agents_in, returned, tools_of
from recovery_client.agent_framework.pauses import Approvers, Request
from recovery_client.agent_framework.storage import Entered, EntryOnly, Reporting, RunStorage
from recovery_client.agent_loops.calls import Keys, Perform, do_first
from recovery_client.agent_loops.recovery import BaseRecovery
from recovery_client.calls import Tool
from recovery_client.checkpoints import State
from recovery_client.console import Console, Folder
from recovery_client.errors import RunStopped, UsageError
from recovery_client.grants import Offer
from recovery_client.runs import Run
from recovery_client.values import JsonObject


class Recovery(BaseRecovery[af.WorkflowRunResult]):
    """Adds `middleware` to every agent that it can find. Give it yourself to one that an executor of yours runs.

    build        makes the workflow afresh, with a name; or an agent, which becomes a workflow of one step
    storage      where checkpoints are saved, or a function of the run's name that gives it; every worker must see it
    keys         each tool's business key, or a whole `Tool`; by default a digest of its arguments
    unprotected  tools and agents that may act without a permit
    answer       the response, plain or async, to a request that is neither a tool's approval nor a yes or a no
    options      more for `workflow.run`, or a function of the run that gives them
    finished     gets the run and the result before the run completes, to call `run.output_accepted()`
    """

    def __init__(
        self,
        console: Console,
        workflow: str,
        build: Callable[[], af.Workflow | af.Agent[Any]],
        *,
        version: str,
        storage: af.CheckpointStorage | Callable[[str], af.CheckpointStorage],
        keys: Keys | None = None,
        permissions: Sequence[str] = (),
        limits: Mapping[str, float] | None = None,
        unprotected: Collection[str] = (),
        answer: Callable[[Request], object] | None = None,
        options: Mapping[str, Any] | Callable[[Run], Mapping[str, Any]] | None = None,
        workspace: Folder = ".",
        finished: Callable[[Run, af.WorkflowRunResult], object] | None = None,
    ) -> None:
        super().__init__(console, workflow, version, permissions, limits, workspace, finished)
        self._build, self._storages, self._answer, self._options = build, storage, answer, options or {}
        self._keys, self._unprotected = dict(keys or {}), unprotected
        self._permits = Permits(self._keys, unprotected)
        self.middleware: list[af.FunctionMiddleware | af.ChatMiddleware] = [Usage(), self._permits]

    def _workflow(self) -> af.Workflow:
        built = self._build()
        if not isinstance(built, af.Workflow):
            built = af.WorkflowBuilder(name=self.workflow, start_executor=built).build()
        for agent in agents_in(built):
            if isinstance(agent, af.Agent):
                # Last, so that other middleware's answers and retries are not taken for the tool's own.
                others = [each for each in agent.middleware or [] if not isinstance(each, Permits | Usage)]
                agent.middleware = [*others, *self.middleware]
            elif agent.name not in self._unprotected:
                raise UsageError(f"{agent.name} takes no function middleware; name it in `unprotected` to run it so")
        return built

    def _storage(self, name: str) -> af.CheckpointStorage:
        return self._storages(name) if callable(self._storages) else self._storages

    def _own(self, name: str) -> RunStorage:
        return RunStorage(self._storage(name), self.workflow, name)

    async def _first_state(self, name: str, input: Any) -> State:
        workflow = self._workflow()
        if workflow.name == getattr(workflow, "_generated_name", None):
            raise UsageError("give the workflow a name, since its checkpoints are found by that")
        try:
            await workflow.run(input, checkpoint_storage=EntryOnly(self._storage(name), self.workflow, name))
        except Entered as entered:
            return entered.state
        raise UsageError("the workflow wrote no checkpoint")

    async def _successor_state(self, name: str, parent: str) -> State:
        if not (entry := await self._own(parent).entry(self._workflow().name)):
            raise RunStopped("state_lost", f"the checkpoint that holds the input of {parent} is not here")
        # Only the input is taken over, so that a new run can have a changed graph.
        return await self._first_state(name, next(iter(entry.messages.values()))[0].data)

    async def _discard(self, name: str, first: State) -> None:
        await self._storage(name).delete(first["ref"])

    async def state(self, offer: Offer) -> State | None:
        return await self._own(offer.run).shown(offer.state.get("ref", ""))

    async def _go_on(self, run: Run, state: State) -> af.WorkflowRunResult:
        workflow, storage = self._workflow(), Reporting(self._storage(run.name), run)
        tools = {tool.name: tool for agent in agents_in(workflow) for tool in tools_of(agent)}
        approvers = Approvers(run, self._keys, self._permits, tools, self._answer)
        options = self._options(run) if callable(self._options) else self._options
        saved = await storage.load(state["ref"])
        if saved.graph_signature_hash != workflow.graph_signature_hash:
            raise RunStopped("graph_changed", "the workflow's graph has changed since it was saved; start a new run")
        await do_first(run, lambda name, arguments, _: self._again(tools.get(name), arguments, options))

        pending: dict[str, Request] = dict(saved.pending_request_info_events)
        step: dict[str, Any] = {"checkpoint_id": state["ref"]}
        events: list[Request] = []
        while True:
            result = await workflow.run(**step, checkpoint_storage=storage, **options)
            events += result
            pending |= {request.request_id: request for request in result.get_request_info_events()}
            if result.get_final_state() != af.WorkflowRunState.IDLE_WITH_PENDING_REQUESTS:
                return af.WorkflowRunResult(events, result.status_timeline())
            step, pending = {"responses": await approvers.responses(list(pending.values()))}, {}

    def _again(
        self, function: af.FunctionTool | None, arguments: JsonObject, options: Mapping[str, Any]
    ) -> tuple[Tool, Perform] | None:
        if not function or not self._permits.covers(function):
            return None
        context = af.FunctionInvocationContext(function, arguments, kwargs=options.get("function_invocation_kwargs"))

        async def perform() -> object:
            return returned(await function.invoke(arguments=arguments, context=context))

        return self._permits.tool(function), perform
