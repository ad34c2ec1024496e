"""Marks the framework's checkpoints as a run's own, and reports each to the console."""

import asyncio
import dataclasses
from pathlib import Path

import agent_framework as af

from recovery_client.checkpoints import State
from recovery_client.disk import sync_path
from recovery_client.errors import RunStopped
from recovery_client.runs import Run
from recovery_client.values import describe, hash_file

_MARK = "recovery_client"


class RunStorage:
    """One run's share of the application's storage."""

    def __init__(self, storage: af.CheckpointStorage, workflow: str, run: str) -> None:
        self._storage, self._mark = storage, {"workflow": workflow, "run": run}

    async def keep(self, checkpoint: af.WorkflowCheckpoint) -> State:
        """Raises what the framework cannot swallow: it would only log a failed save, and go on."""
        try:
            await self._storage.save(
                dataclasses.replace(checkpoint, metadata=checkpoint.metadata | {_MARK: self._mark})
            )
            if path := self._file(checkpoint.checkpoint_id):
                for each in (path, path.parent):
                    await asyncio.to_thread(sync_path, each)
            return self._state(checkpoint)
        except Exception as error:
            raise RunStopped("state_not_saved", f"the workflow's state was not saved: {describe(error)}") from error

    async def shown(self, ref: str) -> State | None:
        """That checkpoint, unless something other than the run's workers has resumed the run."""
        try:
            reviewed = await self._storage.load(ref)
        except af.WorkflowCheckpointException:
            return None
        saved = await self._storage.list_checkpoints(workflow_name=reviewed.workflow_name)
        own = {each.checkpoint_id for each in saved if self._owns(each)}
        foreign = (each for each in saved if each.previous_checkpoint_id in own and each.checkpoint_id not in own)
        return self._state(next(foreign, reviewed))

    async def entry(self, workflow_name: str) -> af.WorkflowCheckpoint | None:
        """The checkpoint that holds the input. Of several, a start that never ran has left no descendant."""
        own = [each for each in await self._storage.list_checkpoints(workflow_name=workflow_name) if self._owns(each)]
        parents = {each.previous_checkpoint_id for each in own}
        entries = (each for each in own if each.previous_checkpoint_id is None)
        return max(entries, key=lambda each: (each.checkpoint_id in parents, each.timestamp), default=None)

    def _owns(self, checkpoint: af.WorkflowCheckpoint) -> bool:
        return checkpoint.metadata.get(_MARK) == self._mark

    def _state(self, checkpoint: af.WorkflowCheckpoint) -> State:
        """Only a file has a hash: encoding a loaded checkpoint again need not give the same bytes."""
        state: State = {"framework": "agent-framework", "schema": checkpoint.version, "ref": checkpoint.checkpoint_id}
        if path := self._file(checkpoint.checkpoint_id):
            state["sha256"] = hash_file(path)
        return state

    def _file(self, ref: str) -> Path | None:
        is_files = isinstance(self._storage, af.FileCheckpointStorage)
        return Path(getattr(self._storage, "storage_path", ""), f"{ref}.json") if is_files else None

    async def load(self, checkpoint_id: str) -> af.WorkflowCheckpoint:
        return await self._storage.load(checkpoint_id)

    async def delete(self, checkpoint_id: str) -> bool:
        return await self._storage.delete(checkpoint_id)

    async def list_checkpoints(self, *, workflow_name: str) -> list[af.WorkflowCheckpoint]:
        return await self._storage.list_checkpoints(workflow_name=workflow_name)

    async def list_checkpoint_ids(self, *, workflow_name: str) -> list[str]:
        return await self._storage.list_checkpoint_ids(workflow_name=workflow_name)

    async def get_latest(self, *, workflow_name: str) -> af.WorkflowCheckpoint | None:
        return await self._storage.get_latest(workflow_name=workflow_name)


class Entered(BaseException):
    def __init__(self, state: State) -> None:
        self.state = state


class EntryOnly(RunStorage):
    """Ends the workflow at its first checkpoint, which is written before any executor runs."""

    async def save(self, checkpoint: af.WorkflowCheckpoint) -> str:
        raise Entered(await self.keep(checkpoint))


class Reporting(RunStorage):
    def __init__(self, storage: af.CheckpointStorage, run: Run) -> None:
        super().__init__(storage, run.workflow, run.name)
        self._run = run

    async def save(self, checkpoint: af.WorkflowCheckpoint) -> str:
        self._run.check()
        state = await self.keep(checkpoint)
        done = [source for source in checkpoint.messages if not source.startswith("internal:")]
        try:
            await self._run.acheckpoint(state=state, completed_steps=done, next_action={"step": _next(checkpoint)})
        except Exception as error:
            raise RunStopped("state_not_saved", f"the console has no checkpoint: {describe(error)}") from error
        return checkpoint.checkpoint_id


def _next(checkpoint: af.WorkflowCheckpoint) -> str:
    """A message names its receiver only if its sender did."""
    if queued := [message for queue in checkpoint.messages.values() for message in queue]:
        return queued[0].target_id or "continue"
    return next((event.source_executor_id for event in checkpoint.pending_request_info_events.values()), "finish")
