"""A refund agent on the OpenAI Agents SDK. Its model is a script and tracing is off, so nothing leaves the machine.

    python -m examples.openai_agent start --payments URL --folder states --kill-after-paying
    python -m examples.openai_agent work --payments URL --folder states

It needs RECOVERY_URL and RECOVERY_TOKEN, and the policy that `python -m examples.live_agent policy` prints.
"""

import asyncio
import json
from typing import Any

import agents
from openai.types import responses

import recovery_client
from examples.refund_clerk import KEYS, PERMISSION, TOKENS_PER_TURN, VERSION, Clerk, next_move, parser
from recovery_client.openai_agents import Recovery


class ScriptedModel(agents.Model):
    async def get_response(self, system_instructions: Any, input: Any, *_: Any, **__: Any) -> agents.ModelResponse:
        move = next_move(input[0]["content"], input[-1].get("output"))
        item: Any
        if isinstance(move, str):
            text = responses.ResponseOutputText(type="output_text", text=move, annotations=[])
            item = responses.ResponseOutputMessage(
                type="message", id="answer", role="assistant", status="completed", content=[text]
            )
        else:
            item = responses.ResponseFunctionToolCall(
                type="function_call", call_id="call-1", name="issue_refund", arguments=json.dumps(move)
            )
        return agents.ModelResponse([item], agents.Usage(requests=1, total_tokens=TOKENS_PER_TURN), None)

    def stream_response(self, *_: Any, **__: Any) -> Any:
        raise NotImplementedError("this model does not stream")


def serve(clerk: Clerk) -> None:
    options = clerk.options
    tool = agents.function_tool(clerk.issue_refund, needs_approval=options.approval)
    recovery = Recovery(
        recovery_client.Console(),
        options.workflow,
        agents.Agent(name="clerk", model=ScriptedModel(), tools=[tool]),
        version=VERSION,
        folder=options.folder,
        keys=KEYS,
        permissions=[PERMISSION],
        finished=clerk.accept,
    )

    def start(run: str) -> object:
        request, checkpoint = clerk.task(run)
        return answer(asyncio.run(recovery.run(run, request, **checkpoint)))

    clerk.serve(start, lambda grant: answer(asyncio.run(recovery.resume(grant))), recovery.worker)


def answer(result: agents.RunResult | None) -> object:
    return result.final_output if result else "The agent had already answered."


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--folder", required=True, help="where the agent's states are saved")
    arguments.set_defaults(grants=1)
    agents.set_tracing_disabled(True)
    serve(Clerk(arguments.parse_args()))


if __name__ == "__main__":
    main()
