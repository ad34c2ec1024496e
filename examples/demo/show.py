"""What happens once the operator has signed in. Django must have started before this is imported."""

import os
import signal
import subprocess
import sys
import time
from contextlib import nullcontext
from datetime import UTC, datetime

import httpx

from examples.demo import agent, drill, processes, seeding
from examples.demo.ledger import SLOW_SECONDS
from examples.demo.processes import DemoFailed
from examples.demo.stage import KILLED_ORDER, Demo
from recovery.domain.times import format_time
from recovery.models import Role, Token, User

REPORT_SECONDS = 60


def play(demo: Demo, *, with_drill: bool) -> None:
    """Goes on until Ctrl-C, or until a process fails."""
    with drill.drilling(demo, seeding.add_token(Token.Kind.DRILL, drill.WORKFLOW)) if with_drill else nullcontext():
        _tell_the_story(demo)


def _tell_the_story(demo: Demo) -> None:
    worker, monitor = (seeding.add_token(kind, agent.WORKFLOW) for kind in (Token.Kind.WORKER, Token.Kind.MONITOR))
    say = demo.narrator.say
    _wait_for_the_operator(demo)

    seeding.import_runs(demo.checkpoints.parent)
    say(f"Imported order-{KILLED_ORDER}. The payment service will take {SLOW_SECONDS} s to tell Celery if it was paid.")

    say(f"A live agent is starting {agent.RUN}, which has {len(agent.ORDERS)} orders to refund.")
    if (status := _run_agent(demo, "start", worker)) != -signal.SIGKILL:
        raise DemoFailed(f"the live agent ended before it could be killed, with status {status}")
    say(
        f"SIGKILL! The agent died before it recorded the receipt for order {agent.FATAL_ORDER}. Celery will look it up."
    )
    _report_the_death(demo, monitor)

    raise DemoFailed(f"the worker stopped by itself, with status {_run_agent(demo, 'work', worker)}")


def _wait_for_the_operator(demo: Demo) -> None:
    while not User.objects.filter(username=Role.OPERATOR.value, last_login__isnull=False).exists():
        _require_the_console(demo)
        time.sleep(processes.GLANCE_SECONDS)


def _require_the_console(demo: Demo) -> None:
    if (status := demo.server.exit_status()) is not None:
        raise DemoFailed(f"the console stopped by itself, with status {status}")


def _run_agent(demo: Demo, verb: str, token: str) -> int:
    """Relays what it prints, and gives its exit status."""
    env = os.environ | {
        "RECOVERY_URL": demo.url,
        "RECOVERY_TOKEN": token,
        "RECOVERY_SPOOL": str(demo.folder / "spool"),
        "no_proxy": "127.0.0.1",
    }
    command = (sys.executable, "-m", agent.__name__, verb, demo.payments_url)
    with processes.child(*command, env=env, stderr=subprocess.STDOUT) as process:
        for line in processes.lines(process, meanwhile=lambda: _require_the_console(demo)):
            demo.narrator.say(line)
        return process.wait()


def _report_the_death(demo: Demo, token: str) -> None:
    """As an orchestrator would. So nobody waits out `stale_after`, which can stay long enough for a slow machine."""
    record = {
        "workflow": agent.WORKFLOW,
        "run": agent.RUN,
        "type": "orchestrator.state",
        "at": format_time(datetime.now(UTC)),
        "state": "stopped",
    }
    try:
        httpx.post(
            f"{demo.url}/api/v1/records",
            json=record,
            headers={"Authorization": f"Bearer {token}"},
            timeout=REPORT_SECONDS,
            trust_env=False,
        ).raise_for_status()
    except httpx.HTTPError as error:
        raise DemoFailed(f"the console was not told of the agent's death: {error}") from error
