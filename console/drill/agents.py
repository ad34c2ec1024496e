"""One process of the agent: started in an empty folder, followed through its trace, and killed."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from console.drill.api import TrialDesk
from console.drill.processes import GLANCE_SECONDS, CommandFailed
from console.drill.shell import Shell
from recovery.domain.drills.boundaries import Stop
from recovery.domain.drills.traces import Event, of_type
from recovery.readers.redaction import mask_text

# For a worker that has dealt with its grant, and whose process has more to it than the worker.
LINGER_SECONDS = 5


@dataclass(frozen=True)
class Life:
    events: list[Event]
    ending: str  # In words.
    hung: bool

    @property
    def stopped(self) -> bool:
        return bool(of_type(self.events, "stopped"))


class TraceFile:
    def __init__(self, path: Path, process: int) -> None:
        path.touch(mode=0o600)
        self.path, self._process, self._read = path, process, 0

    def news(self) -> list[Event]:
        with self.path.open("rb") as file:
            file.seek(self._read)
            whole, newline, _ = file.read().rpartition(b"\n")
        self._read += len(whole + newline)
        return [self._event(line) for line in whole.splitlines()]

    def _event(self, line: bytes) -> Event:
        try:
            event = msgspec.json.decode(line, type=Event)
        except msgspec.DecodeError as error:
            raise CommandFailed(f"the agent's trace cannot be read: {error}") from None
        # The console masks a run's name, and knows it only by that.
        return msgspec.structs.replace(event, process=self._process, run=mask_text(event.run))


def live(
    shell: Shell, desk: TrialDesk, folder: Path, number: int, stop: Stop | None, approve: Callable[[str], None]
) -> Life:
    """The first process starts the run, and any other resumes it."""
    for name in ("sandbox", "tmp"):
        (folder / name).mkdir(parents=True)
    trace, timeout = TraceFile(folder / "trace.jsonl", number), shell.plan.timeout.total_seconds()
    here = stop.event if stop and stop.event.process == number else None
    orders = {
        "url": desk.url,
        "workflow": shell.plan.workflow,
        "trial_workflow": desk.workflow,
        "trace": str(trace.path),
        "stop": here and [here.boundary, here.tool, here.nth],
    }
    shell = shell.given(
        RECOVERY_DRILL=json.dumps(orders),
        RECOVERY_URL=desk.url,
        RECOVERY_TOKEN=desk.worker_token,
        RECOVERY_SPOOL=folder / "spool",
        TMPDIR=folder / "tmp",
    )
    events: list[Event] = []
    with shell.started("start" if number == 1 else "resume", folder / "sandbox") as child:
        deadline = time.monotonic() + timeout
        while child.status is None and time.monotonic() < deadline:
            events += (news := trace.news())
            if of_type(news, "stopped"):
                break
            if of_type(news, "worked"):
                deadline = min(deadline, time.monotonic() + LINGER_SECONDS)
            for waiting in of_type(news, "waiting")[:1]:
                approve(waiting.run)
            time.sleep(GLANCE_SECONDS)
        hung = child.status is None and not of_type(events, "stopped", "worked")
    events += trace.news()
    reasons = [event.reason for event in of_type(events, "run.stopped")]
    ending = f"{child.name} stopped the run: {reasons[-1]}" if reasons else child.ending
    return Life(events, child.overdue(timeout) if hung else ending, hung)
