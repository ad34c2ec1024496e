"""A refund agent on Microsoft Agent Framework. Its model is a script, so nothing leaves the machine.

    python -m examples.agent_framework_agent start --payments URL --folder checkpoints --kill-after-paying
    python -m examples.agent_framework_agent work --payments URL --folder checkpoints

It needs RECOVERY_URL and RECOVERY_TOKEN, and the policy that `python -m examples.live_agent policy` prints.
"""

import asyncio
from collections.abc import Sequence
from typing import Any

import agent_framework as af

import recovery_client
from examples.refund_clerk import KEYS, PERMISSION, TOKENS_PER_TURN, VERSION, Clerk, next_move, parser
from recovery_client.agent_framework import Recovery


class ScriptedModel(af.FunctionInvocationLayer[Any], af.ChatMiddlewareLayer[Any], af.BaseChatClient[Any]):
    async def _inner_get_response(self, *, messages: Sequence[af.Message], **_: Any) -> af.ChatResponse[Any]:
        last = messages[-1].contents[-1]
        move = next_move(messages[0].text, str(last.result) if last.type == "function_result" else None)
        if isinstance(move, str):
            content = af.Content.from_text(move)
        else:
            content = af.Content.from_function_call("call-1", "issue_refund", arguments=move)
        reply = af.Message("assistant", [content])
        return af.ChatResponse(messages=[reply], usage_details={"total_token_count": TOKENS_PER_TURN})


def serve(clerk: Clerk) -> None:
    options = clerk.options
    tool = af.tool(clerk.issue_refund, approval_mode="always_require" if options.approval else "never_require")
    recovery = Recovery(
        recovery_client.Console(),
        options.workflow,
        lambda: af.Agent(ScriptedModel(), name="clerk", tools=[tool]),
        version=VERSION,
        storage=af.FileCheckpointStorage(options.folder),
        keys=KEYS,
        permissions=[PERMISSION],
        finished=clerk.accept,
    )

    def start(run: str) -> object:
        request, checkpoint = clerk.task(run)
        return answer(asyncio.run(recovery.run(run, request, **checkpoint)))

    clerk.serve(start, lambda grant: answer(asyncio.run(recovery.resume(grant))), recovery.worker)


def answer(result: af.WorkflowRunResult) -> str:
    return "".join(map(str, result.get_outputs()))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--folder", required=True, help="where the workflow's checkpoints are saved")
    arguments.set_defaults(grants=1)
    serve(Clerk(arguments.parse_args()))


if __name__ == "__main__":
    main()
