"""A drill's side of the HTTP API, which is the same for a throwaway console and a running one."""

import time
from datetime import UTC, datetime
from typing import Any

import httpx
import msgspec

from recovery.domain.drills.observed import SeenRun
from recovery.domain.drills.report import Report
from recovery.domain.errors import BadInput, Refused
from recovery.domain.values import JsonObject

PATIENCE_SECONDS = 60
TRIES = 5


class ConsoleTrouble(Refused):
    """The console cannot be used. Its plain refusals of a decision are `Refused` alone."""


class Api:
    def __init__(self, http: httpx.Client, url: str, token: str) -> None:
        if not (token.isascii() and token.isprintable()):
            raise BadInput("the drill's token holds characters that no token has")
        self.url, self._http, self._token = url.rstrip("/"), http, token

    def holding(self, token: str) -> "Api":
        return Api(self._http, self.url, token)

    def get(self, path: str, **query: str) -> Any:
        return self._request("GET", path, params=query)

    def post(self, path: str, body: object) -> Any:
        return self._request("POST", path, content=msgspec.json.encode(body))

    def _request(self, method: str, path: str, **options: Any) -> Any:
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        try:
            for _ in range(TRIES):
                reply = self._http.request(method, f"{self.url}/api/v1/{path}", headers=headers, **options)
                if reply.status_code not in (429, 503):
                    break
                time.sleep(1)
            body = reply.json()
            if reply.is_success:
                return body
            code, detail = body["code"], body["detail"]
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise ConsoleTrouble("unreachable", f"cannot reach the console at {self.url}: {error}") from None
        except (ValueError, KeyError, TypeError):
            raise ConsoleTrouble("no_console", f"{self.url} answered {reply.status_code}, not as a console") from None
        raise Refused(code, detail) if reply.status_code == 409 else ConsoleTrouble(code, f"the console says: {detail}")


class DrillDesk:
    def __init__(self, api: Api, workflow: str, version: str) -> None:
        opened = api.post("drills", {"workflow": workflow, "version": version})
        self.api, self.path = api.holding(opened["token"]), f"drills/{opened['id']}"
        self.page = api.url + opened["url"]
        self.reported = False

    def report(self, report: Report) -> None:
        self.api.post(f"{self.path}/report", report)
        self.reported = True

    def abandon(self, reason: str) -> None:
        self.api.post(f"{self.path}/abandon", {"reason": reason})


class TrialDesk:
    """A trial has a workflow name and a copy of the policy to itself."""

    def __init__(self, drill: DrillDesk, changes: JsonObject) -> None:
        opened = drill.api.post(f"{drill.path}/trials", {"policy": changes})
        self.url, self.workflow, self.worker_token = drill.api.url, opened["workflow"], opened["worker_token"]
        self.policy: JsonObject = opened["policy"]
        self._api, self._path = drill.api, f"{drill.path}/trials/{opened['number']}"
        self._ids: dict[str, int] = {}

    def change_policy(self, **changes: object) -> None:
        self.policy = self._api.post(f"{self._path}/policy", changes)["policy"]

    def run(self, name: str) -> SeenRun:
        if name not in self._ids:
            rows = self._api.get("runs", workflow=self.workflow)["results"]
            self._ids |= {row["name"]: row["id"] for row in rows}
        if name not in self._ids:
            raise ConsoleTrouble("not_found", f"the console has no run {name} of {self.workflow}")
        return msgspec.convert(self._api.get(f"runs/{self._ids[name]}"), SeenRun)

    def decide(self, run: SeenRun, decision: str, reason: str, **fields: object) -> None:
        for tries_left in reversed(range(TRIES)):
            try:
                self._api.post(f"runs/{run.id}/{decision}", {"version": run.version, "reason": reason, **fields})
                return
            except Refused as refusal:
                if refusal.code != "stale" or not tries_left:
                    raise
            run = self.run(run.name)

    def report_gone(self, name: str) -> None:
        """The drill is the run's orchestrator, and knows that its process is dead. That saves `stale_after`."""
        record = {"workflow": self.workflow, "run": name, "type": "orchestrator.state", "state": "stopped"}
        self._api.holding(self.worker_token).post("records", [record | {"at": datetime.now(UTC)}])
