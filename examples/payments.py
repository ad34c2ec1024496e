"""A small payment service with a durable ledger. It does not deduplicate, so a repeated refund is paid twice.

Run it with `python -m examples.payments --port 0 --ledger FILE`, or in a test with `serve`.
"""

import argparse
import json
import secrets
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit
from urllib.request import ProxyHandler, Request, build_opener

Refund = dict[str, Any]

ACCOUNT = "acct_example_shop"
PAGE_SIZE = 100
MAX_REQUEST_BYTES = 10_000
TIMEOUT_SECONDS = 10

_COLUMNS = ("id", "order_id", "amount_cents", "currency", "stamp", "status", "created")
_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta http-equiv="refresh" content="2"><title>Payments ledger</title>
<style>
  :root {{ color-scheme: light dark; font: 15px system-ui }} body {{ margin: 2rem }}
  table {{ border-collapse: collapse }}
  th, td {{ padding: .4rem 1rem; text-align: left; border-bottom: 1px solid #8884 }}
</style>
<h1>Payments ledger</h1><p>Refunds paid: {count}. This service pays every request, repeated or not.</p>
<table><tr><th>Refund<th>Order<th>Amount<th>Paid at<th>Stamp</tr>{rows}</table></html>
"""


class Ledger:
    """The refunds that were paid and the keys that may ask for one, in a SQLite file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._run(f"CREATE TABLE IF NOT EXISTS refunds (number INTEGER PRIMARY KEY, {', '.join(_COLUMNS)})")
        self._run("CREATE TABLE IF NOT EXISTS keys (key TEXT PRIMARY KEY, revoked INTEGER)")

    def new_key(self) -> str:
        self._run("INSERT INTO keys VALUES (?, 0)", key := f"key_{secrets.token_hex(12)}")
        return key

    def accepts(self, key: str) -> bool:
        return bool(self._run("SELECT 1 FROM keys WHERE key = ? AND NOT revoked", key))

    def set_revoked(self, revoked: bool) -> list[str]:
        """Of every key that has been issued so far. Gives them."""
        return [key for (key,) in self._run("UPDATE keys SET revoked = ? RETURNING key", revoked)]

    def clear(self) -> None:
        self._run("DELETE FROM refunds")
        self._run("DELETE FROM keys")

    def add(self, order_id: str, amount_cents: int, currency: str = "EUR", stamp: str | None = None) -> Refund:
        created = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        row = (f"re_{secrets.token_hex(5)}", str(order_id), amount_cents, currency, stamp, "succeeded", created)
        self._run(f"INSERT INTO refunds ({', '.join(_COLUMNS)}) VALUES (?, ?, ?, ?, ?, ?, ?)", *row)
        return dict(zip(_COLUMNS, row, strict=True))

    def refunds(
        self, *, stamp: str | None = None, order_id: str | None = None, after: str | None = None, limit: int = -1
    ) -> list[Refund]:
        """Oldest first."""
        tests = {
            "stamp = ?": stamp,
            "order_id = ?": order_id,
            "number > (SELECT number FROM refunds WHERE id = ?)": after,
        }
        given = {test: str(value) for test, value in tests.items() if value is not None}
        statement = (
            f"SELECT {', '.join(_COLUMNS)} FROM refunds WHERE {' AND '.join(given) or 1} ORDER BY number LIMIT ?"
        )
        return [dict(zip(_COLUMNS, row, strict=True)) for row in self._run(statement, *given.values(), limit)]

    def _run(self, statement: str, *values: object) -> list[Any]:
        with closing(sqlite3.connect(self._path, timeout=TIMEOUT_SECONDS, isolation_level=None)) as connection:
            return connection.execute(statement, values).fetchall()


class PaymentService(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, ledger: Path, port: int = 0, *, needs_key: bool = False) -> None:
        self.ledger, self.needs_key = Ledger(ledger), needs_key
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"


class _Handler(BaseHTTPRequestHandler):
    server: PaymentService
    timeout = TIMEOUT_SECONDS

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        if url.path == "/":
            self._send(200, _page(self.server.ledger.refunds()), "text/html; charset=utf-8")
        elif url.path == "/account":
            self._send(200, json.dumps({"id": ACCOUNT}))
        elif url.path == "/refunds":
            self._list(dict(parse_qsl(url.query, keep_blank_values=True)))
        else:
            self._refuse(404, "no such path")

    def do_POST(self) -> None:
        if self.path == "/keys":  # Stands in for an identity provider.
            return self._send(201, json.dumps({"key": self.server.ledger.new_key()}))
        if self.path != "/refunds":
            return self._refuse(404, "no such path")
        try:
            fields = self._refund_fields()
        except ValueError as error:
            return self._refuse(400, str(error))
        key = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if (key or self.server.needs_key) and not self.server.ledger.accepts(key):
            return self._refuse(401, "the key is missing, unknown or revoked")
        stamp = self.headers.get("Idempotency-Key", "").strip('"') or None
        return self._send(201, json.dumps(self.server.ledger.add(*fields, stamp)))

    def _refund_fields(self) -> tuple[str, int, str]:
        length = int(self.headers.get("Content-Length", 0))
        if not 0 < length <= MAX_REQUEST_BYTES:
            raise ValueError(f"the body must be 1 to {MAX_REQUEST_BYTES} bytes")
        body = json.loads(self.rfile.read(length))
        if not isinstance(body, dict):
            raise ValueError("the body must be a JSON object")
        order_id, amount_cents, currency = body.get("order_id"), body.get("amount_cents"), body.get("currency", "EUR")
        if type(order_id) not in (str, int) or order_id == "" or not str(order_id).isprintable():
            raise ValueError("order_id must be text or a whole number")
        if type(amount_cents) is not int or not 0 < amount_cents < 10**12:
            raise ValueError("amount_cents must be a whole number above zero, of at most 12 digits")
        if not isinstance(currency, str) or len(currency) != 3 or not currency.isalpha():
            raise ValueError("currency must be three letters")
        return str(order_id), amount_cents, currency

    def _list(self, query: dict[str, str]) -> None:
        given = query.pop("limit", str(PAGE_SIZE))
        limit = int(given) if given.isdecimal() and len(given) < 10 else 0
        if query.keys() - {"stamp", "order_id", "after"} or not 0 < limit <= PAGE_SIZE:
            return self._refuse(400, f"the parameters are stamp, order_id, after and limit (1 to {PAGE_SIZE})")
        refunds = self.server.ledger.refunds(**query, limit=limit + 1)
        return self._send(200, json.dumps({"data": refunds[:limit], "has_more": len(refunds) > limit}))

    def _refuse(self, status: int, reason: str) -> None:
        self._send(status, json.dumps({"error": reason}))

    def _send(self, status: int, text: str, content_type: str = "application/json") -> None:
        body = text.encode()
        with suppress(ConnectionError):  # The caller may have been killed; its refund stands.
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """The ledger is the log."""


def _page(refunds: list[Refund]) -> str:
    def row(each: Refund) -> str:
        amount = f"{each['amount_cents'] / 100:.2f} {each['currency']}"
        cells = (each["id"], each["order_id"], amount, each["created"], each["stamp"] or "none")
        return "<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in cells) + "</tr>"

    return _PAGE.format(count=len(refunds), rows="".join(map(row, reversed(refunds))))


@contextmanager
def serve(ledger: Path, port: int = 0) -> Iterator[PaymentService]:
    """The service on a thread of this process. It has `url` and `ledger`."""
    with PaymentService(ledger, port) as service:
        threading.Thread(target=service.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield service
        finally:
            service.shutdown()


def new_key(url: str) -> str:
    return str(_call(Request(f"{url}/keys", method="POST"))["key"])


def refund(url: str, order_id: str | int, amount_cents: int, stamp: str | None = None, *, key: str = "") -> Refund:
    """Pay a refund. Its `id` is the receipt."""
    headers = {"Content-Type": "application/json"} | ({"Idempotency-Key": stamp} if stamp else {})
    headers |= {"Authorization": f"Bearer {key}"} if key else {}
    body = json.dumps({"order_id": order_id, "amount_cents": amount_cents}).encode()
    return _call(Request(f"{url}/refunds", body, headers))


def list_refunds(url: str, **filters: str | int) -> list[Refund]:
    """The ledger, oldest first, or the part of it with that `order_id` or `stamp`."""
    page = _call(Request(f"{url}/refunds?{urlencode(filters)}"))
    refunds: list[Refund] = page["data"]
    while page["has_more"]:
        page = _call(Request(f"{url}/refunds?{urlencode(filters | {'after': refunds[-1]['id']})}"))
        refunds += page["data"]
    return refunds


def _call(request: Request) -> dict[str, Any]:
    with build_opener(ProxyHandler({})).open(request, timeout=TIMEOUT_SECONDS) as reply:
        return dict(json.load(reply))


def destination_toml(url: str, *, name: str = "payments", settle: str = "5s") -> str:
    """This service as a destination in policy."""
    return f"""
[destinations.{name}]
kind = "http"
url = "{url}"
settle = "{settle}"
retention = "forever"
control = {{ path = "/account", expect = {{ id = "{ACCOUNT}" }} }}
promise = {{ by = "the example payment service", covers_server_errors = true }}
"""


def lookup_toml(workflow: str, *, tool: str = "issue_refund") -> str:
    """The `lookup` table for a tool `(order_id, amount_cents)`. The tool's own table must name the destination."""
    return f"""
[workflows.{json.dumps(workflow)}.tools.{json.dumps(tool)}.lookup]
by_stamp = "/refunds?stamp={{stamp}}"
by_fields = "/refunds?order_id={{arguments.order_id}}"
items = "data"
paging = {{ style = "after", more = "has_more", parameter = "after" }}
id = "id"
stamp = "stamp"
time = "created"
status = "status"
statuses = {{ succeeded = "found" }}
business_fields = ["order_id"]
match = {{ order_id = "order_id", amount_cents = "amount_cents" }}
"""


def main() -> None:
    parser = argparse.ArgumentParser(description="A payment service that pays every refund it is asked for.")
    parser.add_argument("--port", type=int, default=0, help="0 picks a free one")
    parser.add_argument("--ledger", type=Path, required=True, help="a SQLite file, made if it is not there")
    parser.add_argument(
        "--needs-key", action="store_true", help="refuse a refund with no key, as it does a revoked one"
    )
    options = parser.parse_args()
    try:
        service = PaymentService(options.ledger, options.port, needs_key=options.needs_key)
    except (OSError, OverflowError, sqlite3.Error) as error:
        parser.error(f"cannot start on port {options.port} with the ledger {options.ledger}: {error}")
    with service, suppress(KeyboardInterrupt):
        print(service.url, flush=True)
        service.serve_forever()


if __name__ == "__main__":
    main()
