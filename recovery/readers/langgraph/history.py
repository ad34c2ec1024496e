"""From a thread's rows to its steps, across every branch and subgraph."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from uuid import UUID, uuid5

import msgspec

from recovery.domain.errors import BadInput
from recovery.domain.times import parse_time
from recovery.domain.values import Json, JsonObject
from recovery.readers.langgraph.decoding import Decoder, Unreadable, fields, items, text
from recovery.readers.langgraph.marks import MARK, Applied, Reply, applied
from recovery.readers.langgraph.messages import answers, messages_in, still_open
from recovery.readers.langgraph.rows import CheckpointRow, Thread
from recovery.readers.langgraph.scheduling import Checkpoint, Scheduler, Written
from recovery.readers.langgraph.steps import INTERRUPT, NO_TASK, RESUME, SENDS, START, Step, Task

NEWEST_FORMAT = 4
MAX_SUBGRAPH_DEPTH = 64
_RUNS_TOOLS = re.compile(r"tool|^act(ion)?s?$", re.IGNORECASE)
_REVIEWS = re.compile(r"review|approv|human|confirm", re.IGNORECASE)

Place = tuple[str, str]  # A namespace and a checkpoint id.


class UnknownFormat(Unreadable):
    def __init__(self, version: int) -> None:
        super().__init__(f"its checkpoint format is v{version}, and only v1 to v{NEWEST_FORMAT} are known")
        self.version = version


@dataclass
class History:
    steps: dict[Place, Step] = field(default_factory=dict)  # Oldest first.
    heads: dict[str, Step] = field(default_factory=dict)  # By namespace.
    newest: dict[str, Checkpoint] = field(default_factory=dict)  # By namespace.
    writes: dict[Place, Written] = field(default_factory=dict)
    decisions: list[Applied] = field(default_factory=list)
    labels: JsonObject = field(default_factory=dict)  # The top graph's metadata; a later value wins.
    state: list[Json] = field(default_factory=list)  # What else was decoded.

    @property
    def unsaved(self) -> list[Place]:
        """Checkpoints that tasks ran from, but that are not in the files."""
        return [place for place in self.writes if place not in self.steps]


def read_history(thread: Thread, decoder: Decoder) -> History:
    history = History()
    _read_writes(history, thread, decoder)
    blobs = {(row.checkpoint_ns, row.channel, row.version): row for row in thread.blobs if row.type != "empty"}
    decoded: dict[tuple[str, str, str], Json] = {}
    scheduler = Scheduler()
    for row in thread.checkpoints:
        saved = _checkpoint(decoder.decode(row.type, row.checkpoint))
        for channel, version in saved.channel_versions.items():
            if blob := blobs.get(key := (row.checkpoint_ns, channel, str(version))):
                if key not in decoded:
                    decoded[key] = decoder.decode(blob.type, blob.blob)
                saved.channel_values[channel] = decoded[key]
        _add_step(history, row, saved, fields(decoder.decode("json", row.metadata)), scheduler)
    if "" not in history.heads:
        raise Unreadable("it has no checkpoint of its top-level graph")
    _link_subgraphs(history)
    replies = {task: reply for decision in history.decisions for task, reply in decision.replies.items()}
    _mark_live(history.heads[""], None)
    _note_answers(history, replies)
    _assign_calls(history)
    return history


def is_review(task: Task) -> bool:
    return task.node.endswith((".after_model", "post_model_hook")) or bool(_REVIEWS.search(task.node))


def _read_writes(history: History, thread: Thread, decoder: Decoder) -> None:
    for row in thread.writes:
        value = decoder.decode(row.type, row.blob)
        written = history.writes.setdefault((row.checkpoint_ns, row.checkpoint_id), {})
        written.setdefault(row.task_id, (row.task_path or "", []))[1].append((row.channel, value))
        history.state.append({row.channel: value})
        if row.channel == MARK:
            history.decisions.append(applied(value))
    history.decisions.sort(key=lambda decision: decision.id)


def _checkpoint(value: Json) -> Checkpoint:
    if isinstance(version := fields(value).get("v"), int) and not 1 <= version <= NEWEST_FORMAT:
        raise UnknownFormat(version)
    try:
        return msgspec.convert(value, Checkpoint)
    except (msgspec.ValidationError, UnicodeError):
        raise Unreadable("one of its checkpoints is damaged") from None


def _add_step(history: History, row: CheckpointRow, saved: Checkpoint, metadata: JsonObject, by: Scheduler) -> None:
    step = Step(row.checkpoint_ns, row.checkpoint_id, source=text(metadata.get("source")))
    step.parents = fields(metadata.get("parents"))
    with suppress(BadInput):
        step.at = parse_time(saved.ts)
    if parent := history.steps.get((step.ns, row.parent_checkpoint_id or "")):
        parent.next_sources.add(step.source)
    _read_messages(step, saved, parent, fields(metadata.get("counters_since_delta_snapshot")))
    written = _own_writes(step, history.writes.get((step.ns, step.id), {}))
    sends = items(saved.channel_values.get(SENDS)) or saved.pending_sends or []
    if parent and row.type is None and saved.v < NEWEST_FORMAT and not sends:  # PostgreSQL kept these as writes only.
        sends = [value for task in parent.tasks for channel, value in task.output if channel == SENDS]
    number = metadata.get("step")
    step.tasks = by.tasks(step, number if isinstance(number, int) else -1, saved, sends, written)
    history.steps[step.ns, step.id] = history.heads[step.ns] = step
    history.newest[step.ns] = saved
    labels = {key: value for key, value in metadata.items() if key not in ("source", "step", "parents", "writes")}
    if not labels.items() <= history.labels.items():
        history.state.append(labels)
    if not step.ns:
        history.labels.update(labels)


def _read_messages(step: Step, saved: Checkpoint, parent: Step | None, delta_channels: JsonObject) -> None:
    for channel, value in sorted(saved.channel_values.items()):
        if channel not in (SENDS, START) and (messages := messages_in(value)):
            step.messages += messages
            if calls := still_open({}, messages):
                step.open_calls |= calls
                step.channel = channel
    if parent and delta_channels and not step.messages:  # Between snapshots a delta channel is only its writes.
        step.open_calls = parent.open_calls if step.source == "fork" else parent.open_after
        step.channel = parent.channel
    step.edits = fields(saved.channel_values.get("hitl_edited_tool_calls"))


def _own_writes(step: Step, written: Written) -> Written:
    """The writes of the step's tasks. Those made from outside are noted on the step."""
    own = {}
    for task_id, (path, writes) in written.items():
        if task_id == NO_TASK or path.startswith(f"~{INTERRUPT}") or _is_update(step, task_id):
            step.bare_answer = dict(writes).get(RESUME, step.bare_answer)
            step.updates += [message for _, value in writes for message in messages_in(value)]
        elif writes[0][0] != MARK:
            own[task_id] = path, writes
    return own


def _is_update(step: Step, task_id: str) -> bool:
    """Input and `update_state` write under a version 5 UUID made from the checkpoint's id."""
    with suppress(ValueError):
        return task_id[14:15] == "5" and UUID(task_id) in [
            uuid5(UUID(step.id), one) for one in ("__input__", INTERRUPT)
        ]
    return False


def _add_hidden_holders(history: History) -> None:
    """An entrypoint, or the far end of a 0.2 edge, may be named nowhere but in the namespace of its subgraph."""
    known = {task.id for step in history.steps.values() for task in step.tasks}
    for ns, head in history.heads.items():
        for outer_ns, checkpoint_id in head.parents.items():
            step = history.steps.get((outer_ns, text(checkpoint_id)))
            node, _, task_id = ns.removeprefix(outer_ns).lstrip("|").partition("|")[0].partition(":")
            if step and task_id and task_id not in known and ns.startswith(outer_ns):
                known.add(task_id)
                step.tasks = [*(task for task in step.tasks if task.named), Task(task_id, text(node), step)]


def _link_subgraphs(history: History) -> None:
    """A namespace is the path of its task, `node:id|node:id`. One compiled with `checkpointer=True` has no ids."""
    if len(history.heads) == 1:
        return
    _add_hidden_holders(history)
    tasks: dict[str, list[Task]] = defaultdict(list)
    by_id = {}
    for step in history.steps.values():
        names = [part.partition(":")[0] for part in step.ns.split("|") if part and not part.isdigit()]
        for task in step.tasks:
            by_id[task.id] = task
            tasks["|".join([*names, task.node])].append(task)
    for ns, head in history.heads.items():
        if ns.count("|") > MAX_SUBGRAPH_DEPTH:
            raise Unreadable(f"its subgraphs are nested deeper than the limit of {MAX_SUBGRAPH_DEPTH} levels")
        outer = [by_id[task_id] for part in ns.split("|") if (task_id := part.partition(":")[2]) in by_id]
        for holder in tasks.get(ns) or outer[-1:]:
            if len(holder.step.ns) < len(ns):
                holder.inner.append(head)
                head.holder = holder


def _mark_live(head: Step, bare_answer: Json) -> None:
    """A bare answer is stored in the top graph, and goes to whichever task asks first, however deep."""
    if head.live:
        return
    head.live = True
    bare_answer = bare_answer if head.bare_answer is None else head.bare_answer
    for task in head.tasks:
        # The approval middleware does nothing itself, so its own step shows whether an answer reached it.
        if task.at_interrupt and "action_requests" not in task.question:
            task.answer = bare_answer
        for inner in task.unfinished_inner:
            _mark_live(inner, bare_answer)


def _note_answers(history: History, replies: dict[str, Reply]) -> None:
    for step in history.steps.values():
        for task in step.tasks:
            if task.at_interrupt and task.answer is None:
                reply = replies.get(task.id)
                task.answer = reply.value if reply and reply.earlier == len(task.resumes) else step.bare_answer


def _assign_calls(history: History) -> None:
    """Without a Send, nothing says which node runs the open calls. Its writes, its past or its name must tell."""
    runs_tools: dict[tuple[str, str], bool] = {}
    for step in history.steps.values():
        if not step.open_calls or any(task.calls for task in step.tasks):
            continue
        nodes = [task for task in step.tasks if not (task.sent or task.part or task.is_plumbing or is_review(task))]
        for task in nodes:
            if task.output:
                answered = any(answers(message) in step.open_calls for message in task.messages)
                runs_tools[step.ns, task.node] = answered or task.node == "tools"
        likely = [one for one in nodes if runs_tools.get((step.ns, one.node), _RUNS_TOOLS.search(one.node))]
        possible = [one for one in nodes if not (one.interrupt or one.inner or (step.ns, one.node) in runs_tools)]
        for task in (likely or possible)[:1]:
            task.calls = list(step.open_calls.values())
