"""A LangChain agent with a scripted model, protected by recovery-client. It needs RECOVERY_URL and RECOVERY_TOKEN.

python -m examples.live_agent policy --payments URL > policy.toml
python -m examples.langgraph_agent start 1042 --payments URL --kill-after-paying
python -m examples.langgraph_agent work --payments URL
"""

import functools
import os
from typing import Any, Self

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.sqlite import SqliteSaver
from langsmith import tracing_context

import recovery_client
from examples.refund_clerk import KEYS, PERMISSION, TOKENS_PER_TURN, VERSION, Clerk, next_move, parser
from recovery_client.langgraph import Recovery


class ScriptedModel(BaseChatModel):
    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, *args: Any, **kwargs: Any) -> Self:
        return self

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        move = next_move(messages[0].text, messages[-1].text if messages[-1].type == "tool" else None)
        if isinstance(move, str):
            reply = AIMessage(move)
        else:
            reply = AIMessage("", tool_calls=[{"name": "issue_refund", "args": move, "id": os.urandom(8).hex()}])
        reply.usage_metadata = {"input_tokens": TOKENS_PER_TURN, "output_tokens": 0, "total_tokens": TOKENS_PER_TURN}
        return ChatResult(generations=[ChatGeneration(message=reply)])


def serve(clerk: Clerk, saver: SqliteSaver) -> None:
    options = clerk.options
    recovery = Recovery(
        recovery_client.Console(),
        options.workflow,
        version=VERSION,
        keys=KEYS,
        permissions=[PERMISSION],
        finished=clerk.accept,
    )
    middleware: list[AgentMiddleware[Any, Any]] = [HumanInTheLoopMiddleware({"issue_refund": options.approval})]
    middleware.append(recovery.middleware)
    agent = create_agent(ScriptedModel(), [clerk.issue_refund], middleware=middleware, checkpointer=saver)

    def start(run: str) -> object:
        request, checkpoint = clerk.task(run)
        state = recovery.invoke(agent, {"messages": [request]}, {"configurable": {"thread_id": run}}, **checkpoint)
        return state["messages"][-1].text

    def resume(grant: recovery_client.Grant) -> object:
        """The request counts only if the run died before its thread was first saved."""
        return recovery.resume(agent, grant, {"messages": [clerk.task(grant.run)[0]]})["messages"][-1].text

    clerk.serve(start, resume, functools.partial(recovery.worker, agent))


def main(words: list[str] | None = None) -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--checkpoints", default="threads.sqlite", metavar="FILE")
    options = arguments.parse_args(words)
    # The shell may have tracing turned on for some other project.
    with tracing_context(enabled=False), SqliteSaver.from_conn_string(options.checkpoints) as saver:
        serve(Clerk(options), saver)


if __name__ == "__main__":
    main()
