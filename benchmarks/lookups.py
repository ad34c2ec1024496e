"""Two workers drain a backlog of look-ups nearly twice as fast as one. BENCH_LOOKUPS sets a thread's share."""

import itertools
import json
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import median
from typing import Any

import psycopg

from benchmarks.frame import Ratio, throwaway_console
from benchmarks.frame.durable import durable_postgres
from benchmarks.frame.turns import in_turns
from console.workers import THREADS
from tests.support import servers
from tests.support.console import Console
from tests.support.journals import Journal

Words = tuple[str, ...]

DELAY_SECONDS = 0.05
PATIENCE_SECONDS = 600
DOUBTS = "SELECT 1 FROM recovery_action WHERE in_doubt LIMIT 1"
POLICY = """
[workflows.refunds.tools.issue_refund]
destination = "shop"

[workflows.refunds.tools.issue_refund.lookup]
by_stamp = "/refunds?stamp={{stamp}}"
items = "data"
paging = "none"
id = "id"
stamp = "stamp"
match = {{ order_id = "order_id" }}

[destinations.shop]
kind = "http"
url = "http://127.0.0.1:{port}"
"""


class Shop(ThreadingHTTPServer):
    """It has every refund that it is asked about, and takes 50 ms to say so."""

    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.asked_at: list[float] = []


class Handler(BaseHTTPRequestHandler):
    server: Shop

    def do_GET(self) -> None:
        self.server.asked_at.append(time.perf_counter())
        time.sleep(DELAY_SECONDS)
        order = self.path.rpartition("rc-")[2]
        content = json.dumps({"data": [{"id": f"re_{order}", "stamp": f"rc-{order}", "order_id": order}]}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, format: str, *args: Any) -> None:
        """Too many to read."""


def measure() -> Iterator[Ratio]:
    """With one thread each they mostly wait for the destination. With the default they also compete for the cores."""
    for threads in (1, THREADS):
        yield _two_against_one(threads, backlog=threads * int(os.environ.get("BENCH_LOOKUPS", 150)))


def _two_against_one(threads: int, backlog: int) -> Ratio:
    with ExitStack() as stack:
        postgres, shop = stack.enter_context(durable_postgres()), stack.enter_context(Shop())
        threading.Thread(target=shop.serve_forever, daemon=True).start()
        stack.callback(shop.shutdown)
        worker = ("worker", "--threads", str(threads))
        drains = {
            n: stack.enter_context(_installation(postgres.new_database(), shop, [worker] * n, backlog)) for n in (1, 2)
        }
        rates = in_turns(drains, int(os.environ.get("BENCH_ROUNDS", 3)))
    what = f"{backlog:,} look-ups of 50 ms, two workers against one, --threads {threads}"
    return Ratio(what, median(rates[2]), median(rates[1]), "a second", at_least=1.7)


@contextmanager
def _installation(database_url: str, shop: Shop, workers: list[Words], backlog: int) -> Iterator[Callable[[], float]]:
    """Gives a function that adds a backlog, waits until it is settled, and says how many were settled a second."""
    with ExitStack() as stack:
        redis_url = stack.enter_context(servers.redis())
        console = stack.enter_context(throwaway_console(DATABASE_URL=database_url, REDIS_URL=redis_url))
        policy = console.home.with_name("policy.toml")
        policy.write_text(POLICY.format(port=shop.server_port))
        console.ok("policy", "apply", policy)
        for command in [*workers, ("beat",)]:
            stack.enter_context(console.start(*command)).wait_for_output("Ctrl-C stops it")
        database = stack.enter_context(psycopg.connect(database_url, autocommit=True))
        orders = itertools.count(1000)

        def drain() -> float:
            shop.asked_at.clear()
            _import_doubts(console, [str(order) for order in itertools.islice(orders, backlog)])
            deadline = time.monotonic() + PATIENCE_SECONDS
            while len(shop.asked_at) < backlog or database.execute(DOUBTS).fetchall():
                if time.monotonic() > deadline:
                    raise RuntimeError(f"the backlog was not settled; the shop was asked {len(shop.asked_at)} times")
                time.sleep(0.02)
            if len(shop.asked_at) != backlog:
                raise RuntimeError(f"the shop was asked {len(shop.asked_at)} times about {backlog} refunds")
            return backlog / (time.perf_counter() - shop.asked_at[0])

        yield drain


def _import_doubts(console: Console, orders: list[str]) -> None:
    start, file = datetime.now(UTC) - timedelta(hours=1), console.home.with_name(f"{orders[0]}.jsonl")
    with file.open("w") as lines:
        for order in orders:
            journal = Journal(f"order-{order}", start=start).started().checkpoint()
            lines.write(journal.dispatched(f"refund:{order}", arguments={"order_id": order}, stamp=f"rc-{order}").text)
    console.ok("import", file)
