"""Workflows on the real Agent Framework, with a scripted model. A run's input is its order's number."""

import asyncio
import json
from dataclasses import dataclass

import agent_framework as af

from recovery_client.agent_framework import Recovery
from tests.live.agent_loops.shop import BaseShop


class Model(af.FunctionInvocationLayer, af.ChatMiddlewareLayer, af.BaseChatClient):
    def __init__(self, shop, turns=None):
        super().__init__()
        self.shop, self.turns = shop, turns

    def _inner_get_response(self, *, messages, stream, **options):
        contents = [content for message in messages for content in message.contents]
        heard = {each.call_id: each.result for each in contents if each.type == "function_result"}
        turn = self.shop.next_turn(contents[0].text, heard, self.turns)
        said = [self.content(*call) for call in turn] or [af.Content.from_text("All settled.")]
        usage = {"input_token_count": 90, "output_token_count": 10}

        async def whole():
            return af.ChatResponse(messages=[af.Message("assistant", said)], usage_details=usage)

        async def parts():
            yield af.ChatResponseUpdate(role="assistant", contents=[*said, af.Content.from_usage(usage)])

        return self._build_response_stream(parts()) if stream else whole()

    def content(self, call_id, tool, arguments):
        arguments = {"task": arguments["order_id"]} if tool == "cashier" else arguments
        return af.Content.from_function_call(call_id, tool, arguments=json.dumps(arguments))


class Check(af.Executor):
    @af.handler
    async def check(self, order: str, ctx: af.WorkflowContext[str]) -> None:
        await ctx.send_message(order)


class Till(af.Executor):
    def __init__(self, shop):
        super().__init__("till")
        self._shop = shop
        self._pay = shop.console.tool(name="issue_refund", key="refund:{order_id}")(shop.pay)

    @af.handler
    async def take(self, order: str, ctx: af.WorkflowContext) -> None:
        if self._shop.gated:
            await ctx.request_info({"order_id": order}, bool)
        else:
            await self.hear({"order_id": order}, True, ctx)

    @af.response_handler
    async def hear(self, request: dict, yes: bool, ctx: af.WorkflowContext) -> None:
        print("the till heard", yes and self._pay(request["order_id"], 4900)["id"])


@dataclass
class Shop(BaseShop):
    example = "examples.agent_framework_agent"

    def build(self):
        @af.tool(approval_mode="always_require" if self.gated else "never_require")
        def issue_refund(order_id: str, amount_cents: int) -> dict:
            return self.pay(order_id, amount_cents)

        cashier = af.Agent(Model(self), name="cashier", tools=[issue_refund])
        if self.shape == "nested":
            return af.Agent(Model(self, [[("ask-1", "cashier", {})]]), name="clerk", tools=[cashier.as_tool()])
        if self.shape == "sub-workflow":
            inner = af.WorkflowBuilder(name="inner", start_executor=cashier).build()
            step = af.WorkflowExecutor(inner, "desk", propagate_request=True)
            return af.WorkflowBuilder(name="orders", start_executor=step).build()
        if self.shape == "plain":
            steps = [Check("check"), Till(self)]
            return af.WorkflowBuilder(name="orders", start_executor=steps[0]).add_chain(steps).build()
        return cashier

    def storage(self):
        return af.FileCheckpointStorage(self.folder / "states")

    def recovery(self, workflow, **options):
        return Recovery(self.console, workflow, self.build, storage=self.storage(), **options)

    async def unprotected(self, name="plain"):
        """The framework's own way: go on from the newest checkpoint."""
        workflow = af.WorkflowBuilder(name=name, start_executor=self.build(), checkpoint_storage=self.storage()).build()
        newest = await self.storage().get_latest(workflow_name=name)
        await (workflow.run(checkpoint_id=newest.checkpoint_id) if newest else workflow.run(self.order))

    def meddle(self, recovery):
        self.turns = ()
        asyncio.run(self.unprotected(recovery.workflow))
