"""Agents, their payment service and an approver at work on a console, and the judgement of what came of it."""

import secrets
import signal
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

from examples import payments
from tests.faults import agent
from tests.support.console import is_console_variable
from tests.support.processes import PATIENCE_SECONDS, Process

ROOT = Path(__file__).parents[2]
AGENTS = 3
RECOVERY_SECONDS = 420  # A killed Celery worker's lease lasts 90 s, and its backlog is still to do then.


@dataclass(frozen=True)
class Report:
    counts: dict[str, int]
    problems: list[str]


@contextmanager
def load(site, folder):
    """`site` has the console's `url`, and a `console` that runs commands on its store."""
    folder.mkdir()
    with ExitStack() as cleanup:
        yield Load(site, folder, cleanup)


class Load:
    def __init__(self, site, folder, cleanup):
        self.console, self.folder, self.decisions = site.console, folder, []
        service = cleanup.enter_context(payments.serve(folder / "ledger.sqlite"))
        self.ledger = service.ledger
        person, token = self._set_up(service.url)
        headers = {"Authorization": f"Bearer {person}", "Connection": "close"}
        options = {"headers": headers, "timeout": PATIENCE_SECONDS, "trust_env": False}
        self.http = cleanup.enter_context(httpx.Client(base_url=f"{site.url}/api/v1", **options))
        env = {name: value for name, value in self.console.env.items() if not is_console_variable(name)}
        env |= {"RECOVERY_URL": site.url, "RECOVERY_TOKEN": token, "NO_PROXY": "127.0.0.1"}
        self.agents = []
        for name in (f"agent{number}" for number in range(AGENTS)):
            command = [sys.executable, "-m", agent.__name__, name, folder, service.url]
            process = Process(command, folder / f"{name}.log", stop_signal=signal.SIGKILL, env=env, cwd=ROOT)
            self.agents.append(cleanup.enter_context(process))
        self._over = threading.Event()
        approver = threading.Thread(target=self._keep_approving)
        approver.start()
        cleanup.callback(approver.join)
        cleanup.callback(self._over.set)

    def _set_up(self, payments_url):
        (self.folder / "policy.toml").write_text(agent.policy(payments_url))
        self.console.ok("policy", "apply", self.folder / "policy.toml")
        roles = "--role", "approver", "auditor", "--see-arguments"
        self.console.ok("user", "add", "pat", *roles, "--password-stdin", stdin=secrets.token_urlsafe(20))
        kinds = {"pat": "user", "agents": "worker"}
        return [self.console.ok("token", "add", name, "--kind", kind).strip() for name, kind in kinds.items()]

    def _keep_approving(self):
        """The only person. They give the approvals that policy asks for, and mend nothing."""
        while not self._over.wait(0.5):
            with suppress(httpx.HTTPError):
                for action in self._get("/queues/approvals")["results"]:
                    run, reason = f"/runs/{action['run']['id']}", f"Decision {secrets.token_hex(4)}"
                    order = {"action": action["action"], "version": self._get(run)["version"], "reason": reason}
                    if self.http.post(f"{run}/approval/grant", json=order).is_success:
                        self.decisions.append(reason)

    def _get(self, address, **query):
        return self.http.get(address, params=query or None).raise_for_status().json()

    def _all(self, address, **query):
        page = self._get(address, limit=500, **query)
        yield from page["results"]
        while page["next"]:
            page = self._get(page["next"])
            yield from page["results"]

    @property
    def paid(self):
        return len(self.ledger.refunds())

    @property
    def turned_away(self):
        """How often an agent has found the console unable to answer."""
        return sum(each.output.count("The console gave no answer") for each in self.agents)

    def judge(self):
        """Starts no more runs, and waits for those in hand to finish by themselves."""
        (self.folder / "enough").touch()
        started = time.monotonic()
        while (waiting := self._unfinished()) and time.monotonic() < started + RECOVERY_SECONDS:
            time.sleep(1)
        seconds = round(time.monotonic() - started)
        runs, log = list(self._all("/runs")), [each for each in self._all("/audit") if not each["refused"]]
        notes = (path.read_text().splitlines() for path in self.folder.glob("*.acknowledged"))
        acknowledged = {line for lines in notes for line in lines}
        stored = {
            f"{run['name']} {record['epoch']} {record['seq']} {record['type']}"
            for run in runs
            for record in self._all(f"/runs/{run['id']}/records")
        }
        logged, kinds = Counter(each["detail"].get("reason") for each in log), Counter(each["kind"] for each in log)
        paid = Counter(refund["order_id"] for refund in self.ledger.refunds())
        orders = sorted({*paid, *(run["name"] for run in runs)})
        checks = {words: self.console.run(*words.split()) for words in ("rebuild", "audit check")}
        problems = [
            *waiting,
            *(f"the acknowledged record {each} is lost" for each in sorted(acknowledged - stored)),
            *(f"{each} is in the log {logged[each]} times" for each in self.decisions if logged[each] != 1),
            *(f"order {order} was paid {paid[order]} times" for order in orders if paid[order] != 1),
            *(f"`{words}` failed: {done.stdout}{done.stderr}" for words, done in checks.items() if done.returncode),
        ]
        counts = {
            "runs": len(runs),
            "acknowledged records": len(acknowledged),
            "acknowledged decisions": len(self.decisions),
            "doubts settled by look-ups": kinds["action.looked_up"],
            "resumes by policy": kinds["run.resumed"],
            "requests sent again": self.turned_away,
        }
        problems += [f"there were no {name}" for name, count in counts.items() if not count and "again" not in name]
        return Report(counts | {"seconds to finish afterwards": seconds}, problems)

    def _unfinished(self):
        busy = [f"{each.log.stem} is still busy" for each in self.agents if "starts no more runs" not in each.output]
        try:
            runs = [each for each in self._all("/runs") if each["state"] != "completed"]
            doubts = list(self._all("/queues/unknown"))
        except httpx.HTTPError as error:
            return [f"the console does not answer: {error}"]
        return [
            *busy,
            *(f"run {each['name']} is {each['state']}: {each['blockers']}" for each in runs),
            *(f"{each['action']} is queued as {each['outcome']} {each['flags']}" for each in doubts),
        ]
