"""A LangChain agent with a scripted model, protected by recovery-client. It needs RECOVERY_URL and RECOVERY_TOKEN.

python -m examples.live_agent policy --payments URL > policy.toml
python -m examples.langgraph_agent start 1042 --payments URL --kill-after-paying
python -m examples.langgraph_agent work --payments URL
"""

import argparse
import os
import signal
import sys
from typing import Any, Self

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.sqlite import SqliteSaver
from langsmith import tracing_context

import recovery_client
from examples import payments
from examples.live_agent import PERMISSIONS, issue_credentials
from recovery_client.langgraph import Recovery


class ScriptedModel(BaseChatModel):
    """Asks for the refund, and repeats the answer."""

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, *args: Any, **kwargs: Any) -> Self:
        return self

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        last = messages[-1]
        reply = AIMessage(f"The refund came back as: {last.text}")
        if last.type == "human":
            arguments = {"order_id": last.text.split()[-1], "amount_cents": 4900}
            reply = AIMessage("", tool_calls=[{"name": "issue_refund", "args": arguments, "id": os.urandom(8).hex()}])
        return ChatResult(generations=[ChatGeneration(message=reply)])


def serve(options: argparse.Namespace, saver: SqliteSaver) -> None:
    def issue_refund(order_id: str, amount_cents: int) -> payments.Refund:
        """Pay the customer back."""
        refund = payments.refund(options.payments, order_id, amount_cents, recovery_client.stamp())
        if options.kill_after_paying:
            os.kill(os.getpid(), signal.SIGKILL)
        return refund

    keys = {"issue_refund": "refund:{order_id}"}
    recovery = Recovery(recovery_client.Console(), options.workflow, version="3", keys=keys, permissions=PERMISSIONS)
    middleware: list[AgentMiddleware[Any, Any]] = [HumanInTheLoopMiddleware({"issue_refund": options.approval})]
    middleware.append(recovery.middleware)
    agent = create_agent(ScriptedModel(), [issue_refund], middleware=middleware, checkpointer=saver)

    def handle(run: str) -> None:
        """The same code starts a run and resumes one."""
        request = {"messages": [{"role": "user", "content": f"Please refund order {run.split('-')[1]}"}]}
        state = recovery.invoke(agent, request, {"configurable": {"thread_id": run}})
        print(state["messages"][-1].text, flush=True)

    if options.verb == "start":
        handle(f"order-{options.order}")
    else:
        worker = recovery.worker(agent, resume=lambda grant: handle(grant.run), credentials=issue_credentials)
        worker.serve(grants=options.grants)


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("verb", choices=["start", "work"], help="refund one order, or finish the runs that are resumed")
    parser.add_argument("order", nargs="?", type=int, default=1042)
    parser.add_argument("--payments", required=True, metavar="URL", help="what `python -m examples.payments` prints")
    parser.add_argument("--workflow", default="refunds")
    parser.add_argument("--checkpoints", default="threads.sqlite", metavar="FILE")
    parser.add_argument("--approval", action="store_true", help="the agent pauses for an approver before it refunds")
    parser.add_argument("--kill-after-paying", action="store_true")
    parser.add_argument("--grants", type=int, help="end `work` after this many")
    options = parser.parse_args(words)
    try:
        # The shell may have tracing turned on for some other project.
        with tracing_context(enabled=False), SqliteSaver.from_conn_string(options.checkpoints) as saver:
            serve(options, saver)
    except (recovery_client.RecoveryError, recovery_client.RunStopped) as error:
        sys.exit(f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    main()
