"""Which tasks a checkpoint schedules. A killed task leaves no row, so its id is worked out as LangGraph does."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import msgspec
import xxhash

from recovery.domain.values import Json, JsonObject
from recovery.readers.langgraph.decoding import Unreadable, as_uuid, fields, items, text
from recovery.readers.langgraph.messages import calls_sent, messages_in
from recovery.readers.langgraph.steps import INTERRUPT, SENDS, START, Step, Task

UNNAMED = "unnamed_step"
_PULL, _PUSH = "__pregel_pull", "__pregel_push"
_PULLED = re.compile(rf"~{_PULL}, (.+)", re.DOTALL)
_PART_OF = re.compile(rf"~{_PUSH}, ~(?:.*?{_PULL}, ([^,]+))?")

Hash = Callable[[bytes], str]
Written = dict[str, tuple[str, list[tuple[str, Json]]]]  # By task id: its path, and its writes.


class Checkpoint(msgspec.Struct):
    v: int
    ts: str = ""
    channel_values: JsonObject = {}
    channel_versions: dict[str, str | int | float] = {}
    versions_seen: dict[str, JsonObject] = {}
    pending_sends: list[Json] | None = None


def _sha1(data: bytes) -> str:
    return hashlib.sha1(data, usedforsecurity=False).hexdigest()


class Scheduler:
    """For one thread. Releases differ in their hash, and it keeps to the one that the thread's own rows confirm."""

    def __init__(self) -> None:
        self._hash: Hash | None = None

    def tasks(self, step: Step, number: int, saved: Checkpoint, sends: list[Json], written: Written) -> list[Task]:
        """Those scheduled, then any others that wrote. `number` counts steps as the checkpoint's metadata does."""
        names = {task_id: _name_of(path, writes) for task_id, (path, writes) in written.items()}
        by_path = {found[1]: task_id for task_id, (path, _) in written.items() if (found := _PULLED.fullmatch(path))}

        def identify(node: str, endings: Sequence[Sequence[str]]) -> str:
            path = f"{step.ns}|{node}" if step.ns else node
            return self._id(step, saved, [f"{path}{number + 1}{node}{''.join(end)}" for end in endings], written)

        tasks = [
            Task(identify(node, [(_PUSH, str(index))]), node, step, calls_sent(send.get("arg")), sent=True)
            for index, send in enumerate(map(fields, sends))
            if (node := text(send.get("node")))
        ]
        for node, triggers in sorted(_triggered(saved, written).items()):
            task_id = identify(node, [(_PULL, *sorted(one)) for one in triggers])
            tasks.append(Task(by_path.get(node, task_id), node, step, named=node != UNNAMED))
        if not all(_is_part(*one) for one in written.values()):  # Then the unnamed task wrote, under its real id.
            tasks = [task for task in tasks if task.named]
        known = {task.id for task in tasks}
        tasks += [
            Task(task_id, name or UNNAMED, step, part=_is_part(*written[task_id]))
            for task_id, name in names.items()
            if task_id not in known
        ]
        for task in tasks:
            for channel, value in written.get(task.id, ("", []))[1]:
                task.record(channel, value)
        return tasks

    def _id(self, step: Step, saved: Checkpoint, texts: list[str], written: Written) -> str:
        try:
            seeds = [bytes.fromhex(step.id.replace("-", "")) + one.encode(errors="replace") for one in texts]
        except ValueError:
            raise Unreadable("a checkpoint's id is damaged") from None
        usual = self._hash or (xxhash.xxh3_128_hexdigest if saved.v > 2 else _sha1)
        for function in (usual, xxhash.xxh3_128_hexdigest, _sha1):
            for seed in seeds:
                if (task_id := as_uuid(function(seed))) in written:
                    self._hash = function
                    return task_id
        return as_uuid(usual(seeds[0]))


def _triggered(saved: Checkpoint, written: Written) -> dict[str, list[list[str]]]:
    """Each node that is due, with the lists of triggers that its task id may be made from, likeliest first."""
    fired: dict[str, list[str]] = defaultdict(list)
    joins: dict[str, list[str]] = defaultdict(list)
    for channel in {*saved.channel_values, *saved.channel_versions}:
        if channel.startswith("join:"):
            joins[channel.rpartition(":")[2]].append(channel)
    for channel, node in _set_triggers(saved, written):
        seen = saved.versions_seen.get(node, {}).get(channel)
        if node != "__end__" and (seen is None or seen != saved.channel_versions.get(channel)):
            fired[node].append(channel)
    order = -1 if saved.v < 3 else 1
    return {
        node: [[START]] if START in channels else [[f"branch:to:{node}", *joins[node]], channels][::order]
        for node, channels in fired.items()
    }


def _set_triggers(saved: Checkpoint, written: Written) -> Iterator[tuple[str, str]]:
    for channel, value in saved.channel_values.items():
        match value:
            case [held, bool(released)] if channel.startswith(("branch:", "join:")):  # A deferred node.
                if not released:
                    continue
                value = held
        if channel == START:
            yield channel, _entry(saved, written)
        elif channel.startswith(("branch:", "start:")):
            yield channel, channel.rpartition(":")[2]
        elif channel.startswith("join:"):
            sources, _, node = channel.removeprefix("join:").rpartition(":")
            if len("+".join(map(text, items(value)))) == len(sources):
                yield channel, node
    if saved.v < 3:
        yield from _old_edges(saved)


def _old_edges(saved: Checkpoint) -> Iterator[tuple[str, str]]:
    """In 0.2 an edge is a channel named after the node that it leaves. Its other end shows once it has been used."""
    left = last_nodes(saved)
    used = [(one, node) for node, seen in saved.versions_seen.items() if node != INTERRUPT for one in seen]
    yield from ((channel, node) for channel, node in used if channel in left)
    in_agent = "agent" in saved.versions_seen and any(map(messages_in, saved.channel_values.values()))
    if "tools" in left and in_agent and all(channel != "tools" for channel, _ in used):
        yield "tools", "agent"


def last_nodes(saved: Checkpoint) -> set[str]:
    return {channel for channel, value in saved.channel_values.items() if value == channel}


def _entry(saved: Checkpoint, written: Written) -> str:
    """What takes the input: a graph's own first node, or a function marked @entrypoint."""
    if earlier := sorted(node for node, seen in saved.versions_seen.items() if START in seen and node != INTERRUPT):
        return START if START in earlier else earlier[0]
    for path, writes in written.values():
        if (found := _PULLED.fullmatch(path) or _PART_OF.match(path)) and found[1]:
            return found[1]
        if any(channel.startswith(("branch:", "start:", SENDS)) for channel, _ in writes):
            return START
    return UNNAMED


def _is_part(path: str, writes: list[tuple[str, Json]]) -> bool:
    return bool(_PART_OF.match(path)) or any(channel == "__return__" for channel, _ in writes)


def _name_of(path: str, writes: list[tuple[str, Json]]) -> str:
    if _is_part(path, writes):
        return "task"  # A @task's name is not stored.
    if found := _PULLED.fullmatch(path):
        return found[1]
    for channel, value in writes:  # In 0.2 a node signs its writes and its interrupts.
        if value == channel:
            return channel
        if channel == INTERRUPT and (place := items(fields((items(value) or [value])[-1]).get("ns"))):
            return text(place[-1]).partition(":")[0]
    return ""
