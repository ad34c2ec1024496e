"""A thread's calls, each once, with the most that all its branches and subgraphs show about it."""

from collections import Counter
from dataclasses import dataclass, field, replace

from recovery.domain.snapshots import Call, Finding, Shown
from recovery.domain.times import latest
from recovery.domain.values import JsonObject
from recovery.readers.langgraph.attempts import Attempt, plain_step, ran, reviewed
from recovery.readers.langgraph.decoding import text
from recovery.readers.langgraph.history import History, is_review
from recovery.readers.langgraph.messages import ToolCall, answers, calls_in, content_of, messages_in
from recovery.readers.langgraph.steps import START, Step, Task, is_middleware

_MAY_HAVE_ACTED = (Shown.UNKNOWN, Shown.COMPLETED)


@dataclass(eq=False)
class _Action:
    call_id: str
    call: ToolCall  # As last seen.
    plain: bool = False
    edited: bool = False
    attempts: list[Attempt] = field(default_factory=list)
    handle: JsonObject = field(default_factory=dict)

    def add(self, attempt: Attempt) -> None:
        self.attempts.append(attempt)
        self.handle = attempt.handle or self.handle

    @property
    def outcome(self) -> Attempt:
        """The last attempt, but a later wait or refusal does not undo what an abandoned branch did."""
        telling = [one for one in self.attempts if one.shown in _MAY_HAVE_ACTED or one.supplied]
        # With no attempt, the checkpoint that scheduled it was not kept.
        return (telling or self.attempts or [Attempt(self.call, Shown.UNKNOWN)])[-1]


class Calls:
    def __init__(self, history: History) -> None:
        self._actions: dict[str, _Action] = {}
        self._current: dict[str, _Action] = {}  # By the model's id, which some models use again in a later turn.
        self._requests: dict[tuple[str, str], _Action] = {}  # By the model's id, and the message or the request.
        self._uses: Counter[str] = Counter()
        self._seen: set[int] = set()
        self._results: set[tuple[str, str]] = set()  # Those already accounted for, by call id and content.
        self._loose: list[tuple[_Action, JsonObject]] = []
        self._call_ids = {task: call for one in history.decisions for task, call in one.call_ids.items()}
        self._sent = {call_id: one.at for one in history.decisions for call_id in one.sent}
        for step in history.steps.values():
            self._read_step(step)
        self._read_what_is_left(history)
        self._apply_marks(history)

    def listed(self) -> list[Call]:
        return [self._call(action) for action in self._actions.values()]

    def findings(self) -> list[Finding]:
        """A call is listed once, so that it ran twice must be said apart."""
        return [
            Finding("effects", "unknown", f"{one.call.name} {one.call_id} was started again after it had completed")
            for one in self._actions.values()
            if _repeated(one.attempts)
        ]

    def _read_step(self, step: Step) -> None:
        self._see([*step.messages, *step.updates])
        for call_id, edit in step.edits.items():
            if action := self._current.get(call_id):
                action.call, action.edited = action.call.edited(edit), True
        self._note_open(step, step.open_calls)
        for task in step.tasks:
            self._read_task(task)
        if step.next_sources and not step.live:
            return
        after = step.open_after
        self._note_open(step, after)
        if _next_step_was_lost(step) or any(_answered_review(task) for task in step.tasks):
            for call in after.values():
                action = self._action(call)
                if action.outcome.shown is Shown.NOT_STARTED:
                    action.add(Attempt(action.call, Shown.UNKNOWN))

    def _note_open(self, step: Step, calls: dict[str, ToolCall]) -> None:
        for call in calls.values():
            action = self._action(call)
            if not action.attempts or action.attempts[-1].shown is Shown.NOT_STARTED:
                gated = any(one.gated for one in action.attempts)
                action.attempts[-1:] = [Attempt(call, Shown.NOT_STARTED, gated=gated)]
            if step.live and step.tasks and not action.handle:
                action.handle = {"ns": step.ns}

    def _read_task(self, task: Task) -> None:
        reviews = [] if task.inner or task.calls else list(reviewed(task))
        for attempt in (*reviews, *ran(task)):
            action = self._action(attempt.call)
            if attempt.reported and not attempt.handle:
                action.handle = {}
            action.add(attempt)
        if not reviews and not task.calls and self._is_action(task):
            call_id = self._call_ids.get(task.id, task.id)
            attempt = plain_step(task, call_id)
            self._actions.setdefault(call_id, _Action(call_id, attempt.call, plain=True)).add(attempt)
        if not task.inner:  # A subgraph's messages are read in its own steps, which come next.
            self._see(task.messages)
        self._account_for_results(task)

    def _is_action(self, task: Task) -> bool:
        if self._call_ids.get(task.id, task.id) in self._sent:
            return True
        if not task.named:  # Once it has passed, it may as well have been a graph taking its input.
            return not task.finished
        if task.part:  # An unfinished @task is covered by whatever called it, unless that caught its error.
            return task.finished or (bool(task.error) and task.step.passed)
        if task.inner:  # Code after the subgraph is the node's own.
            return not task.finished and not task.unfinished_inner
        return not task.is_plumbing or task.interrupt is not None

    def _account_for_results(self, task: Task) -> None:
        own = {call.id for call in task.calls}
        for message in task.messages:
            action = self._current.get(call_id := answers(message))
            if action is None or (task.inner and call_id not in own):
                continue
            refused = call_id not in own and is_review(task) and call_id in task.step.open_calls
            if refused:
                action.handle = {}
                if not any(last.reported for last in action.attempts[-1:]):
                    action.add(Attempt(action.call, Shown.REJECTED, reported=True))
            # Input and middleware make up messages to close dropped calls, and those say nothing about them.
            made_up = action.attempts and (task.node == START or is_middleware(task.node))
            if call_id in own or refused or made_up:
                self._results.add((call_id, content_of(message)))

    def _see(self, messages: list[JsonObject]) -> None:
        for message in messages:
            if id(message) in self._seen:
                continue
            self._seen.add(id(message))
            if action := self._current.get(answers(message)):
                self._loose.append((action, message))
            for call in calls_in(message):
                self._register(call, text(message.get("id")))

    def _register(self, call: ToolCall, message_id: str) -> _Action:
        keys = [(call.id, key) for key in (message_id, call.request) if key]
        action = next((self._requests[key] for key in keys if key in self._requests), None)
        if action is None:
            self._uses[call.id] += 1
            name = call.id if self._uses[call.id] == 1 else f"{call.id}#{self._uses[call.id]}"
            action = self._actions[name] = _Action(name, call)
        if not all(key in self._requests for key in keys):
            action.call, self._current[call.id] = call, action
        self._requests.update(dict.fromkeys(keys, action))
        return action

    def _action(self, call: ToolCall) -> _Action:
        return self._requests.get((call.id, call.request)) or self._current.get(call.id) or self._register(call, "")

    def _read_what_is_left(self, history: History) -> None:
        """Results that no task of a saved step wrote: from `update_state`, or where only some checkpoints are kept."""
        for step in history.steps.values():
            self._see([message for task in step.tasks if task.inner for message in task.messages])
        for place in history.unsaved:
            for _, writes in history.writes[place].values():
                self._see([message for _, value in writes for message in messages_in(value)])
        for action, message in self._loose:
            last = action.attempts[-1] if action.attempts else Attempt(action.call, Shown.UNKNOWN)
            if not last.reported and (action.call.id, content_of(message)) not in self._results:
                call = last.call if last.edited else action.call
                action.attempts[-1:] = [replace(last, call=call, edited=last.edited or action.edited).ended_by(message)]

    def _apply_marks(self, history: History) -> None:
        for decision in history.decisions:
            for call_id, mark in decision.marks.items():
                action = self._actions.get(call_id)
                if action and mark.replaces in (None, action.outcome.shown):
                    at = action.outcome.at if mark.replaces else decision.at
                    action.attempts.append(replace(action.outcome.marked(mark), at=at))

    def _call(self, action: _Action) -> Call:
        outcome = action.outcome
        sent_again = self._sent.get(action.call_id) if outcome.shown in _MAY_HAVE_ACTED else None
        renamed = {"id": action.call.id} if action.handle and action.call.id != action.call_id else {}
        return Call(
            call_id=action.call_id,
            tool=outcome.call.name,
            shown=outcome.shown,
            arguments=outcome.call.arguments,
            plain_step=action.plain,
            gated=any(one.gated for one in action.attempts),
            result=outcome.result,
            supplied_receipt=outcome.receipt,
            error=outcome.error,
            at=latest(outcome.at, sent_again),
            handle=action.handle | renamed,
        )


def _repeated(attempts: list[Attempt]) -> bool:
    real = [one.shown for one in attempts if one.shown in _MAY_HAVE_ACTED and not one.supplied]
    return Shown.COMPLETED in real[:-1]


def _next_step_was_lost(step: Step) -> bool:
    """Every task ended, yet no checkpoint follows: LangGraph may have gone on while it was being saved."""
    routes = [channel for task in step.tasks for channel, _ in task.output if channel.startswith("branch:")]
    return bool(step.tasks) and all(task.finished for task in step.tasks) and not any(map(is_middleware, routes))


def _answered_review(task: Task) -> bool:
    return "action_requests" in task.question and task.answer is not None and not task.error and not task.inner
