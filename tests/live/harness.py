"""A real console, a real payment service, and real agent processes. Ask for the `stage` fixture.

def test_a_killed_agent_pays_once(stage):
    stage.killed("-m", "examples.live_agent", "start", 1042, "--kill-at", "after-effect", *stage.options)
    stage.resume("order-1042")
    stage.finish("-m", "examples.live_agent", "work", "--grants", 1, *stage.options)
    assert len(stage.paid()) == 1
"""

import itertools
import json
import signal
import subprocess
import sys
import textwrap
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import httpx

import recovery_client
from examples import payments
from tests.support.console import Console, is_console_variable
from tests.support.processes import PATIENCE_SECONDS, Process, wait_for

ROOT = Path(__file__).parents[2]
PERMISSIONS = ["email.send", "payments.refund"]
RULES = {
    "versions": ["3", "4"],
    "permissions": PERMISSIONS,
    "stale_after": "2s",
    "startup_grace": "1s",
    "action_timeout": "3s",
}
# For a test in which no worker dies, so that a slow machine cannot make one look dead.
PATIENT = {"stale_after": "10m", "action_timeout": "10m"}

# One start of Django, where the commands would need four.
_SET_UP = """
import django
django.setup()
from recovery.models import Role, Token
from recovery.services.accounts import COMMAND_LINE, add_user
from recovery.services.tokens import add_token
add_user(actor=COMMAND_LINE, name="pat", password="correct horse battery", roles=list(Role))
print(add_token(actor=COMMAND_LINE, name="pat", kind=Token.Kind("user"), user="pat"))
print(add_token(actor=COMMAND_LINE, name="agents", kind=Token.Kind("worker")))
"""


class Site:
    """One `serve`, shared by many tests. Pat has every role."""

    def __init__(self, console, stack, url=None):
        """With a `url`, something else serves it."""
        self.console, self.url = console, url
        self.numbers = itertools.count(1)
        if not url:
            self._serving = stack.enter_context(ExitStack())
            self.server = self._serving.enter_context(self.console.serve())
            self.url = self.server.url
        env = self.console.env | {"DJANGO_SETTINGS_MODULE": "console.settings"}
        made = subprocess.run([sys.executable, "-c", _SET_UP], env=env, cwd=ROOT, capture_output=True, text=True)
        assert made.returncode == 0, made.stderr
        person, self.token = made.stdout.split()
        self._http = stack.enter_context(
            httpx.Client(
                base_url=f"{self.url}/api/v1",
                headers={"Authorization": f"Bearer {person}", "Connection": "close"},
                timeout=PATIENCE_SECONDS,
                trust_env=False,
            )
        )

    def request(self, method, path, **options):
        return self._http.request(method, path, **options)

    def get(self, path, **query):
        return _ok(self.request("GET", path, params=query))

    def post(self, path, **body):
        return _ok(self.request("POST", path, json=body))

    @contextmanager
    def outage(self):
        self._serving.close()
        try:
            yield
        finally:
            self.server = self._serving.enter_context(self.console.serve(self.url.removeprefix("http://")))


@contextmanager
def site(folder, **env):
    with ExitStack() as stack:
        yield Site(Console(folder / "home", RECOVERY_SWEEP_SECONDS=0.25, **env), stack)


@contextmanager
def site_on(running):
    """On a `tests.support.stack.Stack`."""
    with ExitStack() as stack:
        yield Site(running.console, stack, running.url)


def _ok(reply):
    assert reply.is_success, f"{reply.request.url}: {reply.status_code} {reply.text}"
    return reply.json()


class Stage:
    """One test's share of a site: a workflow, a payment service, a spool and the processes that it starts."""

    def __init__(self, site, folder, stack):
        self.site, self.folder, self._stack = site, folder, stack
        self.workflow = f"refunds-{next(site.numbers)}"
        self._gone = set()  # Runs whose processes were reported to have ended, with no decision since.
        # In a shared ledger, another test's refund of the same order would keep a look-up from proving absence.
        self.payments = stack.enter_context(payments.serve(folder / "stage-ledger.sqlite"))
        self.payments_url = self.payments.url
        self.options = ["--workflow", self.workflow, "--payments", self.payments_url]
        self.spool = folder / "spool"
        self.env = {name: value for name, value in site.console.env.items() if not is_console_variable(name)} | {
            "RECOVERY_URL": site.url,
            "RECOVERY_TOKEN": site.token,
            "RECOVERY_SPOOL": str(self.spool),
            "WORKFLOW": self.workflow,
            "PAYMENTS_URL": self.payments_url,
            "PYTHONUNBUFFERED": "1",
            "NO_PROXY": "127.0.0.1",
        }
        self.policy()

    def policy(self, *, approval=False, lookup=True, tools=None, **rules):
        """`rules` replace the workflow's; `tools` add to issue_refund, notify_customer and read_order."""
        refund = {"permission": "payments.refund", "destination": "payments", "approval": approval}
        usual = {"issue_refund": refund, "notify_customer": {"permission": "email.send"}}
        tables = {"": RULES | rules} | {
            f".tools.{json.dumps(name)}": table
            for name, table in (usual | {"read_order": {"read_only": True}} | (tools or {})).items()
        }
        text = "".join(
            f"[workflows.{self.workflow}{suffix}]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in table.items())
            for suffix, table in tables.items()
        )
        text += payments.destination_toml(self.payments_url, settle="0.2s")
        self.site.post("/policy", text=text + (payments.lookup_toml(self.workflow) if lookup else ""))

    def client(self, **options):
        """A client in the test's own process."""
        console = recovery_client.Console(self.site.url, self.site.token, **{"spool_folder": self.spool} | options)
        self._stack.callback(console.close)
        return console

    def start(self, *words, **env):
        """`python WORDS` in the background. It is killed when the test ends."""
        log = self.folder / f"agent-{next(self.site.numbers)}.log"
        env = self.env | {name: str(value) for name, value in env.items()}
        process = Process([sys.executable, *words], log, stop_signal=signal.SIGKILL, env=env, cwd=ROOT)
        return self._stack.enter_context(process)

    def script(self, *parts):
        """The words that run this source."""
        return "-c", "\n".join(map(textwrap.dedent, parts))

    def finish(self, *words, **env):
        """The output of a process that must succeed."""
        return ended(self.start(*words, **env), 0)

    def killed(self, *words, **env):
        """The output of a process that must die of SIGKILL."""
        return ended(self.start(*words, **env), -signal.SIGKILL)

    def paid(self, order_id=None):
        return self.payments.ledger.refunds(order_id=order_id)

    def runs(self, **filters):
        return self.site.get("/runs", workflow=self.workflow, limit=500, **filters)["results"]

    def run(self, name):
        """The run as the people's API shows it, once there is one."""
        (row,) = wait_for(lambda: self.runs(name=name), f"run {name}")
        return self.site.get(f"/runs/{row['id']}")

    def records(self, name, **filters):
        return self.site.get(f"/runs/{self.run(name)['id']}/records", limit=500, **filters)["results"]

    def outcomes(self, name):
        return {action["action"]: action["outcome"] for action in self.run(name)["actions"]}

    def wait(self, name, condition=lambda run: True, **fields):
        """The run, once it meets the condition and has these fields, as in `wait(name, state="completed")`."""

        def met():
            run = self.run(name)
            if name in self._gone and run.get("state") == "running":
                self.report_gone(name)  # A request that was on its way at the kill arrived after the report.
            return run if run.items() >= fields.items() and condition(run) else None

        try:
            return wait_for(met)
        except TimeoutError:
            run = self.run(name)
            checks = {name: check["reasons"] for name, check in run["checks"].items() if check["reasons"]}
            answers = [action["lookups"][-1:] for action in run["actions"]]
            raise AssertionError(f"{name} is {run['state']}: {checks}; {run['grant']}; {answers}") from None

    def decide(self, name, decision, **body):
        """Such as "stop", "new-run", "dispose" or "approval/deny", on the run as it stands."""
        self._gone.discard(name)

        def attempt():
            run = self.run(name)
            order = {"version": run["version"], "reason": "Checked by hand", **body}
            reply = self.site.request("POST", f"/runs/{run['id']}/{decision}", json=order)
            return None if reply.status_code == 409 and reply.json()["code"] == "stale" else _ok(reply)

        return wait_for(attempt, decision)

    def ready(self, name):
        """Wait until the worker counts as gone and look-ups have settled every doubt."""

        def hurry(run):
            # The console spaces its questions seconds apart. An operator can ask sooner.
            for action in run["actions"]:
                if action["outcome"] == "outcome_unknown":
                    self.site.request("POST", f"/runs/{run['id']}/ask-again", json={"action": action["action"]})
            return run["verdict"] == "ready"

        return self.wait(name, hurry)

    def resume(self, name):
        self.ready(name)
        return self.decide(name, "resume", objective_applies=True)["run"]

    def awaited(self, name):
        """The key of the action that waits for an approver, once there is one."""
        run = self.wait(name, lambda run: any(action["request"] for action in run["actions"]))
        return next(action["action"] for action in run["actions"] if action["request"])

    def approve(self, name, **body):
        return self.decide(name, "approval/grant", action=self.awaited(name), **body)

    def deny(self, name):
        return self.decide(name, "approval/deny", action=self.awaited(name))

    def report_gone(self, *names):
        """The orchestrator's word that these runs' processes have ended, which saves waiting out their silence."""
        self._gone.update(names)
        report = {"workflow": self.workflow, "type": "orchestrator.state", "state": "stopped"}
        records = [report | {"run": name, "at": datetime.now(UTC).isoformat()} for name in names]
        headers = {"Authorization": f"Bearer {self.site.token}"}
        _ok(self.site.request("POST", "/records", json=records, headers=headers))


@contextmanager
def stage(site, folder):
    with ExitStack() as stack:
        yield Stage(site, folder, stack)


def ended(process, status):
    """The output of a process that must end with this status."""
    try:
        found = process.popen.wait(2 * PATIENCE_SECONDS)
    except subprocess.TimeoutExpired:
        found = "no end"
    assert found == status, f"{found}, not {status}:\n{process.output}"
    return process.output
