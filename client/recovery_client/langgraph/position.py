"""Where a thread stands, in a form that can be worked out before a save as well as read back after it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import WRITES_IDX_MAP, BaseCheckpointSaver, Checkpoint, CheckpointTuple

from recovery_client.checkpoints import State
from recovery_client.values import JsonObject, digest

Saver = BaseCheckpointSaver[Any]
Write = tuple[str, str, str, str]  # Namespace, checkpoint, task, and the kind of write.

_ROOT = ""
_SCHEDULED = "branch:to:"


@dataclass(frozen=True)
class Position:
    """The newest checkpoint of the graph and of each subgraph begun since, and the tasks that have written under them.

    Older checkpoints play no part, so pruning them is not a move.
    """

    thread: str
    heads: Mapping[str, str] = field(default_factory=dict)
    writes: frozenset[Write] = frozenset()
    schema: str | None = None
    next_step: str = "start"

    @classmethod
    def read(cls, saver: Saver, thread: str) -> Self:
        position = cls(thread)
        for saved in saver.list({"configurable": {"thread_id": thread}}):
            position = position._with(saved)
        return position

    @classmethod
    async def aread(cls, saver: Saver, thread: str) -> Self:
        position = cls(thread)
        async for saved in saver.alist({"configurable": {"thread_id": thread}}):
            position = position._with(saved)
        return position

    @property
    def head(self) -> str:
        return self.heads.get(_ROOT, "")

    @property
    def pointer(self) -> State:
        # A task's writes can be saved ahead of their checkpoint, and cannot be read until it is there.
        readable = sorted(write for write in self.writes if self.heads.get(write[0]) == write[1])
        return {"ref": f"{self.thread}/{self.head}", "sha256": digest([self.thread, self.heads, readable])}

    def after_checkpoint(self, config: RunnableConfig, checkpoint: Checkpoint) -> Self:
        namespace = _namespace(config)
        if checkpoint["id"] < self.heads.get(namespace, ""):
            return self
        moved = replace(self, heads={**self.heads, namespace: checkpoint["id"]})
        if namespace == _ROOT:
            moved = replace(moved, schema=str(checkpoint["v"]), next_step=_next_step(checkpoint))
        return moved._pruned()

    def after_writes(self, config: RunnableConfig, writes: Iterable[tuple[str, str]]) -> Self:
        """Each write is a task and a channel. Savers keep a task's first results, so these count only as one."""
        place = _namespace(config), config["configurable"]["checkpoint_id"]
        added = {(*place, task, channel if channel in WRITES_IDX_MAP else "result") for task, channel in writes}
        return replace(self, writes=self.writes | added)._pruned()

    def _with(self, saved: CheckpointTuple) -> Self:
        writes = [(task, channel) for task, channel, _ in saved.pending_writes or ()]
        return self.after_checkpoint(saved.config, saved.checkpoint).after_writes(saved.config, writes)

    def _pruned(self) -> Self:
        """Checkpoint ids are ordered by time."""
        heads = {namespace: head for namespace, head in self.heads.items() if head >= self.head}
        writes = frozenset(write for write in self.writes if write[1] >= heads.get(write[0], self.head))
        return replace(self, heads=heads, writes=writes)


def state_of(position: Position, began_at: str, before: Position | None = None) -> Any:
    """A checkpoint's `state`. `began_at` is the thread's head before this run gave it any input."""
    state = {"framework": "langgraph", **position.pointer, "thread": position.thread, "began_at": began_at}
    if position.schema:
        state["schema"] = position.schema
    return state | {"before": before.pointer} if before else state


def shown_for(reviewed: JsonObject, found: Position) -> State:
    """The pointer that a claim shows. A save that was announced and never made has left the thread as reviewed."""
    if found.pointer == reviewed.get("before"):
        return {"ref": reviewed["ref"], "sha256": reviewed["sha256"]}
    return found.pointer


def _namespace(config: RunnableConfig) -> str:
    return str(config["configurable"].get("checkpoint_ns", _ROOT))


def _next_step(checkpoint: Checkpoint) -> str:
    values = checkpoint["channel_values"]
    sends: Sequence[Any] = values.get("__pregel_tasks") or ()
    nodes = [name.removeprefix(_SCHEDULED) for name in values if name.startswith(_SCHEDULED)]
    return min([*nodes, *(send.node for send in sends)], default="continue")
