"""A small shop run by the real Agent Framework, with a scripted model and a ledger of what really happened."""

import asyncio
import inspect
import json
import multiprocessing
import signal
from dataclasses import dataclass

import agent_framework as af

from tests.readers.premises import Premises

LOOK = ("look-1", "look", {"order": "7"})
PAY = ("pay-1", "pay", {"order": "7", "cents": 500})
PAY_MORE = ("pay-2", "pay", {"order": "8", "cents": 900})


@dataclass
class Parcel:
    order: str
    grams: int


class Model(af.FunctionInvocationLayer, af.ChatMiddlewareLayer, af.BaseChatClient):
    """Plays its turns in order, leaving out those that already have a result."""

    def __init__(self, shop):
        super().__init__()
        self.shop = shop

    async def _inner_get_response(self, *, messages, **options):
        results = [content for message in messages for content in message.contents if content.type == "function_result"]
        self.shop.heard = {content.call_id: content.result for content in results}
        turn = next((turn for turn in self.shop.turns if turn[0][0] not in self.shop.heard), [])
        calls = [af.Content.from_function_call(id, name, arguments=json.dumps(given)) for id, name, given in turn]
        return af.ChatResponse(messages=[af.Message("assistant", calls or ["All settled, goodbye."])])


class Pack(af.Executor):
    @af.handler
    async def pack(self, order: str, ctx: af.WorkflowContext[Parcel]) -> None:
        await ctx.send_message(Parcel(order, 250))


class Ship(af.Executor):
    def __init__(self, id, shop):
        super().__init__(id)
        self._shop = shop

    @af.handler
    async def ship(self, parcel: Parcel, ctx: af.WorkflowContext[Parcel]) -> None:
        self._shop.effect(self.id)
        if self.id == "weigh":
            await ctx.send_message(parcel)


class AskThenShip(af.Executor):
    def __init__(self, id, shop):
        super().__init__(id)
        self._shop = shop

    @af.handler
    async def ask(self, parcel: Parcel, ctx: af.WorkflowContext) -> None:
        await ctx.request_info(parcel, bool)

    @af.response_handler
    async def hear(self, parcel: Parcel, yes: bool, ctx: af.WorkflowContext) -> None:
        if yes:
            self._shop.effect(self.id)


def clerk(shop):
    @af.tool
    def look(order: str) -> str:
        return shop.effect("look")

    @af.tool(approval_mode="always_require")
    def pay(order: str, cents: int) -> str:
        return shop.effect(f"pay {order}")

    return [af.Agent(Model(shop), name="clerk", tools=[look, pay])]


def asking(shop):
    return [Pack("pack"), AskThenShip("ship", shop)]


def shipping(shop):
    return [Pack("pack"), Ship("ship", shop)]


def weighing(shop):
    return [Pack("pack"), Ship("weigh", shop), Ship("ship", shop)]


def nested(shop):
    inner = af.WorkflowBuilder(name="till", start_executor=clerk(shop)[0]).build()
    return [af.WorkflowExecutor(inner, "till", propagate_request=True)]


class Shop(Premises):
    def __init__(self, root, *turns, steps=clerk):
        super().__init__(root)
        self.turns, self.steps = turns, steps

    def storage(self):
        if "allowed_checkpoint_types" not in inspect.signature(af.FileCheckpointStorage).parameters:
            return af.FileCheckpointStorage(self.folder)
        return af.FileCheckpointStorage(self.folder, allowed_checkpoint_types=[f"{__name__}:Parcel"])

    def workflow(self):
        steps = self.steps(self)
        builder = af.WorkflowBuilder(name="orders", start_executor=steps[0], checkpoint_storage=self.storage())
        return (builder.add_chain(steps) if steps[1:] else builder).build()

    @property
    def newest(self):
        saved = [json.loads(path.read_text()) for path in self.folder.glob("*.json")]
        return max(saved, key=lambda checkpoint: checkpoint["timestamp"])["checkpoint_id"]

    def start(self, message="Please settle my order, thanks."):
        async def work():
            await self.workflow().run(message)

        asyncio.run(work())
        return self

    def resume(self, verdicts, checkpoint_id=None):
        """`verdicts` are by call id, or by executor for a plain request."""

        async def work():
            checkpoint = await self.storage().load(checkpoint_id or self.newest)
            responses = {}
            for request_id, event in checkpoint.pending_request_info_events.items():
                if not isinstance(event.data, af.Content):
                    responses[request_id] = verdicts[event.source_executor_id]
                elif (call_id := event.data.function_call.call_id) in verdicts:
                    responses[request_id] = event.data.to_function_approval_response(verdicts[call_id])
            await self.workflow().run(checkpoint_id=checkpoint.checkpoint_id, responses=responses or None)

        asyncio.run(work())
        return self

    def killed(self, point, work):
        def doomed():
            self.kill_at = point
            work()

        child = multiprocessing.get_context("fork").Process(target=doomed)
        child.start()
        child.join()
        assert child.exitcode == -signal.SIGKILL
        return self

    def apply(self, script):
        module = {"__name__": "decision"}
        exec(script, module)
        return asyncio.run(module["apply"](self.workflow(), self.storage()))
