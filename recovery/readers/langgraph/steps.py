"""A thread as steps: each is one checkpoint, with the tasks that started from it."""

import re
from dataclasses import dataclass, field
from datetime import datetime

from recovery.domain.values import Json, JsonObject
from recovery.readers.langgraph.decoding import fields, items, text
from recovery.readers.langgraph.messages import ToolCall, messages_in, still_open

START = "__start__"
SENDS = "__pregel_tasks"
ERROR, INTERRUPT, RESUME = "__error__", "__interrupt__", "__resume__"
NO_TASK = "00000000-0000-0000-0000-000000000000"

_MODEL_NODES = (START, "model", "agent", "generate_structured_response")
_MIDDLEWARE = re.compile(r"\.(before|after)_(model|agent)$|^(pre|post)_model_hook$")


def is_middleware(node: str) -> bool:
    return bool(_MIDDLEWARE.search(node))


@dataclass(eq=False)
class Task:
    id: str
    node: str
    step: "Step" = field(repr=False)
    calls: list[ToolCall] = field(default_factory=list)  # The tool calls that it runs.
    sent: bool = False  # Started by a Send, so it does not read the thread's messages.
    part: bool = False  # A @task inside an entrypoint or a node.
    named: bool = True  # False where the files hold neither its name nor, therefore, its real id.
    output: list[tuple[str, Json]] = field(default_factory=list)
    error: str = ""
    interrupt: JsonObject | None = None
    resumes: list[Json] = field(default_factory=list)
    answer: Json = None  # An answer that reached its interrupt, although the task never stored it.
    inner: list["Step"] = field(default_factory=list, repr=False)  # The heads of the subgraphs that it ran.

    def record(self, channel: str, value: Json) -> None:
        if channel == ERROR:
            self.error = text(value) or "an error"
        elif channel == INTERRUPT:
            self.interrupt = fields((items(value) or [value])[-1]) or None
        elif channel == RESUME:
            self.resumes = value if isinstance(value, list) else [value]
        elif channel not in ("__error_source_node__", "__scheduled__"):
            self.output.append((channel, value))

    @property
    def finished(self) -> bool:
        # Control rows stay after a task succeeds, and a step can pass without its writes being kept.
        if self.error:
            return bool(self.output)
        return bool(self.output) or (self.step.passed and not self.part)

    @property
    def at_interrupt(self) -> bool:
        """A rerun would stop at its interrupt. One that failed after an answer reuses that answer."""
        return self.interrupt is not None and not self.finished and not (self.error and self.resumes)

    @property
    def waiting(self) -> bool:
        """Nothing shows that it went past its interrupt. Only the deepest copy of an interrupt is kept up to date."""
        if self.unfinished_inner:
            return all(task.waiting for head in self.unfinished_inner for task in head.tasks if not task.finished)
        copied = any(task.interrupt is not None for head in self.inner for task in head.tasks)
        return self.at_interrupt and self.answer is None and not self.error and not copied

    @property
    def unfinished_inner(self) -> list["Step"]:
        return [] if self.finished else [head for head in self.inner if head.tasks]

    @property
    def question(self) -> JsonObject:
        return fields(fields(self.interrupt).get("value"))

    @property
    def is_plumbing(self) -> bool:
        return self.node in _MODEL_NODES or is_middleware(self.node)

    @property
    def messages(self) -> list[JsonObject]:
        return [message for channel, value in self.output if channel != SENDS for message in messages_in(value)]


@dataclass(eq=False)
class Step:
    ns: str
    id: str
    at: datetime | None = None
    source: str = ""
    parents: JsonObject = field(default_factory=dict)  # By namespace, the checkpoint of each graph around it.
    messages: list[JsonObject] = field(default_factory=list)
    channel: str = "messages"  # Where its messages are kept.
    open_calls: dict[str, ToolCall] = field(default_factory=dict)
    edits: JsonObject = field(default_factory=dict)
    tasks: list[Task] = field(default_factory=list)
    updates: list[JsonObject] = field(default_factory=list)  # Messages written from outside any node.
    bare_answer: Json = None  # From `Command(resume=...)` with no interrupt id.
    next_sources: set[str] = field(default_factory=set)  # How each checkpoint that follows it came about.
    holder: Task | None = field(default=None, repr=False)  # For a subgraph's head, the task that ran the subgraph.
    live: bool = False  # A resume would carry on from it.

    @property
    def passed(self) -> bool:
        return "loop" in self.next_sources

    @property
    def open_after(self) -> dict[str, ToolCall]:
        """The open calls once its writes are applied."""
        return still_open(self.open_calls, [*self.updates, *(one for task in self.tasks for one in task.messages)])
