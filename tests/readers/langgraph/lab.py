"""Real LangGraph runs with a scripted model, real kills, and a ledger that says what really happened."""

import json
import multiprocessing
import os
import signal
import sqlite3
import threading
from contextlib import closing, contextmanager
from typing import Annotated, TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, interrupt
from pydantic import BaseModel

THREAD = "thread-1"
CONFIG = {"configurable": {"thread_id": THREAD}}
ASK = {"messages": [{"role": "user", "content": "Words of the customer."}]}
APPROVE = {"type": "approve"}
PATIENCE_SECONDS = 60


def refund(order, cents=100):
    return {"name": "refund", "id": order, "args": {"order": order, "cents": cents}}


def email(order):
    return {"name": "email", "id": order, "args": {"order": order}}


def edit(order, cents):
    return {"type": "edit", "edited_action": {"name": "refund", "args": {"order": order, "cents": cents}}}


def decide(*decisions):
    return Command(resume={"decisions": list(decisions)})


class Model(BaseChatModel):
    turns: list

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        turn = sum(message.type == "ai" for message in messages)
        calls = self.turns[turn] if turn < len(self.turns) else []
        return ChatResult(generations=[ChatGeneration(message=AIMessage("Words of the model.", tool_calls=calls))])


class Report(TypedDict, total=False):
    steps: Annotated[list, lambda old, new: old + new]
    sent: bool


class DeltaState(TypedDict):
    messages: Annotated[list, DeltaChannel(lambda old, writes: add_messages(old, [m for w in writes for m in w]))]


class ModelState(BaseModel):
    messages: Annotated[list, add_messages]


class Lab:
    def __init__(self, folder, postgres_url=None):
        folder.mkdir(exist_ok=True)
        self.folder, self.postgres_url = folder, postgres_url
        self.database, self.ledger = folder / "checkpoints.sqlite", folder / "ledger.txt"
        self.ledger.touch()
        self.serde = None
        self.timeouts = set()
        self.stalls = set()  # Effects that are never reached in a process that is to be killed.
        self._kill = None
        self._saved, self._saving = set(), threading.Condition()

    def effect(self, name, detail=None):
        self._die_at(name, "before")
        with self.ledger.open("a") as ledger:
            ledger.write(json.dumps([name, detail]) + "\n")
        self._die_at(name, "after")
        if name in self.timeouts:
            raise TimeoutError("no answer")

    @property
    def entries(self):
        return [json.loads(line) for line in self.ledger.read_text().splitlines()]

    @property
    def effects(self):
        return sorted(name for name, _ in self.entries)

    def _die_at(self, name, moment):
        if self._kill and name in self.stalls:
            threading.Event().wait(PATIENCE_SECONDS)
        if self._kill and self._kill[:2] == (name, moment):
            with self._saving:
                assert self._saving.wait_for(lambda: self._kill[2] <= self._saved, PATIENCE_SECONDS)
                os.kill(os.getpid(), signal.SIGKILL)

    @contextmanager
    def saver(self):
        if self.postgres_url:
            with PostgresSaver.from_conn_string(self.postgres_url) as saver:
                saver.setup()
                yield self._watched(saver)
        else:
            with closing(sqlite3.connect(self.database, check_same_thread=False)) as connection:
                connection.execute("PRAGMA synchronous = OFF")
                yield self._watched(SqliteSaver(connection, serde=self.serde))

    def _watched(self, saver):
        put_writes = saver.put_writes

        def noting(config, writes, task_id, task_path=""):
            put_writes(config, writes, task_id, task_path)
            with self._saving:
                for channel, value in writes:
                    values = value if isinstance(value, list) else [value]
                    self._saved |= {channel, *(getattr(one, "tool_call_id", None) for one in values)}
                self._saving.notify_all()

        saver.put_writes = noting
        return saver

    def using(self, build, act):
        with self.saver() as saver:
            return act(build(saver))

    def run(self, build, value=ASK, config=CONFIG, durability="sync"):
        return self.using(build, lambda graph: graph.invoke(value, config, durability=durability))

    def kill(self, name, moment, act, once_saved=()):
        """Run `act` in a process that is killed before or after an effect, once these channels or results are saved."""

        def child():
            self._kill, self._saved = (name, moment, set(once_saved)), set()
            act()

        process = multiprocessing.get_context("fork").Process(target=child)
        process.start()
        process.join(PATIENCE_SECONDS)
        ended = process.exitcode
        process.kill()
        assert ended == -signal.SIGKILL

    def run_killed(self, build, name, moment="after", value=ASK, once_saved=()):
        answered = ["__resume__"] if isinstance(value, Command) else []
        self.kill(name, moment, lambda: self.run(build, value), [*once_saved, *answered])

    def tools(self, asks=False):
        @tool
        def refund(order: str, cents: int) -> dict:
            """Pay money back."""
            if asks and interrupt({"pay": order}) != "yes":
                return {"declined": order}
            self.effect(order, cents)
            return {"refund_id": f"re_{order}"}

        @tool
        def email(order: str) -> str:
            """Write to the customer."""
            self.effect(order)
            return "accepted"

        return [refund, email]

    def agent(self, *turns, gate=None, asks=False, tools=(), middleware=(), **options):
        """`gate` is the approval middleware's mode, for refunds."""
        if gate:
            mode = {} if gate == "batched" else {"interrupt_mode": gate}
            middleware = [HumanInTheLoopMiddleware({"refund": True}, **mode), *middleware]
        model, tools = Model(turns=list(turns)), [*self.tools(asks), *tools]
        return lambda saver: create_agent(model, tools, middleware=middleware, checkpointer=saver, **options)

    def tool_loop(self, *turns, state=MessagesState, node="tools", **options):
        """A graph built by hand, in which one task runs all the calls of a turn."""
        model, graph = Model(turns=list(turns)), StateGraph(state)
        graph.add_node("agent", lambda state: {"messages": [model.invoke(dict(state)["messages"])]})
        graph.add_node(node, ToolNode(self.tools(), **options))
        graph.add_conditional_edges("agent", tools_condition, {"tools": node, "__end__": "__end__"})
        graph.add_edge(START, "agent").add_edge(node, "agent")
        return lambda saver: graph.compile(checkpointer=saver)

    def node(self, name, asks=False):
        def run(state):
            if asks:
                interrupt("Go on?")
            self.effect(name)
            return {"steps": [f"state of {name}"]}

        return run

    def chain(self, *names, asks=()):
        graph = StateGraph(Report)
        for before, name in zip((START, *names), names, strict=False):
            graph.add_node(name, self.node(name, name in asks)).add_edge(before, name)
        return lambda saver: graph.compile(checkpointer=saver)

    def entrypoint(self, *names):
        def monthly(_):
            return [task(self.node(name))({}).result() for name in names]

        return lambda saver: entrypoint(checkpointer=saver)(monthly)


def nested(build, state=MessagesState, own_memory=None):
    graph = StateGraph(state).add_node("billing", build(own_memory)).add_edge(START, "billing")
    return lambda saver: graph.compile(checkpointer=saver)
