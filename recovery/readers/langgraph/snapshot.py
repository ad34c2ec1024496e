"""One thread as a snapshot."""

import hashlib
import json
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from recovery.domain.snapshots import Finding, Snapshot
from recovery.domain.times import latest
from recovery.domain.values import Json, JsonObject, digest
from recovery.readers.base import FoundRun
from recovery.readers.langgraph.calls import Calls
from recovery.readers.langgraph.decoding import Decoder, Unreadable, as_json, fields, items
from recovery.readers.langgraph.history import NEWEST_FORMAT, History, UnknownFormat, read_history
from recovery.readers.langgraph.rows import Thread
from recovery.readers.langgraph.scheduling import last_nodes
from recovery.readers.langgraph.steps import ERROR, NO_TASK, RESUME, Task

NAME = "langgraph"

_WORKFLOW_KEYS = ("workflow", "workflow_name", "graph_id", "graph_name", "lc_agent_name", "assistant_id")
_VERSION_KEYS = ("workflow_version", "graph_version", "revision_id")
_OWNER_KEYS = ("owner",)
_LOST_CHECKPOINT = "tasks ran from a checkpoint that was never saved, so a resume would run them again"


def found_run(thread: Thread, run: str) -> FoundRun:
    decoder = Decoder()
    try:
        history = read_history(thread, decoder)
        labels = as_json(history.labels)
        snapshot = _snapshot(thread, history, labels)
        state = [as_json(one) for one in (*history.state, *(head.channel_values for head in history.newest.values()))]
    except Unreadable as error:
        labels, state = _readable_labels(thread), None
        snapshot = _unrecoverable(thread, error, labels)
    return FoundRun(run, snapshot, _label(labels, _WORKFLOW_KEYS), labels, state, frozenset(decoder.secrets))


def _snapshot(thread: Thread, history: History, labels: JsonObject) -> Snapshot:
    calls, head = Calls(history), history.heads[""]
    live = [step for step in history.heads.values() if step.live and step.tasks]
    due = [task for step in live for task in step.tasks if not task.finished and not task.unfinished_inner]
    ref, *ancestors = _lineage(thread, [decision.id for decision in history.decisions])
    lost = any(place > ref for _, place in history.unsaved)
    handle = {
        "thread_id": thread.id,
        "namespaces": [step.ns for step in live],
        "obstacle": _obstacle(history, due, lost),
    }
    return Snapshot(
        framework=NAME,
        ref=ref,
        sha256=_fingerprint(history),
        status="unfinished" if head.tasks or lost else "completed",
        calls=calls.listed(),
        ancestors=ancestors[::-1],
        progress=_rows(thread) + sum(len(task.resumes) for step in history.steps.values() for task in step.tasks),
        at=latest(*(step.at for step in history.heads.values()), *(decision.at for decision in history.decisions)),
        schema=str(history.newest[""].v),
        workflow_version=_label(labels, _VERSION_KEYS),
        owner=_label(labels, _OWNER_KEYS),
        reason=next((f"{task.node} raised {task.error}" for task in due if task.error), ""),
        next_step=", ".join(dict.fromkeys(task.node for task in due)) or None,
        findings=calls.findings() + [Finding("history", "unknown", _LOST_CHECKPOINT)] * lost,
        notes=_notes(history, due),
        handle=handle,
    )


def _obstacle(history: History, due: list[Task], lost: bool) -> str:
    """Why no decision file can be applied safely, whatever the answers."""
    if (version := history.newest[""].v) < NEWEST_FORMAT:
        return f"the thread was saved in checkpoint format v{version}, and a decision file needs v{NEWEST_FORMAT}"
    if any(task.error and task.resumes and "action_requests" in task.question for task in due):
        return (
            "the approval middleware was given a malformed answer, which LangGraph replays on every resume; run "
            "graph.invoke(None, graph.get_state(config).config) to have it ask again, then import the thread again"
        )
    return _LOST_CHECKPOINT if lost else ""


def _notes(history: History, due: list[Task]) -> list[str]:
    notes = []
    if any(task.waiting and "action_requests" not in task.question for task in due):
        notes.append(
            "It waits at an interrupt inside the step that acts. If someone answered by interrupt id and the process "
            "was then killed, the files look the same, so check the destination before approving."
        )
    if history.newest[""].v < 3 and not history.heads[""].tasks and last_nodes(history.newest[""]) - {"agent"}:
        notes.append(
            "LangGraph 0.2 does not store which node a plain edge leads to, so a run that was killed in a node that "
            "it had not run before looks finished."
        )
    return notes


def _lineage(thread: Thread, decisions: list[str]) -> list[str]:
    """Newest first. A later copy holds every one of them, whichever branch or subgraph it went on in."""
    ids = {one for row in thread.checkpoints for one in (row.checkpoint_id, row.parent_checkpoint_id) if one}
    return sorted(ids.union(decisions), reverse=True) or ["none"]


def _rows(thread: Thread) -> int:
    return len(thread.checkpoints) + len(thread.writes)


def _fingerprint(history: History) -> str:
    """Of what identifies each row, since a decision file must get the same from any checkpointer's objects."""
    rows = [[*place] for place in history.steps] + [
        [*place, task_id, channel, _revision(task_id, channel, value)]
        for place in history.steps
        for task_id, (_, writes) in history.writes.get(place, {}).items()
        for channel, value in writes
    ]
    return hashlib.sha256(json.dumps(sorted(rows)).encode()).hexdigest()


def _revision(task_id: str, channel: str, value: Json) -> str:
    """Errors and answers are the only rows that are replaced in place."""
    if channel == RESUME:
        return str(value is not None if task_id == NO_TASK else len(items(value)))
    return value if channel == ERROR and isinstance(value, str) else ""


def _unrecoverable(thread: Thread, error: Unreadable, labels: JsonObject) -> Snapshot:
    ref, *ancestors = _lineage(thread, [])
    return Snapshot(
        framework=NAME,
        ref=ref,
        sha256=digest([ref, _rows(thread)]),
        status="unrecoverable",
        ancestors=ancestors[::-1],
        progress=_rows(thread),
        at=_time_of(ref),
        schema=str(error.version) if isinstance(error, UnknownFormat) else None,
        workflow_version=_label(labels, _VERSION_KEYS),
        owner=_label(labels, _OWNER_KEYS),
        reason=f"The thread cannot be read: {error}.",
        handle={"thread_id": thread.id},
    )


def _time_of(checkpoint_id: str) -> datetime | None:
    """A checkpoint's id is a version 6 UUID, which holds its time even where its content is encrypted."""
    digits = checkpoint_id.replace("-", "")
    if not re.fullmatch(r"[12][0-9a-f]{11}6[0-9a-f]{19}", digits):
        return None
    return datetime(1582, 10, 15, tzinfo=UTC) + timedelta(microseconds=int(digits[:12] + digits[13:16], 16) // 10)


def _readable_labels(thread: Thread) -> JsonObject:
    labels: JsonObject = {}
    for row in thread.checkpoints:
        with suppress(Unreadable):
            labels |= {} if row.checkpoint_ns else as_json(fields(Decoder().decode("json", row.metadata)))
    return labels


def _label(labels: JsonObject, keys: tuple[str, ...]) -> str | None:
    values = (labels.get(key) for key in keys)
    return next((str(value) for value in values if isinstance(value, str | int | float) and value != ""), None)
