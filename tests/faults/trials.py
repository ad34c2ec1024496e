"""Each trial strikes a console under load, and gives the load's report with a count of the faults."""

import itertools
import random
import time
from collections import Counter

from tests.faults.load import Report, load
from tests.faults.sites import Embedded, fill, small_disk
from tests.support.processes import wait_for
from tests.support.stack import Stack

SETTINGS = {"RECOVERY_API_RATE": 1_000_000, "RECOVERY_SWEEP_SECONDS": 1}
# One of each, so that no twin covers for the one that is killed.
PROCESSES = ("postgres", "redis", "web-1", "worker-1", "beat")
FULL_SECONDS = 5


def kill_production(folder, kills):
    with Stack(folder / "stack", durable=True, names=PROCESSES, **SETTINGS) as stack:
        return _kill(stack, folder, PROCESSES, kills)


def kill_embedded(folder, kills):
    with Embedded(folder, **SETTINGS) as server:
        return _kill(server, folder, ["the embedded server"], kills)


def _kill(site, folder, names, kills):
    """Every process in turn, in a random order, and up to three at once."""
    turns = itertools.chain.from_iterable(random.sample(names, len(names)) for _ in itertools.count())
    killed = Counter()
    with load(site, folder / "load") as work:
        wait_for(lambda: work.paid, "the first refund")
        before = work.paid
        while (left := kills - killed.total()) > 0:
            time.sleep(random.uniform(0.3, 2.5))
            victims = set(itertools.islice(turns, min(random.choice([1, 1, 2, 3]), len(names), left)))
            site.kill(*victims)
            time.sleep(random.uniform(0, 0.7))
            site.start(*victims)
            killed.update(f"kills of {name}" for name in victims)
            print(f"  {killed.total()} of {kills} kills; {work.paid} refunds so far", flush=True)
        return _with(work.judge, {**dict(sorted(killed.items())), "refunds between kills": work.paid - before})


def fill_sqlite(folder, times):
    with small_disk(64) as disk, Embedded(folder, data=disk / "home", **SETTINGS) as server:
        return _fill(server, folder, disk, times, afterwards=lambda: None)


def fill_postgresql(folder, times):
    with (
        small_disk(256) as disk,
        Stack(folder / "stack", durable=True, disk=disk, names=PROCESSES, **SETTINGS) as stack,
    ):
        # PostgreSQL exits if it cannot write its WAL, and a service manager starts it again.
        return _fill(stack, folder, disk, times, afterwards=lambda: stack.start("postgres"))


def _fill(site, folder, disk, times, afterwards):
    """The disk stays full until an agent has been turned away, and a while longer. The console is never restarted."""
    ballast = disk / "ballast"
    with load(site, folder / "load") as work:
        for number in range(1, times + 1):
            paid = work.paid
            wait_for(lambda paid=paid: work.paid > paid + 3, "refunds while there is room")
            before = work.turned_away
            wait_for(lambda before=before: fill(ballast) or work.turned_away > before, "a write that fails")
            time.sleep(FULL_SECONDS)
            ballast.unlink()
            afterwards()
            print(f"  full {number} of {times} times; {work.paid} refunds so far", flush=True)
        return _with(work.judge, {"times full": times})


def _with(judge, faults):
    report = judge()
    return Report(faults | report.counts, report.problems)
