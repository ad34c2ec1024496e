"""Stamped actions are interrupted at random points, and a real console must settle them with no person.

Workers ask for permits over the API and then go silent. One destination is an HTTP service and the other a PostgreSQL
table. Both apply writes late and fail some reads, and each outcome is judged by the destination's own ledger.
"""

import json
import os
import random
import secrets
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx
import psycopg

from benchmarks.frame import Ratio, throwaway_console, throwaway_postgres
from tests.support.console import Console

ACTIONS = int(os.environ.get("ACTIONS", 1000))
SEED = int(os.environ.get("SEED", 1))
WORKERS = 3
LONGEST_LAG_SECONDS = 9  # Beyond `action_timeout`, and within `settle`.
PATIENCE_SECONDS = 900

POLICY = """
[workflows.settle]
stale_after = "3s"
startup_grace = "0s"
action_timeout = "5s"

[workflows.settle.tools.http]
destination = "http"
lookup = {{ by_stamp = "/orders?stamp={{stamp}}", items = "data", paging = {{ style = "none" }}, {fields} }}

[workflows.settle.tools.sql]
destination = "sql"
lookup = {{ table = "orders", {fields} }}

[destinations.http]
kind = "http"
url = "{http}"
settle = "8s"
rate = "100/s"
retention = "forever"
control = {{ path = "/account", expect = {{ id = "shop" }} }}
promise = {{ by = "the benchmark", covers_server_errors = true }}

[destinations.sql]
kind = "sql"
url = "{sql}"
secret_env = "RECOVERY_SECRET_READER"
settle = "8s"
retention = "forever"
control = {{ table = "account", expect = {{ id = "shop" }} }}
"""
FIELDS = 'id = "id", stamp = "stamp", match = { number = "number" }'


@dataclass(frozen=True)
class Crash:
    number: int
    tool: str
    sends: bool  # It got as far as sending its request.
    lands: bool  # The destination applied it.
    lag: float
    reports_a_timeout: bool

    @classmethod
    def drawn(cls, number: int, rng: random.Random) -> "Crash":
        sends, lag = rng.random() < 0.8, rng.choice([0, 0, rng.uniform(0, LONGEST_LAG_SECONDS)])
        lands, reports = sends and rng.random() < 0.7, sends and rng.random() < 0.3
        return cls(number, rng.choice(["http", "sql"]), sends, lands, lag, reports)


class Service(ThreadingHTTPServer):
    """One read in ten fails: with a 500, a 503, a dropped connection or a 429."""

    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.rows: list[dict[str, Any]] = []
        self.rng = random.Random(SEED)
        self.reads: Counter[int] = Counter()

    def write(self, crash: Crash, stamp: str) -> None:
        time.sleep(crash.lag)
        if crash.lands:
            self.rows.append({"id": f"h{crash.number}", "number": crash.number, "stamp": stamp})


class Handler(BaseHTTPRequestHandler):
    server: Service

    def do_GET(self) -> None:
        status = self.server.rng.choices([200, 500, 503, 0, 429], [90, 3, 3, 3, 1])[0]
        self.server.reads[status] += 1
        if not status:
            return
        stamp = dict(parse_qsl(urlsplit(self.path).query)).get("stamp")
        body = {"data": [row for row in self.server.rows if row["stamp"] == stamp]} if stamp else {"id": "shop"}
        content = json.dumps(body if status == 200 else {}).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        if status == 429:
            self.send_header("Retry-After", "1")
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, format: str, *args: Any) -> None:
        """Too many to read."""


class Table:
    """Writers hold their transactions open, and the reader is locked out for one second in every ten."""

    def __init__(self, url: str) -> None:
        self.url, self.password, place = url, secrets.token_hex(12), urlsplit(url)
        self.reader_url = f"postgresql://reader@{place.hostname}:{place.port}{place.path}"
        self.run(f"""
            CREATE TABLE orders (id text PRIMARY KEY, number int, stamp text UNIQUE);
            CREATE TABLE account AS SELECT 'shop' AS id;
            CREATE ROLE reader LOGIN PASSWORD '{self.password}';
            GRANT SELECT ON orders, account TO reader
        """)

    def run(self, statement: str) -> list[Any]:
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def write(self, crash: Crash, stamp: str) -> None:
        with psycopg.connect(self.url) as connection:
            connection.execute("INSERT INTO orders VALUES (%s, %s, %s)", [f"s{crash.number}", crash.number, stamp])
            time.sleep(crash.lag)
            if not crash.lands:
                connection.rollback()

    def falter(self, over: threading.Event) -> None:
        while not over.wait(9):
            self.run("ALTER ROLE reader NOLOGIN")
            over.wait(1)
            self.run("ALTER ROLE reader LOGIN")


def measure() -> Iterable[Ratio]:
    rng = random.Random(SEED)
    crashes = [Crash.drawn(number, rng) for number in range(ACTIONS)]
    with throwaway_postgres() as postgres, Service() as service:
        table = Table(postgres.new_database())
        with _running(service, table), throwaway_console(RECOVERY_SECRET_READER=table.password) as console:
            token, started = _prepare(console, service, table), time.monotonic()
            with console.serve() as server:
                _interrupt_all(server.url, token, crashes, {"http": service.write, "sql": table.write})
                outcomes = _outcomes_at_rest(console)
        applied = {row["number"] for row in service.rows} | {row[0] for row in table.run("SELECT number FROM orders")}
    settled = {number: outcome for number, outcome in outcomes.items() if outcome in ("completed", "not_started")}
    wrong = [number for number, outcome in settled.items() if (outcome == "completed") != (number in applied)]
    reads = f"{service.reads.total() - service.reads[200]} of {service.reads.total()} HTTP reads failed"
    print(f"{len(applied)} of {ACTIONS} had landed; {reads}; {time.monotonic() - started:.0f} s", file=sys.stderr)
    yield Ratio("settled with no person", len(settled), ACTIONS, "actions", at_least=0.99)
    yield Ratio("settled wrongly", len(wrong), ACTIONS, "actions", at_most=0)


@contextmanager
def _running(service: Service, table: Table) -> Iterator[None]:
    over = threading.Event()
    threads = [threading.Thread(target=service.serve_forever), threading.Thread(target=table.falter, args=[over])]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        over.set()
        service.shutdown()
        for thread in threads:
            thread.join()


def _prepare(console: Console, service: Service, table: Table) -> str:
    policy = console.home.with_name("policy.toml")
    policy.write_text(
        POLICY.format(http=f"http://127.0.0.1:{service.server_port}", sql=table.reader_url, fields=FIELDS)
    )
    console.ok("policy", "apply", policy)
    return str(console.ok("token", "add", "workers", "--kind", "worker").strip())


def _interrupt_all(url: str, token: str, crashes: list[Crash], write: dict[str, Callable[[Crash, str], None]]) -> None:
    def work(crash: Crash) -> None:
        process = {"Recovery-Process": secrets.token_hex(16)}
        call = {"action": "order", "tool": crash.tool, "arguments": {"number": crash.number}}
        opening = [_record(crash, 1, "run.started"), _record(crash, 2, "action.dispatched", **call)]
        asked_at = time.monotonic()
        permit = api.post("permits", json=opening, headers=process).raise_for_status().json()
        # A worker never sends after its permit has run out.
        if crash.sends and time.monotonic() < asked_at + permit["send_within"]:
            writes.append(destination.submit(write[crash.tool], crash, permit["stamp"]))
        if crash.reports_a_timeout:
            doubt = _record(crash, 3, "action.uncertain", action="order", error="timed out")
            api.post("records", json=[doubt], headers=process).raise_for_status()

    writes: list[Any] = []
    signed = {"Authorization": f"Bearer {token}"}
    with (
        httpx.Client(base_url=f"{url}/api/v1/", headers=signed, timeout=120, trust_env=False) as api,
        ThreadPoolExecutor(len(crashes)) as destination,
        ThreadPoolExecutor(WORKERS) as workers,
    ):
        list(workers.map(work, crashes))
    for each in writes:
        each.result()


def _record(crash: Crash, seq: int, type: str, **fields: object) -> dict[str, object]:
    at = datetime.now(UTC).isoformat()
    return {"workflow": "settle", "run": str(crash.number), "seq": seq, "type": type, "at": at, **fields}


def _outcomes_at_rest(console: Console) -> dict[int, str]:
    """A flagged action needs a person, whatever its outcome."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        time.sleep(15)
        actions = {int(run["run"]): run["actions"][0] for run in console.json("runs")["runs"]}
        outcomes = {number: "flagged" if each["flags"] else each["outcome"] for number, each in actions.items()}
        if not {"in_flight", "outcome_unknown"} & set(outcomes.values()) or time.monotonic() > deadline:
            return outcomes
