"""The decision file for a thread: a plan worked out here, and a fixed program that carries it out."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from importlib.resources import files
from pprint import pformat

import msgspec

from recovery.domain.answers import Answer, Instruction
from recovery.domain.snapshots import Call, Shown, Snapshot
from recovery.domain.values import MASK, Json, JsonObject, as_text, same
from recovery.readers.langgraph.marks import Mark

_SUPPLIED = (Instruction.USE_RESULT, Instruction.SKIPPED, Instruction.REJECTED)


@dataclass
class _Plan:
    thread_id: str
    ref: str
    sha256: str
    namespaces: list[str]
    refusals: list[str] = field(default_factory=list)
    finish: list[JsonObject] = field(default_factory=list)  # Tasks to store as finished, without running them.
    intercept: list[JsonObject] = field(default_factory=list)  # Calls to answer when their tool node reaches them.
    reply: list[JsonObject] = field(default_factory=list)  # Interrupts to answer.
    correct: list[JsonObject] = field(default_factory=list)  # Error messages to replace with what really happened.
    redo: list[JsonObject] = field(default_factory=list)  # Calls to make again that the thread has gone past.
    send: list[JsonObject] = field(default_factory=list)  # Calls that the graph may run.
    marks: JsonObject = field(default_factory=dict)


@dataclass(frozen=True)
class _Item:
    call: Call
    answer: Answer

    def __str__(self) -> str:
        return f"{self.call.tool} {self.call.call_id}"

    @property
    def supplied(self) -> bool:
        return self.answer.instruction in _SUPPLIED

    @property
    def goes(self) -> bool:
        """At an interrupt that nobody has answered, `do` is not enough without an approval."""
        unanswered = "interrupt" in self.call.handle and self.call.shown is not Shown.UNKNOWN
        return self.answer.instruction is Instruction.DO and (self.answer.approved or not unanswered)

    @property
    def waits(self) -> bool:
        return not self.supplied and not self.goes

    @property
    def names(self) -> JsonObject:
        call = self.call
        return {"call_id": call.call_id, "id": call.call_id, "tool": call.tool, **call.handle}

    def mark(self, replaces: Shown | None = None) -> JsonObject:
        answer = self.answer
        result = answer.receipt if answer.result is None else answer.result
        mark = Mark(answer.instruction, replaces=replaces)
        if answer.instruction is Instruction.USE_RESULT:
            mark = Mark(answer.instruction, result, answer.receipt, replaces=replaces)
        return dict(msgspec.json.decode(msgspec.json.encode(mark)))

    @property
    def content(self) -> str:
        """What the model is told in place of the tool's own result."""
        answer = self.answer
        if answer.instruction is not Instruction.USE_RESULT:
            return f"A person {answer.instruction} this call. Do not make it again. {answer.reason}".strip()
        handed = answer.receipt if answer.result is None else answer.result
        if answer.result_whole and handed is not None:
            return as_text(handed)
        receipt = "" if handed is None else f" Receipt: {as_text(handed)}"
        return f"This call already took effect, so do not make it again. Its full result was not kept.{receipt}"

    @property
    def given(self) -> JsonObject:
        return self.names | {"content": self.content, "mark": self.mark()}


def decision_script(snapshot: Snapshot, answers: Sequence[Answer]) -> str:
    program = files(__package__).joinpath("decision_file.py.txt").read_text(encoding="utf-8")
    plan = pformat(asdict(_plan(snapshot, answers)), width=120, sort_dicts=False)
    return program.replace("PLAN = {}", f"PLAN = {plan}", 1)


def _plan(snapshot: Snapshot, answers: Sequence[Answer]) -> _Plan:
    handle = snapshot.handle
    plan = _Plan(handle.get("thread_id", ""), snapshot.ref, snapshot.sha256, handle.get("namespaces", []))
    if obstacle := snapshot.reason if snapshot.status == "unrecoverable" else handle.get("obstacle"):
        plan.refusals.append(obstacle)
    by_id = {answer.call_id or answer.action: answer for answer in answers}
    items = [
        _Item(call, by_id.pop(call.call_id, Answer(call.call_id, call.tool, call.call_id, Instruction.WAIT)))
        for call in snapshot.calls
    ]
    plan.redo += [
        _to_redo(one, one.action) for one in by_id.values() if one.first and one.instruction is Instruction.DO
    ]
    for item in items:
        if not item.call.handle:
            _plan_past(plan, item)
    _plan_open(plan, [item for item in items if item.call.handle])
    return plan


def _to_redo(answer: Answer, call_id: str) -> JsonObject:
    return {"call_id": answer.call_id or call_id, "tool": answer.tool, "arguments": answer.arguments}


def _plan_past(plan: _Plan, item: _Item) -> None:
    """A call that no resume would run."""
    call, answer = item.call, item.answer
    if answer.instruction is Instruction.DO and (answer.first or call.shown is Shown.UNKNOWN):
        plan.redo.append(_to_redo(answer, call.call_id))
    elif item.supplied and call.shown is Shown.UNKNOWN:
        plan.marks[call.call_id] = item.mark(replaces=Shown.UNKNOWN)
    else:
        return
    if call.error and not call.plain_step:
        plan.correct.append(item.given if item.supplied else item.names)


def _plan_open(plan: _Plan, items: list[_Item]) -> None:
    tasks: dict[tuple[str, str], list[_Item]] = defaultdict(list)
    for item in items:
        if "task" in item.call.handle:
            tasks[item.call.handle["ns"], item.call.handle["task"]].append(item)
        if item.goes and _other_arguments(item):
            plan.refusals.append(f"{item} was decided with other arguments than the thread would send")
    held = {ns for (ns, _), group in tasks.items() if not _plan_task(plan, group, items)}
    for item in items:
        if "task" not in item.call.handle and item.call.handle["ns"] not in held:
            _plan_call(plan, item)
    if held and not (plan.finish or plan.reply or plan.send or plan.redo or plan.correct):
        plan.refusals.append("every open call still waits for an approval, so there is nothing to apply")


def _plan_task(plan: _Plan, group: list[_Item], everything: list[_Item]) -> bool:
    """Whether the task will end, so that its graph goes on."""
    first, handle = group[0], group[0].call.handle
    if handle.get("asks") == "batch":
        return _plan_review(plan, group)
    if handle.get("holds"):
        inside = [one for one in everything if f":{handle['task']}" in one.call.handle["ns"]]
        if any(one.supplied for one in group) and any(one.goes for one in inside):
            plan.refusals.append(f"{first} is not to run, but a call inside it is")
        if first.waits and first.call.shown is Shown.AWAITING_APPROVAL:
            return True  # Its subgraph holds the interrupt.
    if all(item.supplied for item in group):
        plan.finish.append(handle | {"plain": first.call.plain_step, "calls": [item.given for item in group]})
        return True
    if "interrupt" in handle:
        if len(group) == 1 and first.waits:
            return False
        if not all(item.goes for item in group):
            plan.refusals.append(
                f"{', '.join(map(str, group))} share one task and its interrupt, so all must run or none"
            )
        plan.reply.append(first.names)
    for item in group:
        _plan_call(plan, item)
    return True


def _plan_review(plan: _Plan, group: list[_Item]) -> bool:
    if all(item.waits for item in group):
        return False
    if waiting := [str(item) for item in group if item.waits]:
        plan.refusals.append(f"one interrupt takes all its decisions at once, and {', '.join(waiting)} must wait")
    elif len(group) != group[0].call.handle["of"]:
        plan.refusals.append("the pending interrupt asks about a call that is not in the thread")
    else:
        group = sorted(group, key=lambda item: int(item.call.handle["position"]))
        plan.reply.append(group[0].names | {"decisions": [_decision(plan, item) for item in group]})
    return True


def _decision(plan: _Plan, item: _Item) -> Json:
    """The middleware's decision for one call. None stands for the edit that the thread already holds."""
    allowed = item.call.handle["allowed"] or ["approve", "reject"]
    kind = "respond" if item.answer.instruction is Instruction.USE_RESULT else "reject"
    if item.supplied and kind in allowed:
        plan.marks[item.call.call_id] = item.mark(replaces=Shown.REJECTED)
        return {"type": kind, "message": item.content}
    _plan_call(plan, item)
    if item.call.handle["edited"]:
        return None
    if "approve" not in allowed:
        plan.refusals.append(f"the approval middleware allows only {', '.join(allowed)} for {item}")
    return {"type": "approve"}


def _plan_call(plan: _Plan, item: _Item) -> None:
    """A call that a resume reaches with nothing in its way."""
    if item.supplied:
        plan.intercept.append(item.given)
    elif item.goes:
        plan.send.append(item.names)
    else:
        plan.refusals.append(f"{item} must wait, but nothing in the thread holds it: any resume would run it")


def _other_arguments(item: _Item) -> bool:
    decided, stored = item.answer.arguments, item.call.arguments
    comparable = decided is not None and not item.call.plain_step and MASK not in as_text([decided, stored])
    return comparable and not same(decided, stored)
