"""What one task shows about the calls that it reviewed or ran."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime

from recovery.domain.snapshots import Shown
from recovery.domain.values import Json, JsonObject, digest
from recovery.readers.langgraph.decoding import as_json, fields, items, text
from recovery.readers.langgraph.marks import Mark, mark_in
from recovery.readers.langgraph.messages import ToolCall, answers, content_of, result_of, shown_by
from recovery.readers.langgraph.steps import Task


@dataclass(frozen=True)
class Attempt:
    call: ToolCall  # As it stood then, after any edit.
    shown: Shown
    at: datetime | None = None
    gated: bool = False
    edited: bool = False
    result: Json = None
    receipt: Json = None  # Supplied by a decision file.
    error: str = ""
    reported: bool = False  # A message or a mark tells how it ended.
    supplied: bool = False
    handle: JsonObject = field(default_factory=dict)  # Set while a resume could still run the call.

    def marked(self, mark: Mark) -> "Attempt":
        told = replace(self, result=mark.result, receipt=mark.receipt, error="", reported=True, supplied=True)
        return replace(told, shown=mark.shown)

    def ended_by(self, message: JsonObject) -> "Attempt":
        if mark := mark_in(message.get("additional_kwargs")):
            return self.marked(mark)
        shown = shown_by(message)
        result = result_of(message, edited=self.edited) if shown is Shown.COMPLETED else None
        error = content_of(message) if shown in (Shown.UNKNOWN, Shown.FAILED) else ""
        return replace(self, shown=shown, result=result, error=error, reported=True)


def reviewed(task: Task) -> Iterator[Attempt]:
    """The calls that the approval middleware held in one interrupt, before any call of that turn ran."""
    requests = items(task.question.get("action_requests"))
    allowed = [fields(one).get("allowed_decisions") for one in items(task.question.get("review_configs"))]
    decisions = items(fields(task.resumes[-1] if task.resumes else task.answer).get("decisions"))
    decided = len(decisions) == len(requests) and (task.finished or not task.error)
    for position, call in enumerate(_requested(requests, task)):
        if call is None:
            continue
        attempt = Attempt(call, _held(task), task.step.at, gated=True)
        if decided:
            attempt = _decided(attempt, fields(decisions[position]), task)
        if task.step.live and not task.finished:
            choices = [text(one) for one in items(allowed[position] if position < len(allowed) else None)]
            review = {"position": position, "of": len(requests), "allowed": choices, "edited": attempt.edited}
            attempt = replace(attempt, handle=_handle(task) | {"asks": "batch"} | review)
        yield attempt


def ran(task: Task) -> Iterator[Attempt]:
    """The tool calls that a task was given."""
    results = {answers(message): message for message in task.messages}
    asked = text(task.question.get("tool_call_id"))
    for sent in task.calls:
        call = task.step.open_calls.get(sent.id, sent)
        edit = task.step.edits.get(call.id) or _own_edit(task)
        # With several calls in one task, the others ran beside the one that asked.
        asker = len(task.calls) == 1 or asked == call.id
        attempt = replace(_attempt(task, call.edited(edit), asker), edited=bool(edit))
        if call.id in results:
            attempt = attempt.ended_by(results[call.id])
        elif task.finished and (len(task.calls) > 1 or not task.output):
            attempt = replace(attempt, shown=Shown.UNKNOWN, result=None)
        if attempt.handle and _own_edit(task):
            attempt.handle["edited"] = True
        yield attempt


def plain_step(task: Task, call_id: str) -> Attempt:
    attempt = _attempt(task, ToolCall(call_id, task.node, {}), asker=True)
    marks = [mark for channel, value in task.output if channel == "__no_writes__" and (mark := mark_in(value))]
    if marks:
        return attempt.marked(marks[-1])
    if not task.finished and _left_for_parent(task):
        return replace(attempt, shown=Shown.COMPLETED, result=_writes_digest(task), error="")
    return attempt


def _attempt(task: Task, call: ToolCall, asker: bool) -> Attempt:
    gated = asker and task.interrupt is not None and not task.inner
    # No write has a time, so a task that went on after an answer did so at an unknown moment.
    at = task.step.at if task.waiting or task.interrupt is None else None
    if task.finished:
        return Attempt(call, Shown.COMPLETED, at, gated, result=_writes_digest(task))
    shown = _held(task) if task.waiting and asker else Shown.UNKNOWN
    return Attempt(call, shown, at, gated, error=task.error, handle=_handle(task) if task.step.live else {})


def _held(task: Task) -> Shown:
    """A question can no longer be answered once new input or a fork has left it behind."""
    return Shown.AWAITING_APPROVAL if task.step.live else Shown.NOT_STARTED


def _decided(attempt: Attempt, decision: JsonObject, task: Task) -> Attempt:
    if decision.get("type") in ("reject", "respond"):
        return replace(attempt, shown=Shown.REJECTED, reported=True)
    if decision.get("type") == "edit":
        attempt = replace(attempt, call=attempt.call.edited(decision.get("edited_action")), edited=True)
    # By default LangGraph saves in the background, so the tools may have started before anything more was stored.
    return replace(attempt, shown=Shown.APPROVED if task.step.passed else Shown.UNKNOWN, at=None)


def _requested(requests: list[Json], task: Task) -> Iterator[ToolCall | None]:
    """The requests carry no call ids. They are the turn's gated calls, in order."""
    queues: dict[str, deque[ToolCall]] = defaultdict(deque)
    for call in task.step.open_calls.values():
        queues[call.request].append(call)
        queues[call.name].append(call)
    taken: set[str] = set()
    for request in map(fields, requests):
        name = text(request.get("name"))
        queue = queues[ToolCall("", name, as_json(request.get("args"))).request] or queues[name]
        while queue and queue[0].id in taken:
            queue.popleft()
        if queue:
            taken.add(queue[0].id)
        yield queue.popleft() if queue else None


def _own_edit(task: Task) -> Json:
    """A reviewer's edit in `per_call` mode, where the interrupt is inside the call's own task."""
    decision = fields(task.resumes[0] if task.resumes else task.answer)
    return decision.get("edited_action") if len(task.calls) == 1 and decision.get("type") == "edit" else None


def _left_for_parent(task: Task) -> bool:
    """A node that returns `Command(graph=Command.PARENT)` ends its subgraph without a write of its own."""
    holder = task.step.holder
    alone = len(task.step.tasks) == 1
    went_on = holder is not None and holder.finished and "update" not in holder.step.next_sources
    supplied = holder is not None and any(mark_in(value) for _, value in holder.output)
    return went_on and not supplied and (task.error.startswith("ParentCommand") or (alone and not task.error))


def _writes_digest(task: Task) -> str:
    """Stands as a receipt. The writes themselves are the application's state, which is not stored."""
    return "sha256:" + digest([task.id, *([channel, as_json(value)] for channel, value in task.output)])


def _handle(task: Task) -> JsonObject:
    handle: JsonObject = {"ns": task.step.ns, "task": task.id if task.named else "", "node": task.node}
    if task.calls:
        handle["channel"] = task.step.channel
    if task.unfinished_inner:
        handle["holds"] = True
    elif task.at_interrupt:
        handle["interrupt"] = text(fields(task.interrupt).get("id"))
        handle["asks"] = "call" if task.question.get("type") == "tool_approval" else "own"
    return handle
