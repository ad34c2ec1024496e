"""A permit costs the same in a long run as in a short one. BENCH_ROUNDS sets how many are timed."""

import os
from collections.abc import Iterator
from contextlib import closing
from itertools import count
from statistics import median

from benchmarks.frame import Ratio, throwaway_console
from benchmarks.frame.agents import Agent, Line, serving_workers
from benchmarks.frame.durable import durable_postgres
from benchmarks.frame.turns import in_turns, milliseconds

SHORT, LONG = 10, 10_000
STEPS_PER_BATCH = 100


def measure() -> Iterator[Ratio]:
    with (
        durable_postgres() as postgres,
        throwaway_console(DATABASE_URL=postgres.new_database()) as console,
        serving_workers(console) as (url, token),
        closing(Line(url, f"Bearer {token}")) as line,
    ):
        long, names = _grown(Agent(line, "long"), LONG), (f"short-{number}" for number in count())
        # A short run serves once, so that it stays short.
        contenders = {LONG: lambda: _permit(long), SHORT: lambda: _permit(_grown(Agent(line, next(names)), SHORT))}
        took = in_turns(contenders, int(os.environ.get("BENCH_ROUNDS", 300)), warm_up=30)
    what = f"a permit in a run of {LONG:,} records, against one of {SHORT}"
    yield Ratio(what, median(took[LONG]), median(took[SHORT]), "ms", at_most=1.5)


def _grown(agent: Agent, records: int) -> Agent:
    """Each step has a call, its receipt, its usage and a checkpoint."""
    for step in range(1, records // 5 + 1):
        agent.refund(ask=False)
        agent.add("usage", turns=1, tokens=1200)
        agent.add("step.completed", step=f"step-{step}")
        agent.add("checkpoint", checkpoint=f"cp-{step}", objective="Refund the orders", permissions=["payments.refund"])
        if step % STEPS_PER_BATCH == 0 or step == records // 5:
            agent.flush()
    return agent


def _permit(agent: Agent) -> float:
    took = milliseconds(agent.refund)
    agent.flush()
    return took
