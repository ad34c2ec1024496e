"""The time that one protected action adds to an agent. BENCH_ROUNDS sets how many rounds are measured."""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import httpx
from dbos import DBOS

import recovery_client
from benchmarks.bare import bare_app
from benchmarks.frame import Ratio, throwaway_console
from benchmarks.frame.agents import WORKFLOW, completed_actions, serving_workers
from benchmarks.frame.durable import durable_postgres
from tests.support.console import Console

CALLS_PER_ROUND = 20

Round = Callable[[int], list[float]]  # From a round's number to the milliseconds that each of its calls took.


def measure() -> Iterator[Ratio]:
    rounds = int(os.environ.get("BENCH_ROUNDS", 50))
    with ExitStack() as stack:
        postgres = stack.enter_context(durable_postgres())
        database = postgres.new_database()
        console = stack.enter_context(throwaway_console(DATABASE_URL=database))
        journal = console.home.with_name("journal.jsonl")
        contenders: dict[str, Round] = {
            "live": _protected(stack.enter_context(_connected(console))),
            "bare": partial(_bare_round, stack.enter_context(bare_app(database))),
            "journal": _protected(recovery_client.Console(journal=journal)),
            "dbos": stack.enter_context(_dbos(postgres.new_database())),
            "unprotected": partial(_time_calls, issue_refund),
        }
        took = _medians(contenders, rounds)
        _require_receipts(console, journal, (rounds + 1) * CALLS_PER_ROUND)
    live, filed, step = (took[name] - took["unprotected"] for name in ("live", "journal", "dbos"))
    yield Ratio("an action on PostgreSQL, against two bare requests", live, took["bare"], "ms", at_most=1.4)
    yield Ratio("an action in a journal file, against a DBOS step", filed, step, "ms", at_most=1)


def issue_refund(order_id: str, amount_cents: int) -> dict[str, object]:
    return {"id": f"re_{order_id}", "amount_cents": amount_cents}


def _medians(contenders: dict[str, Round], rounds: int) -> dict[str, float]:
    """They take turns, so that a busy moment falls on all alike. Round 0 only warms them up."""
    names = list(contenders)
    samples: dict[str, list[float]] = {name: [] for name in names}
    for number in range(rounds + 1):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            samples[name] += contenders[name](number)
    return {name: median(times[CALLS_PER_ROUND:]) for name, times in samples.items()}


def _time_calls(call: Callable[[str, int], object], number: int) -> list[float]:
    times = []
    for order in range(number * CALLS_PER_ROUND, (number + 1) * CALLS_PER_ROUND):
        started = time.perf_counter()
        call(str(order), 4900)
        times.append((time.perf_counter() - started) * 1000)
    return times


@contextmanager
def _connected(console: Console) -> Iterator[recovery_client.Console]:
    with serving_workers(console) as (url, token):
        yield recovery_client.Console(url, token, spool_folder=console.home.with_name("spool"))


def _protected(client: recovery_client.Console) -> Round:
    refund = client.tool(key="refund:{order_id}")(issue_refund)

    def play(number: int) -> list[float]:
        # The run's end delivers its last receipt, which would otherwise slow the next contender.
        with client.run(WORKFLOW, f"round-{number}", version="1", permissions=["payments.refund"]):
            return _time_calls(refund, number)

    return play


def _bare_round(client: httpx.Client, number: int) -> list[float]:
    def two_requests(order_id: str, amount_cents: int) -> None:
        for body in ({"order_id": order_id, "amount_cents": amount_cents}, issue_refund(order_id, amount_cents)):
            client.post("/entries", json=body).raise_for_status().json()

    return _time_calls(two_requests, number)


@contextmanager
def _dbos(database_url: str) -> Iterator[Round]:
    # These would connect it to a hosted service or a collector.
    for name in [name for name in os.environ if name.startswith("DBOS_")]:
        del os.environ[name]
    DBOS(config={"name": "bench", "system_database_url": database_url, "enable_otlp": False, "log_level": "ERROR"})
    step = DBOS.step()(issue_refund)

    def play(number: int) -> list[float]:
        times = _time_calls(step, number)
        if len(DBOS.list_workflow_steps(DBOS.workflow_id or "")) < CALLS_PER_ROUND:
            raise RuntimeError("DBOS did not record every step")
        return times

    workflow = DBOS.workflow()(play)
    DBOS.launch()
    try:
        yield workflow
    finally:
        DBOS.destroy()


def _require_receipts(console: Console, journal: Path, calls: int) -> None:
    types = [json.loads(line)["type"] for line in journal.read_text().splitlines()]
    stored, filed = completed_actions(console), types.count("action.completed")
    if (stored, filed) != (calls, calls):
        raise RuntimeError(f"of {calls} receipts each, the console has {stored} and the journal {filed}")
