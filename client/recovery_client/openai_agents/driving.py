"""Runs the SDK from pause to pause, with a checkpoint at each."""

import asyncio
from collections.abc import Mapping
from typing import Any

import agents
from agents import Agent, RunContextWrapper, Runner, RunResult, RunState

from recovery_client.agent_loops.calls import Keys
from recovery_client.checkpoints import CheckpointFields, State
from recovery_client.errors import RunStopped, UsageError
from recovery_client.openai_agents.history import HeldSession
from recovery_client.openai_agents.pauses import answer_and_run
from recovery_client.openai_agents.saved import OWN, RunFolder, snapshots, with_nested
from recovery_client.runs import Run
from recovery_client.values import JsonObject, describe, hash_file

_REMOTE = "The sandbox's snapshot is not a local file, so no claim can show it. Make sure that it is still there."
_TRIPWIRES = (agents.InputGuardrailTripwireTriggered, agents.OutputGuardrailTripwireTriggered)


class Drive:
    def __init__(
        self,
        run: Run,
        agent: Agent[Any],
        keys: Keys,
        folder: RunFolder,
        session: HeldSession | None,
        options: Mapping[str, Any],
    ) -> None:
        self._run, self._agent, self._keys, self._folder = run, agent, keys, folder
        self._options: dict[str, Any] = {**options, "session": session}
        self._counted = (0, 0)

    async def finish(self, saved: State, document: JsonObject) -> RunResult:
        self._own, self._files = document[OWN], self._folder.files_of(saved, document)
        result = await (self._answer(await self._load(document)) if "$schemaVersion" in document else self._leg(None))
        while result.interruptions:
            result = await self._answer(self._paused)
        return result

    async def _load(self, document: JsonObject) -> RunState[Any]:
        await asyncio.to_thread(self._folder.restore_snapshots, document, self._run.epoch)
        context = self._options.get("context")
        state = await RunState.from_json(self._agent, document, context_override=context)
        if state._context:
            self._counted = _used(state._context)
        return state

    async def _answer(self, state: RunState[Any]) -> RunResult:
        return await answer_and_run(self._run, state, self._keys, lambda: self._leg(state))

    async def _leg(self, state: RunState[Any] | None) -> RunResult:
        self._run.check()
        try:
            result = await Runner.run(self._agent, state or self._own["input"], **self._options)
        except agents.AgentsException as error:
            if error.run_data:
                self._count(error.run_data.context_wrapper)
            if isinstance(error, _TRIPWIRES):
                self._run.guardrail_tripped(error.guardrail_result.guardrail.get_name())
            self._run.check()
            raise
        self._count(result.context_wrapper)
        self._run.check()  # A state that is past a call in doubt must not become the one to resume.
        await self._save(result)
        return result

    def _count(self, context: RunContextWrapper[Any]) -> None:
        """Nested agents add to the same totals."""
        before, self._counted = self._counted, _used(context)
        turns, tokens = (max(now - then, 0) for now, then in zip(self._counted, before, strict=True))
        if turns or tokens:
            self._run.usage(turns=turns, tokens=tokens)

    async def _save(self, result: RunResult) -> None:
        self._paused = result.to_state()
        document = self._paused.to_json(context_serializer=lambda _: {})
        for each in with_nested(document):
            each["context"]["context"] = {}  # It holds this epoch's credentials.
        document[OWN] = self._own | {"finished": not result.interruptions}
        self._require_snapshots(document)
        try:
            fields = await asyncio.to_thread(self._write, document)
        except OSError as error:
            raise RunStopped("state_not_saved", f"the agent's state was not saved: {describe(error)}") from error
        step = result.interruptions[0].name if result.interruptions else "finish"
        fields["next_action"] = {"step": step or "continue"}
        await self._run.acheckpoint(**fields)
        files = self._folder.files_of(fields["state"], document)
        for path in self._files - files:
            path.unlink(missing_ok=True)
        self._files = files

    def _require_snapshots(self, document: JsonObject) -> None:
        sandbox = getattr(self._options.get("run_config"), "sandbox", None)
        if any(each.get("type") == "noop" for each in snapshots(document)) and not getattr(sandbox, "session", None):
            raise UsageError("this sandbox keeps no snapshot, so each pause would lose its files; give it one")

    def _write(self, document: JsonObject) -> CheckpointFields:
        carried, workspace = self._run.carried, self._run.workspace
        paths = (each["path"] for each in carried.get("artifacts", []))
        artifacts = {path: hash_file(workspace / path) for path in paths if workspace / path not in self._files}
        artifacts |= self._folder.keep_snapshots(document)
        exceptions = [each for each in carried.get("exceptions", []) if each != _REMOTE]
        if any(each.get("type") != "local" for each in snapshots(document)):
            exceptions.append(_REMOTE)
        state = self._folder.keep(document)
        self._folder.publish(state, self._folder.newest)
        return {"state": state, "artifacts": artifacts, "exceptions": exceptions}


def _used(context: RunContextWrapper[Any]) -> tuple[int, int]:
    return context.usage.requests, context.usage.total_tokens
