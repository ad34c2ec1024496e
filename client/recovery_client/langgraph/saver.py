"""Tells the console of each save before the graph's own checkpointer makes it.

The console's checkpoint names the thread's position after the save and before it, so one of the two is true wherever
the process is killed. A worker that has been fenced learns so here, and saves nothing.
"""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, Checkpoint, CheckpointTuple

from recovery_client.checkpoints import CheckpointFields
from recovery_client.langgraph.position import Position, Saver, state_of
from recovery_client.runs import Run

Move = Callable[[Position], Position]
Writes = Sequence[tuple[str, Any]]

_BARE_ANSWER = ("00000000-0000-0000-0000-000000000000", "__resume__")
_GLANCE_SECONDS = 0.005
_OWN = {"get", "aget", "get_tuple", "aget_tuple", "put", "aput", "put_writes", "aput_writes", "with_allowlist"}


class Announcer:
    """Lets one save through at a time, so that the thread is never more than one move from what was announced."""

    def __init__(self, run: Run, position: Position, began_at: str, standing: CheckpointFields) -> None:
        self._run, self._position, self._began_at, self._standing = run, position, began_at, standing
        self._turn = threading.Lock()

    @contextmanager
    def saving(self, config: RunnableConfig, move: Move) -> Iterator[None]:
        with self._turn:
            after = self._after(config, move)
            if after.pointer != self._position.pointer:
                self._run.checkpoint(**self._fields(after))
            yield
            self._position = after

    @asynccontextmanager
    async def asaving(self, config: RunnableConfig, move: Move) -> AsyncIterator[None]:
        # Not an asyncio lock: a plain node of an async graph saves its subgraph from a thread.
        while not self._turn.acquire(blocking=False):
            await asyncio.sleep(_GLANCE_SECONDS)
        try:
            after = self._after(config, move)
            if after.pointer != self._position.pointer:
                await self._run.acheckpoint(**self._fields(after))
            yield
            self._position = after
        finally:
            self._turn.release()

    def _after(self, config: RunnableConfig, move: Move) -> Position:
        self._run.check()
        ours = str(config["configurable"]["thread_id"]) == self._position.thread
        return move(self._position) if ours else self._position

    def _fields(self, after: Position) -> CheckpointFields:
        state = state_of(after, self._began_at, before=self._position)
        return {**self._standing, "state": state, "next_action": after.next_step}


class AnnouncingSaver(BaseCheckpointSaver[Any]):
    def __init__(self, saver: Saver, announcer: Announcer) -> None:
        self._saver, self._announcer, self.serde = saver, announcer, saver.serde
        for name, member in vars(BaseCheckpointSaver).items():
            if callable(member) and not name.startswith("_") and name not in _OWN:
                setattr(self, name, getattr(saver, name))

    def with_allowlist(self, extra_allowlist: Any) -> Saver:
        return AnnouncingSaver(self._saver.with_allowlist(extra_allowlist), self._announcer)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return _without_bare_answers(self._saver.get_tuple(config))

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return _without_bare_answers(await self._saver.aget_tuple(config))

    def put(self, config: RunnableConfig, checkpoint: Checkpoint, metadata: Any, new_versions: Any) -> RunnableConfig:
        with self._announcer.saving(config, lambda at: at.after_checkpoint(config, checkpoint)):
            return self._saver.put(config, checkpoint, metadata, new_versions)

    async def aput(
        self, config: RunnableConfig, checkpoint: Checkpoint, metadata: Any, new_versions: Any
    ) -> RunnableConfig:
        async with self._announcer.asaving(config, lambda at: at.after_checkpoint(config, checkpoint)):
            return await self._saver.aput(config, checkpoint, metadata, new_versions)

    def put_writes(self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str = "") -> None:
        with self._announcer.saving(config, _writing(config, writes, task_id)):
            self._saver.put_writes(config, writes, task_id, task_path)

    async def aput_writes(self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str = "") -> None:
        async with self._announcer.asaving(config, _writing(config, writes, task_id)):
            await self._saver.aput_writes(config, writes, task_id, task_path)


def _writing(config: RunnableConfig, writes: Writes, task_id: str) -> Move:
    return lambda at: at.after_writes(config, [(task_id, channel) for channel, _ in writes])


def _without_bare_answers(saved: CheckpointTuple | None) -> CheckpointTuple | None:
    """An answer that was given without an interrupt id stays stored, and would approve whatever asks next."""
    if not (saved and saved.pending_writes):
        return saved
    return saved._replace(pending_writes=[write for write in saved.pending_writes if write[:2] != _BARE_ANSWER])
