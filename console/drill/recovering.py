"""Takes one run through the console as its operator and approver would."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from console.drill.agents import Life, live
from console.drill.api import ConsoleTrouble, TrialDesk
from console.drill.shell import Shell
from recovery.domain.drills.boundaries import Stop
from recovery.domain.drills.observed import Observed, SeenRun
from recovery.domain.drills.report import Line
from recovery.domain.drills.traces import of_type
from recovery.domain.errors import Refused

POLL_SECONDS = 0.1
LOOKUP_SECONDS = 20  # For a look-up's answer, once nothing can land any more.
MAX_PROCESSES = 30


class Stuck(Exception):
    """The run goes no further."""


class Blocked(Stuck):
    """The console refused the decision or the claim."""


class Inconclusive(Stuck):
    """That says nothing against the agent."""


class Recovery:
    def __init__(self, shell: Shell, desk: TrialDesk, folder: Path) -> None:
        self.shell, self.desk, self.seen = shell, desk, Observed()
        self.began = time.time()
        self.lines: list[Line] = []
        self.runs: list[str] = []  # The last is the one in hand.
        self.lives: list[Life] = []
        self.claimed: list[str] = []
        self._folder = folder

    @property
    def sandbox(self) -> Path:
        return self._folder / f"process-{len(self.lives)}" / "sandbox"

    def note(self, text: str) -> None:
        self.lines.append(Line(round(time.time() - self.began, 2), "drill", text))

    def run(self) -> SeenRun:
        return self.desk.run(self.runs[-1])

    def start(self, stop: Stop | None) -> None:
        """Until the run completes, or is killed at the stop."""
        life = self._live(stop)
        if not self.runs:
            raise Stuck(f"{life.ending}, and began no run through recovery-client")
        self.see_through(stop)

    def see_through(self, stop: Stop | None = None) -> None:
        """An agent may leave while it waits for an approver, and is then resumed."""
        while not (life := self.lives[-1]).stopped and (life.hung or self.run().state != "completed"):
            calls = of_type(life.events, "waiting", "action.completed", "action.uncertain", "action.failed")
            left_to_wait = calls and calls[-1].type == "waiting" and of_type(life.events, "run.stopped")
            if life.hung or not left_to_wait or len(self.lives) >= MAX_PROCESSES:
                raise Stuck(life.ending)
            self.settle()
            self.hand_over("resume", stop)

    def gone(self) -> SeenRun:
        """The run, once the console knows that its process is dead."""

        def known(run: SeenRun) -> bool:
            if run.fails("worker"):  # Again if need be, since a request that was on its way is a sign of life.
                self.desk.report_gone(run.name)
            return not run.fails("worker")

        return self.until(known, LOOKUP_SECONDS)

    def settle(self) -> None:
        """Waits for the console's look-ups, then gives the approvals that are asked for."""
        if unknown := self.gone().unknown:
            tools = self.desk.policy["tools"]
            if blind := [each.tool for each in unknown if not tools.get(each.tool, {}).get("lookup")]:
                raise Inconclusive(f"policy has no look-up for {blind[0]}, so only a person can say what happened")
            plan = self.shell.plan
            quiet = (2 * plan.action_timeout + plan.settle).total_seconds()
            run = self.until(lambda run: not run.unknown, quiet + LOOKUP_SECONDS)
            for action in (each for each in run.actions if each.lookups):
                self.note(f"the console looks up {action.action}: {action.lookups[-1]['answer']}")
            for action in run.unknown:
                why = action.lookups[-1]["summary"] if action.lookups else "none was made in time"
                raise Inconclusive(f"no look-up settled {action.action}, so a person must: {why}")
        self.approve(self.runs[-1])

    def until(self, holds: Callable[[SeenRun], bool], seconds: float) -> SeenRun:
        deadline = time.monotonic() + seconds
        while not holds(run := self.run()) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        return run

    def approve(self, name: str) -> None:
        run = self.desk.run(name)
        for action in run.actions:
            if action.request:
                with suppress(Blocked):  # A worker that goes on waiting brings the drill here again.
                    self.decide(run, "approval/grant", f"approves {action.action}", action=action.action, renew=True)

    def decide(self, run: SeenRun, decision: str, words: str, **fields: object) -> None:
        try:
            self.desk.decide(run, decision, f"The drill {words}.", **fields)
        except ConsoleTrouble:
            raise
        except Refused as refusal:
            self.note(f"{words}, and the console refuses: {refusal}")
            raise Blocked(refusal.reason) from None
        self.note(words)

    def hand_over(self, decision: str, stop: Stop | None = None) -> None:
        """Asks for a grant (`resume`, `refresh` or `new-run`), and starts a new process to claim it."""
        run, words = self.gone(), f"asks for a {decision.replace('-', ' ')}"
        if run.grant and run.grant.status == "waiting":
            self.decide(run, "stop", "takes back the grant that nobody claimed")
        if decision == "new-run":
            successor = f"{run.name}-r{len(self.runs) + 1}"
            self.decide(run, decision, words, name=successor)
            self.runs.append(successor)
        else:
            self.decide(run, decision, words, **({"objective_applies": True} if decision == "resume" else {}))
        life = self._live(stop)
        if of_type(life.events, "held"):
            self.claimed.append(decision.replace("-", "_"))
        elif (grant := self.run().grant) and grant.failure:
            self.note(f"the console refuses the claim: {grant.failure}")
            raise Blocked(grant.failure)
        else:
            raise Stuck(f"no worker claimed the grant; {life.ending}")

    def _live(self, stop: Stop | None) -> Life:
        number = len(self.lives) + 1
        if self.lives:  # So that a path which was saved cannot reach the earlier sandbox.
            self.sandbox.parent.rename(self._folder / f"lost-{number - 1}")
        if (allowed := self.desk.policy["permissions"]) is not None:
            self.seen.allowed[number] = allowed
        self.note(f"starts process {number} in an empty folder")
        life = live(self.shell, self.desk, self._folder / f"process-{number}", number, stop, self.approve)
        self.lives.append(life)
        self.seen.trace = [*self.seen.trace, *life.events]
        self.runs = self.runs or [event.run for event in of_type(life.events, "held")[:1]]
        if stop and life.stopped:
            self.note(f"kills the process group with SIGKILL, {stop.boundary.words}")
        return life
