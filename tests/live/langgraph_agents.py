"""The graphs of the LangGraph tests. Run as a program, it forks one process for each order on its standard input."""

import asyncio
import itertools
import json
import logging
import os
import signal
import sqlite3
import sys
import traceback
from pathlib import Path
from typing import TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_tool_call
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph

import recovery_client
from examples import langgraph_agent, payments
from examples.live_agent import PERMISSIONS, Trap, issue_credentials
from recovery_client import shutdown
from recovery_client.langgraph import Recovery, protected_node, protected_task

KEY = "refund:{order_id}"
WORKER = {"credentials": issue_credentials, "poll_every": 0.1}


class Model(langgraph_agent.ScriptedModel):
    """Makes each turn's calls under new ids, then repeats every answer that it was given."""

    turns: list

    def _generate(self, messages, *args, **kwargs):
        turn = sum(message.type == "ai" for message in messages)
        calls = self.turns[turn] if turn < len(self.turns) else []
        reply = AIMessage(
            "" if calls else "\n".join(message.text for message in messages if message.type == "tool"),
            tool_calls=[{"name": name, "args": args, "id": os.urandom(6).hex()} for name, args in calls],
            usage_metadata={"input_tokens": 7, "output_tokens": 3, "total_tokens": 10},
        )
        return ChatResult(generations=[ChatGeneration(message=reply)])


def refund_call(order_id, amount_cents=4900):
    return "issue_refund", {"order_id": order_id, "amount_cents": amount_cents}


def ask(text="Please refund my teapot"):
    return {"messages": [{"role": "user", "content": text}]}


def thread(name):
    return {"configurable": {"thread_id": name}}


class Order(TypedDict, total=False):
    order_id: str
    amount_cents: int
    refund_id: str


class Shop:
    """The same refund in each shape of graph. With no `recovery`, it is unprotected."""

    def __init__(self, recovery, url, order, reach=lambda point: None, *, asynchronous=False, gate=None):
        self.recovery, self.url, self.order, self.reach = recovery, url, order, reach
        self.asynchronous, self.gate = asynchronous, gate

    def pay(self, order_id, amount_cents):
        self.reach("after-permit")
        refund = payments.refund(self.url, order_id, amount_cents, self.recovery and recovery_client.stamp())
        self.reach("after-effect")
        return refund

    def agent(self, saver, turns=None):
        def issue_refund(order_id: str, amount_cents: int):
            """Pay the customer back."""
            return self.pay(order_id, amount_cents)

        gates = [HumanInTheLoopMiddleware({"issue_refund": True}, interrupt_mode=self.gate)] if self.gate else []
        middleware = [*gates, self._trap(), *([self.recovery.middleware] if self.recovery else [])]
        model = Model(turns=turns or [[refund_call(self.order)]])
        return create_agent(model, [issue_refund], middleware=middleware, checkpointer=saver), ask()

    def _trap(self):
        def trap(request, handler):
            self.reach("before-permit")
            return self._received(handler(request))

        async def atrap(request, handler):
            self.reach("before-permit")
            return self._received(await handler(request))

        return wrap_tool_call(atrap if self.asynchronous else trap)

    def _received(self, result):
        self.reach("after-receipt")
        return result

    def nested(self, saver):
        inner, request = self.agent(None)

        def ask_billing():
            """Hand over to the billing agent."""
            return inner.invoke(request)["messages"][-1].text

        model = Model(turns=[[("ask_billing", {})]])
        return create_agent(model, [ask_billing], middleware=[self.recovery.middleware], checkpointer=saver), request

    def node(self, saver):
        """In a subgraph."""

        def refund(state):
            return {"refund_id": self.pay(state["order_id"], state["amount_cents"])["id"]}

        async def arefund(state):
            return refund(state)

        protected = protected_node(
            name="issue_refund",
            key=KEY,
            arguments=["order_id", "amount_cents"],
            from_receipt=lambda found: {"refund_id": found["id"]},
        )(arefund if self.asynchronous else refund)

        def trap(state):
            self.reach("before-permit")
            return self._received(protected(state))

        async def atrap(state):
            self.reach("before-permit")
            return self._received(await protected(state))

        inner = one_node(atrap if self.asynchronous else trap)
        return one_node(inner, saver), {"order_id": self.order, "amount_cents": 4900}

    def task(self, saver):
        def refund(order_id, amount_cents):
            return self.pay(order_id, amount_cents)

        async def arefund(order_id, amount_cents):
            return refund(order_id, amount_cents)

        protected = protected_task(name="issue_refund", key=KEY)(arefund if self.asynchronous else refund)
        amount = task(lambda: 4900, name="amount")

        def handle(order):
            self.reach("before-permit")
            return self._received(protected(order, amount().result()).result())

        async def ahandle(order):
            self.reach("before-permit")
            return self._received(await protected(order, 4900))

        return entrypoint(saver)(ahandle if self.asynchronous else handle), self.order


def one_node(node, saver=None):
    return StateGraph(Order).add_node("refund", node).add_edge(START, "refund").compile(saver)


def recovery_for(console, workflow, **options):
    usual = {"keys": {"issue_refund": KEY}, "permissions": PERMISSIONS, "pass_through": ["ask_billing"]}
    return Recovery(console, workflow, version="3", **usual | options)


class DyingSaver(SqliteSaver):
    """Is killed at its nth moment. Each save has two: just before it, and just after."""

    def __init__(self, path, moment):
        super().__init__(sqlite3.connect(path, check_same_thread=False))
        self._moments, self._moment = itertools.count(1), moment

    def put(self, *args):
        return self._save(super().put, *args)

    def put_writes(self, *args):
        return self._save(super().put_writes, *args)

    def _save(self, save, *args):
        self._pass()
        saved = save(*args)
        self._pass()
        return saved

    def _pass(self):
        if next(self._moments) == self._moment:
            # A save can overlap a call, and a kill inside the call is the subject of other tests.
            (lifetime,) = shutdown.open_runs
            lifetime.interrupt()
            lifetime.gate.wait_until_idle(None)
            os.kill(os.getpid(), signal.SIGKILL)


def act(verb, order, folder, shape="agent", kill_at=None, moment=None, decision=None, **options):
    """`verb` is start, work, apply or unprotected."""
    path, console = f"{folder}/{order}.sqlite", recovery_client.Console()
    recovery = None if verb == "unprotected" else recovery_for(console, os.environ["WORKFLOW"])
    build = getattr(Shop(recovery, os.environ["PAYMENTS_URL"], order, Trap(kill_at).reach, **options), shape)
    config = thread(f"order-{order}")
    if options.get("asynchronous"):
        asyncio.run(_act_async(verb, config, path, recovery, build))
        return
    graph, request = build(DyingSaver(path, moment))
    if verb == "unprotected":
        print(graph.invoke(None if graph.get_state(config).next else request, config, durability="sync"))
    elif verb == "apply":
        with console.apply_decision(decision, version="3") as grant:
            print(recovery.resume(graph, grant))
    elif verb == "work":
        worker = recovery.worker(graph, resume=lambda grant: print(recovery.resume(graph, grant, request)), **WORKER)
        worker.serve(grants=1)
    else:
        print(recovery.invoke(graph, request, config))


async def _act_async(verb, config, path, recovery, build):
    async with AsyncSqliteSaver.from_conn_string(path) as saver:
        graph, request = build(saver)

        async def resume(grant):
            print(await recovery.aresume(graph, grant, request))

        if verb == "work":
            await recovery.aworker(graph, resume=resume, **WORKER).aserve(grants=1)
        else:
            print(await recovery.ainvoke(graph, request, config))


def example(words):
    langgraph_agent.main(words)


def _child(order):
    with Path(order["log"]).open("ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    os.environ.clear()
    os.environ.update(order["env"])
    logging.basicConfig()
    try:
        globals()[order["function"]](**order["options"])
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


def _fork_for(order):
    """A go-between waits for the agent and notes how it ended."""
    if os.fork():
        return
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if not (agent := os.fork()):
        os._exit(_child(order))
    Path(order["status"]).write_text(str(os.waitstatus_to_exitcode(os.waitpid(agent, 0)[1])))
    os._exit(0)


if __name__ == "__main__":
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for line in sys.stdin:
        _fork_for(json.loads(line))
