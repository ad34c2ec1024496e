import asyncio
import dataclasses
import inspect
import threading
from datetime import date
from decimal import Decimal

import pytest

import recovery_client as rc
from recovery.domain.journal_format import parse_record
from recovery_client.results import MAX_RESULT_BYTES

CALL = rc.Tool("act").call({})


@dataclasses.dataclass
class Order:
    id: int
    total: Decimal


def raising(error):
    def perform():
        raise error

    return perform


@pytest.mark.parametrize(
    ("error", "refusals", "recorded"),
    [
        (ValueError("a bug"), (), "action.uncertain"),
        (KeyboardInterrupt(), Exception, "action.uncertain"),
        (SystemExit(), (), "action.uncertain"),
        (rc.Refusal("card expired"), (), "action.failed"),
        (rc.NotSent(), (), "action.not_sent"),
        (KeyError("order"), (ValueError, KeyError), "action.failed"),
        (OSError(402, "declined"), lambda error: error.errno == 402, "action.failed"),
        (OSError(500, "unknown"), lambda error: error.errno == 402, "action.uncertain"),
        (ValueError("no errno"), lambda error: error.errno == 402, "action.uncertain"),
    ],
)
def test_only_a_declared_refusal_counts_as_failed(shop, error, refusals, recorded):
    with pytest.raises(type(error)), shop.run() as run:
        run.call(rc.Tool("act", refusals=refusals).call({}), raising(error))
    assert shop.types()[-3:] == ["action.dispatched", recorded, "run.stopped"]


def test_a_cancelled_call_is_uncertain(shop):
    async def perform():
        asyncio.current_task().cancel()
        await asyncio.sleep(60)

    async def main():
        async with shop.run() as run:
            await asyncio.wait([asyncio.create_task(run.acall(CALL, perform))])

    asyncio.run(main())
    assert shop.types("action.") == ["action.dispatched", "action.uncertain"]


def test_an_inner_calls_refusal_says_nothing_of_the_call_around_it(shop):
    with pytest.raises(rc.Refusal), shop.run() as run:
        run.call(CALL, lambda: run.call(rc.Tool("inner").call({}), raising(rc.Refusal())))
    assert shop.types("action.")[2:] == ["action.failed", "action.uncertain"]


def test_a_tool_that_is_protected_twice_is_one_call(shop):
    with shop.run() as run:
        run.call(rc.tool_of(shop.refund).call({"order_id": "1042"}), lambda: shop.refund("1042"))
    assert shop.types("action.") == ["action.dispatched", "action.completed"]


@pytest.mark.parametrize("result", [None, "", [], {}, False, 0, "sent", {"id": 1}])
def test_any_json_result_gives_a_receipt_and_comes_back_as_it_was(shop, result):
    with shop.run() as run:
        run.call(CALL, lambda: result)
        assert repr(run.call(CALL, pytest.fail)) == repr(result)
    assert parse_record(shop.records("action.completed")[0]).receipt_digest


@pytest.mark.parametrize("result", [object(), float("nan"), "\ud800", "x" * (MAX_RESULT_BYTES + 1)], ids=range(4))
def test_a_result_that_cannot_be_kept_gives_a_receipt_and_is_then_withheld(shop, result):
    with shop.run() as run:
        assert run.call(CALL, lambda: result) is result
        with pytest.raises(rc.ResultWithheld):
            run.call(CALL, pytest.fail)
    assert parse_record(shop.records("action.completed")[0]).receipt_digest


def test_a_tool_can_say_how_its_result_is_rebuilt(shop):
    kept = rc.Tool("kept", restore=lambda json: Order(json["id"], Decimal(json["total"]))).call({})
    lost = rc.Tool("lost", receipt=lambda _: "re_1", from_receipt=lambda receipt: f"fetched {receipt}").call({})
    with shop.run() as run:
        assert run.call(kept, lambda: Order(1, Decimal("4.90"))) == run.call(kept, pytest.fail)
        run.call(lost, object)
        assert run.call(lost, pytest.fail) == "fetched re_1"


def test_work_that_has_yet_to_run_gets_no_receipt(shop):
    with pytest.raises(rc.UsageError, match="unfinished"), shop.run() as run:
        run.call(CALL, lambda: asyncio.sleep(0))
    assert shop.types("action.completed") == []


def test_arguments_have_one_form_however_they_are_passed(shop):
    @shop.console.tool(key="ship:{order.id}", ignore=["session"])
    def ship(session, order: Order, tags, when=date(2026, 3, 1), **more):
        return "shipped"

    with shop.run():
        ship(object(), Order(7, Decimal("4.90")), {"b", "a"}, weight=2)
        ship(weight=2.0, tags={"a", "b"}, order=Order(7, Decimal("4.90")), session=object())
    (dispatch,) = shop.records("action.dispatched")
    assert dispatch["action"] == "ship:7"
    order = {"id": 7, "total": "4.90"}
    assert dispatch["arguments"] == {"order": order, "tags": ["a", "b"], "when": "2026-03-01", "weight": 2}
    assert list(inspect.signature(ship).parameters) == ["session", "order", "tags", "when", "more"]


def test_an_argument_with_no_stable_form_is_named_and_nothing_is_sent(shop):
    with shop.run(), pytest.raises(rc.UsageError, match=r"arguments\.amount_cents\[0\] is a lock"):
        shop.refund("1042", [threading.Lock()])
    assert shop.types("action.") == []


def test_a_key_that_names_no_argument_is_refused_when_the_tool_is_defined(shop):
    with pytest.raises(rc.UsageError, match="`order`"):
        shop.console.tool(key="refund:{order}")(shop.pay)


def test_a_tool_outside_a_run_does_not_act(shop):
    with pytest.raises(rc.UsageError, match=r"console\.run"):
        shop.refund("1042")
    assert shop.ledger.refunds() == []


def test_a_tool_cannot_act_once_its_run_has_ended(shop):
    with shop.run() as run:
        late = run.bind(shop.refund)
    with pytest.raises(rc.RunStopped):
        late("1042")
    assert shop.ledger.refunds() == []


@pytest.mark.parametrize(
    ("env", "named"),
    [
        ({}, "RECOVERY_URL"),
        ({"RECOVERY_URL": "http://127.0.0.1"}, "RECOVERY_TOKEN"),
        ({"RECOVERY_URL": "127.0.0.1:8000", "RECOVERY_TOKEN": "t"}, "must look like"),
        ({"RECOVERY_URL": "http://127.0.0.1", "RECOVERY_JOURNAL": "journal.jsonl"}, "either"),
    ],
)
def test_a_missing_setting_is_named(monkeypatch, env, named):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(rc.UsageError, match=named):
        rc.Console()


@pytest.mark.parametrize("outer", [False, True], ids=["alone", "inside a framework's hook"])
def test_an_exception_does_not_bring_an_ignored_argument_into_the_records(shop, outer):
    @shop.console.tool(key="pay", ignore=["headers"])
    def pay(headers):
        raise OSError(f"{'x' * 470} refused {headers['X-Key'].split()[1]} for EUR")

    def call():
        return pay({"X-Key": "Key planted-0123456789", "Currency": "EUR"})

    with pytest.raises(OSError, match="planted"), shop.run() as run:
        run.call(rc.Tool("pay", key="pay").call({}), call) if outer else call()
    assert "plant" not in shop.path.read_text()
    assert [record["type"] for record in shop.records() if "refused [masked]" in str(record)] == [
        "action.uncertain",
        "run.stopped",
    ]
