"""Runs an agent as a run of the console's, and takes it up again under a grant."""

import json
import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, cast

from agents import Agent, RunResult, Session
from agents.tool_context import ToolContext

from recovery_client.agent_loops.calls import Keys, Perform, do_first
from recovery_client.agent_loops.recovery import BaseRecovery
from recovery_client.calls import Tool
from recovery_client.checkpoints import State
from recovery_client.console import Console, Folder
from recovery_client.errors import RunStopped, UsageError
from recovery_client.grants import Offer
from recovery_client.openai_agents.driving import Drive
from recovery_client.openai_agents.history import HeldSession, hold
from recovery_client.openai_agents.saved import OWN, RunFolder
from recovery_client.openai_agents.tools import protect
from recovery_client.runs import Run
from recovery_client.values import JsonObject, to_json


class Recovery(BaseRecovery[RunResult | None]):
    """From now on `agent`, and every agent that it reaches, runs only through this object.

    folder       where states are saved; every worker must see it
    keys         each tool's business key, or a whole `Tool`; by default a digest of its arguments
    unprotected  tools, MCP servers and handoffs that may act without a permit
    session      the session of the run with this name
    options      more for `Runner.run`, such as `context` and `run_config`, or a function of the run that gives them
    finished     gets the run and the result before the run completes, to call `run.output_accepted()`

    A resume returns None if the agent had already given its final answer.
    """

    def __init__(
        self,
        console: Console,
        workflow: str,
        agent: Agent[Any],
        *,
        version: str,
        folder: Folder,
        keys: Keys | None = None,
        permissions: Sequence[str] = (),
        limits: Mapping[str, float] | None = None,
        unprotected: Collection[str] = (),
        session: Callable[[str], Session] | None = None,
        options: Mapping[str, Any] | Callable[[Run], Mapping[str, Any]] | None = None,
        finished: Callable[[Run, RunResult | None], object] | None = None,
    ) -> None:
        super().__init__(console, workflow, version, permissions, limits, folder, finished)
        self._agent, self._keys, self._session, self._options = agent, dict(keys or {}), session, options or {}
        self._guards = protect(agent, self._keys, unprotected)

    def _folder(self, name: str) -> RunFolder:
        return RunFolder(self._workspace, self.workflow, name)

    async def _first_state(self, name: str, input: Any) -> State:
        return await self._begin(name, {"first_run": name, "input": to_json(input, "the input")})

    async def _successor_state(self, name: str, parent: str) -> State:
        if not (start := self._folder(parent).start).is_file():
            raise RunStopped("state_lost", f"{start}, which holds the input of {parent}, is not here")
        return await self._begin(name, json.loads(start.read_bytes())[OWN])

    async def _begin(self, name: str, own: JsonObject) -> State:
        history = await hold(self._session(own["first_run"])) if self._session else None
        folder = self._folder(name)
        try:
            # The id gives a second start with the same input a file of its own to discard.
            state = folder.keep({OWN: own | {"history": history, "id": uuid.uuid4().hex}})
            if not folder.start.exists():
                folder.publish(state, folder.start)
        except OSError as error:
            raise UsageError(f"cannot save states in {folder.path}: {error.strerror}") from None
        return state

    async def _discard(self, name: str, first: State) -> None:
        self._folder(name).file(first).unlink(missing_ok=True)

    async def state(self, offer: Offer) -> State | None:
        folder, reviewed = self._folder(offer.run), cast(State, offer.state)
        if (shown := folder.shown(reviewed)) != reviewed:
            return shown
        own = folder.read(reviewed)[OWN]
        if (session := self._held(own)) and await session.has_moved(finished=own.get("finished", False)):
            return reviewed | {"ref": f"session {session.session_id}, which has changed"}
        return reviewed

    def _held(self, own: JsonObject) -> HeldSession | None:
        if not own["history"]:
            return None
        if not self._session:
            raise UsageError("this run was started with a session, so `session` is needed to go on with it")
        return HeldSession(self._session(own["first_run"]), own["history"])

    async def _go_on(self, run: Run, state: State) -> RunResult | None:
        folder = self._folder(run.name)
        document = folder.read(state)
        if "$schemaVersion" not in document:
            folder.publish(state, folder.start)  # It may hold the input of a start that never reached the console.
        options = self._options(run) if callable(self._options) else self._options
        if "session" in options:
            raise UsageError("give the session as Recovery(session=...), so that a claim can check it")
        session, result = self._held(document[OWN]), None
        await do_first(run, lambda name, arguments, call_id: self._again(name, arguments, call_id, options))
        if not document[OWN].get("finished"):
            result = await Drive(run, self._agent, self._keys, folder, session, options).finish(state, document)
        if session:
            await session.commit(again=result is None)
        return result

    def _again(
        self, name: str, arguments: JsonObject, call_id: str, options: Mapping[str, Any]
    ) -> tuple[Tool, Perform] | None:
        if not (guard := self._guards.get(name)):
            return None
        text = json.dumps(arguments)
        context = ToolContext(options.get("context"), tool_name=name, tool_call_id=call_id, tool_arguments=text)
        return guard.tool, lambda: guard.perform(context, text)
