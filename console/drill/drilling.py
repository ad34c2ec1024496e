"""A whole drill: its destination and console, the baseline, the trials and the report."""

import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import httpx

from console.drill.api import PATIENCE_SECONDS, Api, DrillDesk
from console.drill.masking import masked_report
from console.drill.processes import CommandFailed, guarded
from console.drill.shell import Shell
from console.drill.throwaway import read_policy, throwaway_console
from console.drill.trials import Trials
from recovery.domain.drills.boundaries import Task, by_danger, choose, find_stops
from recovery.domain.drills.plans import Plan
from recovery.domain.drills.report import STATUS_WORDS, Report, Untested, worst
from recovery.domain.errors import BadInput, Refused
from recovery.readers.redaction import mask_text
from recovery.readers.text import printable

TOKEN_VARIABLE = "RECOVERY_DRILL_TOKEN"
LONGEST_REASON = 400


@dataclass(frozen=True)
class Drill:
    plan: Plan
    env: Mapping[str, str]
    desk: DrillDesk
    trials: Trials
    started_at: datetime

    def possible(self) -> tuple[list[Task], list[Untested]]:
        """Once the baseline has run."""
        stops = find_stops(self.trials.expected.trace)
        return choose(stops, self.plan.choice, self.plan.commands, self.trials.permissions)

    def run(self) -> Report:
        progress("Baseline: running undisturbed")
        baseline, (tasks, untested) = self.trials.baseline(), self.possible()
        if not tasks:
            raise BadInput("nothing is left to drill; --list shows what there is")
        trials = []
        for number, task in enumerate(tasks, 1):
            began = time.monotonic()
            progress(f"[{number:>{len(str(len(tasks)))}}/{len(tasks)}] {task.name} ... ", end="")
            try:
                trials.append(self.trials.trial(number, task))
            except BaseException:
                progress("stopped")
                raise
            progress(f"{STATUS_WORDS[trials[-1].status]} ({time.monotonic() - began:.1f}s)")
        report = Report(
            workflow=self.plan.workflow,
            version=self.plan.version,
            started_at=self.started_at,
            seconds=round((datetime.now(UTC) - self.started_at).total_seconds(), 2),
            status=worst([trial.status for trial in trials]),
            baseline=baseline,
            boundaries=[stop.boundary for stop in by_danger(find_stops(self.trials.expected.trace))],
            trials=trials,
            untested=untested,
        )
        return masked_report(report, self.env)


@contextmanager
def opened(plan: Plan, home: Path, folder: Path, url: str | None) -> Iterator[Drill]:
    """On the console at `url`, or else a throwaway one. A drill that is left without its report is abandoned."""
    started_at, token = datetime.now(UTC), os.environ.get(TOKEN_VARIABLE, "").strip()
    if url and not token:
        raise BadInput(f"--console needs {TOKEN_VARIABLE}; make one with `recovery-console token add ci --kind drill`")
    with ExitStack() as stack:
        shell = Shell.of(plan, stack.enter_context(guarded()), home, folder)
        http = stack.enter_context(httpx.Client(timeout=PATIENCE_SECONDS, trust_env=bool(url)))
        try:
            if plan.commands.serve:
                server = stack.enter_context(shell.started("serve"))
                shell = shell.given(DRILL_DESTINATION=server.first_lines(1, plan.timeout.total_seconds())[0])
            if not url:
                shell = replace(shell, plan=replace(plan, destinations={}))
                policy = read_policy(shell)
                progress("Starting a throwaway console")
                url, token = stack.enter_context(throwaway_console(shell, policy, folder / "console"))
        except CommandFailed as error:
            raise Refused("cannot_start", str(error)) from None
        desk = DrillDesk(Api(http, url, token), plan.workflow, plan.version)
        reason = "it only listed the boundaries"
        try:
            yield Drill(plan, shell.env, desk, Trials(shell, desk, folder), started_at)
        except BaseException as error:
            reason = mask_text(str(error))[:LONGEST_REASON] or "it was interrupted"
            raise
        finally:
            if not desk.reported:
                http.timeout = httpx.Timeout(5)
                with suppress(Refused):
                    desk.abandon(reason)


def progress(text: str, end: str = "\n") -> None:
    print(printable(text), end=end, file=sys.stderr, flush=True)
