"""One permit covers one execution, in one process."""

import asyncio
import multiprocessing

import pytest

import recovery_client as rc

CALL = rc.Tool("issue_refund", key="refund:{order_id}").call({"order_id": "1042"})

forks = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def in_a_child(function):
    """The name of what it raised."""
    context = multiprocessing.get_context("fork")
    outcome = context.SimpleQueue()

    def main():
        try:
            function()
            outcome.put(None)
        except BaseException as error:
            outcome.put(type(error).__name__)

    child = context.Process(target=main)
    child.start()
    child.join()
    return outcome.get()


def test_a_tool_that_retries_by_calling_itself_does_not_pay_again(shop):
    @shop.console.tool(key="refund:{order_id}")
    def issue_refund(order_id):
        shop.pay(order_id)
        return issue_refund(order_id) if len(shop.ledger.refunds()) < 2 else "paid"

    with pytest.raises(rc.UsageError, match="again"), shop.run():
        issue_refund("1042")
    assert (len(shop.ledger.refunds()), shop.types("action.")[-1]) == (1, "action.uncertain")


def test_a_retry_between_a_hook_and_the_decorator_does_not_pay_again(shop):
    with pytest.raises(rc.UsageError, match="again"), shop.run() as run:
        run.call(CALL, lambda: [shop.refund("1042") for _ in range(2)])
    assert len(shop.ledger.refunds()) == 1


def test_a_task_that_outlives_its_tool_has_no_permit(shop):
    async def later():
        with pytest.raises(rc.UsageError, match="inside a protected tool"):
            rc.stamp()
        return await rc.current_run().acall(CALL, pytest.fail)

    async def main():
        tasks = []

        async def perform():
            tasks.append(asyncio.create_task(later()))
            return shop.pay("1042")

        async with shop.run() as run:
            return [await run.acall(CALL, perform), await tasks[0]]

    assert asyncio.run(main()) == shop.ledger.refunds() * 2


@forks
def test_a_forked_child_can_neither_act_in_its_parents_run_nor_end_it(shop):
    with shop.run() as run:
        raised = [in_a_child(each) for each in (lambda: shop.refund("1042"), run.checkpoint, shop.run("b").__enter__)]
        in_a_child(lambda: run.stop("the child is done"))
        shop.refund("1042")
    assert (raised, len(shop.ledger.refunds())) == (["UsageError"] * 3, 1)
    assert [record["seq"] for record in shop.records()] == [1, 2, 3, 4, 5]
