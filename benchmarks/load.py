"""Requests a second with 100 agents at once. BENCH_ROUNDS sets how many rounds are measured."""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from statistics import median

from benchmarks.bare import bare_app
from benchmarks.frame import Ratio, throwaway_console
from benchmarks.frame.agents import Agent, Line, completed_actions, serving_workers
from benchmarks.frame.durable import durable_postgres
from benchmarks.frame.turns import in_turns

AGENTS = 100
CALLS_PER_RUN = 8
REQUESTS_PER_RUN = CALLS_PER_RUN + 2  # With its start and its end.


def measure() -> Iterator[Ratio]:
    rounds, numbers = int(os.environ.get("BENCH_ROUNDS", 5)), count()
    with durable_postgres() as postgres:
        database = postgres.new_database()
        with (
            throwaway_console(DATABASE_URL=database) as console,
            serving_workers(console) as (url, token),
            bare_app(database) as bare,
            throwaway_console() as embedded,
            serving_workers(embedded) as (its_url, its_token),
        ):
            contenders = {
                "console": lambda: _rate(url, f"Bearer {token}", lambda line, _: _run(line, next(numbers))),
                "embedded": lambda: _rate(its_url, f"Bearer {its_token}", lambda line, _: _run(line, next(numbers))),
                "bare": lambda: _rate(str(bare.base_url), bare.headers["Authorization"], _bare_run),
            }
            rates = in_turns(contenders, rounds)
            if (stored := completed_actions(console)) != (sent := (rounds + 1) * AGENTS * CALLS_PER_RUN):
                raise RuntimeError(f"the console has {stored} of {sent} receipts")
    print(f"With no target: the embedded store took {median(rates['embedded']):.0f} requests/s.")
    what = f"{AGENTS} agents with no error, against the bare app"
    yield Ratio(what, median(rates["console"]), median(rates["bare"]), "requests/s", at_least=0.5)


def _rate(url: str, authorization: str, work: Callable[[Line, int], None]) -> float:
    """An error in any agent ends the benchmark."""

    def agent(number: int) -> None:
        with closing(Line(url, authorization)) as line:
            work(line, number)

    started = time.perf_counter()
    with ThreadPoolExecutor(AGENTS) as agents:
        list(agents.map(agent, range(1, AGENTS + 1)))
    return AGENTS * REQUESTS_PER_RUN / (time.perf_counter() - started)


def _run(line: Line, number: int) -> None:
    agent = Agent(line, f"run-{number}")
    for _ in range(CALLS_PER_RUN):
        agent.refund()
    agent.add("run.completed")
    agent.flush()


def _bare_run(line: Line, row: int) -> None:
    for order in range(REQUESTS_PER_RUN):
        line.post(f"/entries/{row}", {"order_id": str(order), "amount_cents": 4900})
