"""The baseline, and one trial."""

import time
from dataclasses import replace
from pathlib import Path

from console.drill.api import DrillDesk, TrialDesk
from console.drill.masking import masked
from console.drill.processes import CommandFailed
from console.drill.recovering import Inconclusive, Recovery, Stuck
from console.drill.shell import Shell
from console.drill.stale import drill_change
from recovery.domain.drills import traces
from recovery.domain.drills.baselines import receipts_of, why_unfit
from recovery.domain.drills.boundaries import Task
from recovery.domain.drills.costs import cost_of, repeated_work
from recovery.domain.drills.judging import Expected, judge
from recovery.domain.drills.report import Baseline, Line, Status, Trial, worst
from recovery.domain.errors import BadInput, Refused


class Trials:
    """One at a time, since they share the test destination."""

    def __init__(self, shell: Shell, desk: DrillDesk, folder: Path) -> None:
        self._shell, self._desk, self._folder = shell.given(DRILL_BASELINE=folder / "baseline" / "store"), desk, folder
        self.expected = Expected((), [])
        self.permissions: dict[str, str | None] = {}  # By tool.

    def baseline(self) -> Baseline:
        recovery = self._prepared("baseline")
        if absent := [name for name in ("versions", "permissions") if recovery.desk.policy[name] is None]:
            raise BadInput(f"policy lists no `{absent[0]}` for {self._shell.plan.workflow}, so no run can be resumed")
        seconds = self._observe(recovery, None)
        seen = recovery.seen
        if why := why_unfit(seen, self._shell.plan.version):
            raise self._failure(why)
        assert seen.final and seen.effects is not None
        self.expected = Expected(seen.trace, seen.effects, self._judge_accepts_nothing_done())
        checkpoint = traces.last_checkpoint(seen.trace)
        self.permissions = {name: tool["permission"] for name, tool in recovery.desk.policy["tools"].items()}
        return Baseline(
            workflow=recovery.desk.workflow,
            run=seen.final.name,
            inputs=checkpoint.inputs,
            trace=_lines(recovery),
            receipts=receipts_of(seen.final),
            artifacts=checkpoint.artifacts,
            effects=seen.effects,
            cost=cost_of(seen.trace, seconds),
        )

    def _judge_accepts_nothing_done(self) -> bool:
        """One that does is no test, or is reading what the baseline left behind."""
        folder = self._folder / "control"
        for name in ("store", "sandbox"):
            (folder / name).mkdir(parents=True)
        shell = replace(self._shell, logs=folder).given(DRILL_STORE=folder / "store")
        try:
            shell.reset()
        except CommandFailed as error:
            raise self._failure(str(error)) from None
        return shell.given(DRILL_SANDBOX=folder / "sandbox").verdict()[0] == Status.PASS

    def _failure(self, why: str) -> Refused:
        return Refused("baseline_failed", f"the baseline failed: {masked(why, self._shell.env)}")

    def trial(self, number: int, task: Task) -> Trial:
        recovery = self._prepared(f"trial-{number}")
        seen = recovery.seen
        seen.change = task.change
        seconds = self._observe(recovery, task)
        results, blockers = judge(seen, self.expected)
        checkpoint = traces.last_checkpoint(traces.until_the_stop(seen.trace))
        return Trial(
            boundary=task.stop.boundary.id,
            change=task.change,
            workflow=recovery.desk.workflow,
            runs=recovery.runs,
            interrupted=seen.paused is not None,
            checkpoint=(checkpoint.kind or "plain") if seen.paused else "",
            resumed_by=recovery.claimed,
            status=worst([result.status for _, result in results.named()]),
            results=results,
            blockers=blockers,
            cost=cost_of(seen.trace, seconds),
            repeated=repeated_work(seen.trace, self.expected.trace),
            effects=seen.effects or [],
            trace=_lines(recovery),
        )

    def _prepared(self, name: str) -> Recovery:
        plan, folder = self._shell.plan, self._folder / name
        (folder / "store").mkdir(parents=True)
        times = {name: f"{getattr(plan, name).total_seconds():f}s" for name in ("action_timeout", "settle")}
        desk = TrialDesk(self._desk, times | ({"destinations": plan.destinations} if plan.destinations else {}))
        return Recovery(replace(self._shell, logs=folder).given(DRILL_STORE=folder / "store"), desk, folder)

    def _observe(self, recovery: Recovery, task: Task | None) -> float:
        """Returns the seconds from the agent's start to its end."""
        seen = recovery.seen
        try:
            recovery.shell.reset()
            recovery.began = time.time()
            recovery.start(task.stop if task else None)
            if task:
                _recover(recovery, task)
        except (Stuck, CommandFailed) as obstacle:
            seen.obstacle, seen.inconclusive = str(obstacle), isinstance(obstacle, Inconclusive | CommandFailed)
        seconds = time.time() - recovery.began
        seen.final = recovery.run() if recovery.runs else None
        try:
            seen.effects = recovery.shell.effects()
        except CommandFailed as error:
            seen.effects_trouble = str(error)
        if seen.completed:
            seen.verdict, seen.verdict_words = recovery.shell.given(DRILL_SANDBOX=recovery.sandbox).verdict()
        return seconds


def _recover(recovery: Recovery, task: Task) -> None:
    if not recovery.lives[-1].stopped:
        raise Inconclusive("this time the run completed without coming to the boundary")
    recovery.seen.paused = paused = recovery.gone()
    if task.change:
        drill_change(recovery, task.change, task.stop)
        return
    recovery.settle()
    # A run whose output was accepted cannot be resumed. Its successor inherits its receipts.
    recovery.hand_over("new-run" if paused.state == "unrecoverable" else "resume")
    recovery.see_through()


def _lines(recovery: Recovery) -> list[Line]:
    lines = [*recovery.lines, *traces.lines_of(recovery.seen.trace, recovery.began)]
    return sorted(lines, key=lambda line: line.seconds)
