"""A LangGraph agent that reads an order and refunds it through the example payment service.

It knows nothing of the console. Its model is scripted, so it needs no key and nothing leaves the machine.

    python -m examples.refund_graph run 1042 --kill after --checkpoints FILE --payments URL
    python -m examples.refund_graph apply decision_order_1042.py --checkpoints FILE --payments URL
"""

import argparse
import json
import os
import runpy
import signal
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.error import URLError

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, tool
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.pregel import Pregel
from langgraph.types import Command
from langsmith import tracing_context

from examples import payments

# The console reads these from each checkpoint's metadata.
LABELS = {"workflow": "refund-agent", "workflow_version": "7", "owner": "customer-support"}
ORDERS = {
    "1042": {"item": "Stoneware teapot", "amount_cents": 4900},
    "1043": {"item": "Linen tablecloth", "amount_cents": 6250},
    "1044": {"item": "Cast-iron pan", "amount_cents": 8400},
}

State = dict[str, Any]


class CannotRun(Exception):
    """Something that the person at the terminal can put right."""


class ScriptedModel(BaseChatModel):
    """Reads the order that it is told of, refunds what was paid, and repeats the answer."""

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, *args: Any, **kwargs: Any) -> Self:
        return self

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=_reply(messages))])


def _reply(messages: list[BaseMessage]) -> AIMessage:
    order_id, last = messages[0].text.split()[-1], messages[-1]
    if last.type == "human":
        return _calling("read_order", order_id=order_id)
    if last.name == "read_order":
        return _calling("issue_refund", order_id=order_id, amount_cents=json.loads(last.text)["amount_cents"])
    return AIMessage(f"The refund of order {order_id} came back as: {last.text}")


def _calling(name: str, **arguments: Any) -> AIMessage:
    return AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": f"call_{os.urandom(4).hex()}"}])


@dataclass(frozen=True)
class RefundAgent:
    checkpoints: Path
    payments_url: str
    gate: bool = False  # Pause for a reviewer before the refund.
    kill: str | None = None  # SIGKILL this process "before" or "after" the refund is paid.

    def run(self, order_id: str, *, approve: bool = False) -> State:
        """Start the order's thread. With `approve`, answer the gate as the application's own reviewer would."""
        config: RunnableConfig = {"configurable": {"thread_id": f"order-{order_id}"}, "metadata": LABELS}
        request = {"messages": [{"role": "user", "content": f"It arrived broken. Please refund order {order_id}"}]}
        with self._graph() as graph:
            if graph.get_state(config).values:
                raise CannotRun(f"{self.checkpoints} already has order {order_id}; a second run could pay it twice")
            state: State = graph.invoke(request, config, durability="sync")
            if approve and "__interrupt__" in state:
                state = graph.invoke(Command(resume={"decisions": [{"type": "approve"}]}), config, durability="sync")
            return state

    def apply(self, decision_file: Path) -> State:
        """Resume the thread as the console decided. The file is a script, and is run."""
        for path in (decision_file, self.checkpoints):
            if not path.is_file():
                raise CannotRun(f"{path}: no such file")
        decision = runpy.run_path(str(decision_file)) if decision_file.suffix == ".py" else {}
        if not decision.keys() >= {"apply", "Refused"}:
            raise CannotRun(f"{decision_file} is not the decision file of a LangGraph run")
        with self._graph() as graph:
            try:
                return dict(decision["apply"](graph, {"metadata": LABELS}))
            except decision["Refused"] as refusal:
                raise CannotRun(str(refusal)) from None

    @contextmanager
    def _graph(self) -> Iterator[Pregel[Any, Any, Any, Any]]:
        middleware = [HumanInTheLoopMiddleware({"issue_refund": True})] if self.gate else []
        # The shell may have tracing turned on for some other project.
        with tracing_context(enabled=False), SqliteSaver.from_conn_string(str(self.checkpoints)) as saver:
            yield create_agent(ScriptedModel(), self._tools(), middleware=middleware, checkpointer=saver)

    def _tools(self) -> list[BaseTool]:
        @tool
        def read_order(order_id: str) -> dict[str, Any]:
            """What was bought, and for how much."""
            return ORDERS[order_id]

        @tool
        def issue_refund(order_id: str, amount_cents: int) -> dict[str, Any]:
            """Pay the customer back."""
            self._die_if("before")
            refund = payments.refund(self.payments_url, order_id, amount_cents)
            self._die_if("after")
            return refund

        return [read_order, issue_refund]

    def _die_if(self, moment: str) -> None:
        if self.kill == moment:
            os.kill(os.getpid(), signal.SIGKILL)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m examples.refund_graph", description="Refund an order.")
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser("run", help="start an order's thread")
    run.add_argument("order", choices=ORDERS)
    run.add_argument("--approve", action="store_true", help="answer the gate with a yes")
    apply = commands.add_parser("apply", help="resume a thread with a decision file from the console")
    apply.add_argument("file", type=Path, metavar="FILE")
    for command in (run, apply):
        command.add_argument("--checkpoints", type=Path, required=True, metavar="FILE", help="the SQLite saver's file")
        command.add_argument("--payments", required=True, metavar="URL", help="where examples.payments is serving")
        command.add_argument("--gate", action="store_true", help="the graph pauses for a reviewer before it refunds")
        command.add_argument("--kill", choices=["before", "after"], help="SIGKILL itself before or after it pays")
    return parser


def main(argv: list[str] | None = None) -> int:
    given = _parser().parse_args(argv)
    agent = RefundAgent(given.checkpoints, given.payments.rstrip("/"), given.gate, given.kill)
    try:
        if not given.payments.startswith("http://"):
            raise CannotRun("--payments must look like http://127.0.0.1:PORT")
        state = agent.run(given.order, approve=given.approve) if given.command == "run" else agent.apply(given.file)
    except CannotRun as error:
        problem = str(error)
    except sqlite3.Error as error:
        problem = f"cannot use {given.checkpoints}: {error}"
    except URLError as error:
        problem = f"the payment service at {given.payments} failed: {error.reason}"
    else:
        print("The refund is waiting for approval." if "__interrupt__" in state else state["messages"][-1].text)
        return 0
    print(f"refund_graph: {problem}", file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main())
