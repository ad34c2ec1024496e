"""A refund agent on Microsoft Agent Framework. Its model is a script, so nothing leaves the machine.

    python -m examples.agent_framework_agent start --payments URL --folder checkpoints --kill-after-paying
    python -m examples.agent_framework_agent work --payments URL --folder checkpoints

It needs RECOVERY_URL and RECOVERY_TOKEN, and the policy that `python -m examples.live_agent policy` prints.
"""

import argparse
import asyncio
import os
import signal
from collections.abc import Sequence
from typing import Any

import agent_framework as af

import recovery_client
from examples import payments
from examples.live_agent import issue_credentials
from recovery_client.agent_framework import Recovery


class ScriptedModel(af.FunctionInvocationLayer[Any], af.ChatMiddlewareLayer[Any], af.BaseChatClient[Any]):
    """Asks for the refund, and then repeats what the tool said."""

    async def _inner_get_response(self, *, messages: Sequence[af.Message], **_: Any) -> af.ChatResponse[Any]:
        arguments = {"order_id": "1042", "amount_cents": 4900}
        content = af.Content.from_function_call("call-1", "issue_refund", arguments=arguments)
        if (last := messages[-1].contents[-1]).type == "function_result":
            content = af.Content.from_text(str(last.result))
        return af.ChatResponse(messages=[af.Message("assistant", [content])], usage_details={"total_token_count": 100})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("verb", choices=("start", "work"))
    parser.add_argument("--payments", required=True, metavar="URL", help="what `python -m examples.payments` prints")
    parser.add_argument("--folder", required=True, help="where the workflow's checkpoints are saved")
    parser.add_argument("--workflow", default="refunds")
    parser.add_argument("--kill-after-paying", action="store_true")
    options = parser.parse_args()

    @af.tool
    def issue_refund(order_id: str, amount_cents: int) -> payments.Refund:
        refund = payments.refund(options.payments, order_id, amount_cents, recovery_client.stamp())
        if options.kill_after_paying:
            os.kill(os.getpid(), signal.SIGKILL)
        return refund

    recovery = Recovery(
        recovery_client.Console(),
        options.workflow,
        lambda: af.Agent(ScriptedModel(), name="clerk", tools=[issue_refund]),
        version="3",
        storage=af.FileCheckpointStorage(options.folder),
        keys={"issue_refund": "refund:{order_id}"},
        permissions=["payments.refund"],
    )
    if options.verb == "start":
        asyncio.run(recovery.run("order-1042", "Refund order 1042"))
    else:
        recovery.worker(credentials=issue_credentials).serve(grants=1)
    print("Refunds of order 1042:", len(payments.list_refunds(options.payments, order_id="1042")))


if __name__ == "__main__":
    main()
