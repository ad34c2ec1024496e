"""A console that workers can use, and the lightest possible worker, so that a figure is the server's."""

import json
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlsplit

from tests.support.console import Console

WORKFLOW = "refunds"
POLICY = f"""
[workflows.{WORKFLOW}]
versions = ["1"]
permissions = ["payments.refund"]

[workflows.{WORKFLOW}.tools.issue_refund]
permission = "payments.refund"
"""
PATIENCE_SECONDS = 120


@contextmanager
def serving_workers(console: Console) -> Iterator[tuple[str, str]]:
    """Its address, and a worker's token."""
    policy = console.home.with_name("policy.toml")
    policy.write_text(POLICY)
    console.ok("policy", "apply", policy)
    token = console.ok("token", "add", "agent", "--kind", "worker").strip()
    with console.serve() as server:
        yield server.url, token


def completed_actions(console: Console) -> int:
    return sum(action["outcome"] == "completed" for run in console.json("runs")["runs"] for action in run["actions"])


class Line:
    """One connection that stays open. Any answer but 200 is an error."""

    def __init__(self, url: str, authorization: str) -> None:
        self._connection = HTTPConnection(urlsplit(url).netloc, timeout=PATIENCE_SECONDS)
        self._headers = {"Authorization": authorization, "Content-Type": "application/json"}

    def post(self, path: str, body: object, headers: Mapping[str, str] | None = None) -> Any:
        self._connection.request("POST", path, json.dumps(body).encode(), {**self._headers, **(headers or {})})
        reply = self._connection.getresponse()
        content = reply.read()
        if reply.status != 200:
            raise RuntimeError(f"{path} answered {reply.status}: {content[:300]!r}")
        return json.loads(content)

    def close(self) -> None:
        self._connection.close()


class Agent:
    """One run, sent as the client sends it: a receipt travels with the next request."""

    def __init__(self, line: Line, run: str) -> None:
        self._line, self._run, self._process = line, run, secrets.token_hex(16)
        self._queue: list[dict[str, object]] = []
        self.seq = 0
        self.add("run.started", workflow_version="1")
        self.flush()

    def add(self, type: str, **fields: object) -> None:
        self.seq += 1
        place = {"workflow": WORKFLOW, "run": self._run, "seq": self.seq, "at": datetime.now(UTC).isoformat()}
        self._queue.append({**place, "type": type, **fields})

    def refund(self, *, ask: bool = True) -> None:
        """Without asking, it only reports the call."""
        order = f"{self._run}-{self.seq}"
        key, arguments, result = f"refund:{order}", {"order_id": order, "amount_cents": 4900}, {"id": f"re_{order}"}
        self.add("action.dispatched", action=key, tool="issue_refund", arguments=arguments)
        if ask and (permit := self._send("permits"))["answer"] != "go":
            raise RuntimeError(f"{key} was not permitted: {permit['reason']}")
        self.add("action.completed", action=key, dispatch=self.seq, receipt=result, result=result)

    def flush(self) -> None:
        self._send("records")

    def _send(self, route: str) -> Any:
        records, self._queue = self._queue, []
        return self._line.post(f"/api/v1/{route}", records, {"Recovery-Process": self._process})
