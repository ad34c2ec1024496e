"""A refund agent on the OpenAI Agents SDK. Its model is a script and tracing is off, so nothing leaves the machine.

    python -m examples.openai_agent start --payments URL --folder states --kill-after-paying
    python -m examples.openai_agent work --payments URL --folder states

It needs RECOVERY_URL and RECOVERY_TOKEN, and the policy that `python -m examples.live_agent policy` prints.
"""

import argparse
import asyncio
import json
import os
import signal
from typing import Any

import agents
from openai.types import responses

import recovery_client
from examples import payments
from examples.live_agent import issue_credentials
from recovery_client.openai_agents import Recovery


class ScriptedModel(agents.Model):
    """Asks for the refund, and then repeats what the tool said."""

    async def get_response(self, system_instructions: Any, input: Any, *_: Any, **__: Any) -> agents.ModelResponse:
        arguments = json.dumps({"order_id": "1042", "amount_cents": 4900})
        item: Any = responses.ResponseFunctionToolCall(
            type="function_call", call_id="call-1", name="issue_refund", arguments=arguments
        )
        if "output" in input[-1]:
            text = responses.ResponseOutputText(type="output_text", text=input[-1]["output"], annotations=[])
            item = responses.ResponseOutputMessage(
                type="message", id="answer", role="assistant", status="completed", content=[text]
            )
        return agents.ModelResponse([item], agents.Usage(requests=1, total_tokens=100), None)

    def stream_response(self, *_: Any, **__: Any) -> Any:
        raise NotImplementedError("this model does not stream")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("verb", choices=("start", "work"))
    parser.add_argument("--payments", required=True, metavar="URL", help="what `python -m examples.payments` prints")
    parser.add_argument("--folder", required=True, help="where the agent's states are saved")
    parser.add_argument("--workflow", default="refunds")
    parser.add_argument("--kill-after-paying", action="store_true")
    options = parser.parse_args()
    agents.set_tracing_disabled(True)

    @agents.function_tool
    def issue_refund(order_id: str, amount_cents: int) -> payments.Refund:
        refund = payments.refund(options.payments, order_id, amount_cents, recovery_client.stamp())
        if options.kill_after_paying:
            os.kill(os.getpid(), signal.SIGKILL)
        return refund

    recovery = Recovery(
        recovery_client.Console(),
        options.workflow,
        agents.Agent(name="clerk", model=ScriptedModel(), tools=[issue_refund]),
        version="3",
        folder=options.folder,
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
