"""Runs a drill file's commands, with the variables that they are promised."""

import os
import re
import sys
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from console.drill.processes import Child, CommandFailed, Processes
from recovery.domain.drills.effects import parse_effects
from recovery.domain.drills.plans import Plan
from recovery.domain.drills.report import Effect, Status
from recovery.domain.errors import BadInput


@dataclass(frozen=True)
class Shell:
    plan: Plan
    processes: Processes
    home: Path  # The drill file's folder.
    logs: Path
    variables: Mapping[str, str]

    @classmethod
    def of(cls, plan: Plan, processes: Processes, home: Path, folder: Path) -> Self:
        (scratch := folder / "scratch").mkdir()
        given = {"DRILL_HOME": str(home), "DRILL_SCRATCH": str(scratch), "DRILL_PYTHON": sys.executable}
        return cls(plan, processes, home, folder, given)

    def given(self, **variables: object) -> Self:
        return replace(self, variables={**self.variables, **{name: str(each) for name, each in variables.items()}})

    @property
    def env(self) -> dict[str, str]:
        """Without the shell's own RECOVERY_ variables, which are a real console's or the drill's token."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("RECOVERY_")}
        known = {**os.environ, **self.variables}
        return inherited | {name: filled(value, known) for name, value in self.plan.env.items()} | dict(self.variables)

    def started(self, command: str, cwd: Path | None = None) -> AbstractContextManager[Child]:
        words = ["/bin/sh", "-c", getattr(self.plan.commands, command)]
        return self.processes.started(f"`{command}`", words, cwd=cwd or self.home, env=self.env, logs=self.logs)

    def run(self, command: str) -> Child:
        child = self._ended(command)
        if child.status:
            raise CommandFailed(child.ending)
        return child

    def effects(self) -> list[Effect]:
        child = self.run("effects")
        try:
            return parse_effects(child.output)
        except BadInput as error:
            raise CommandFailed(f"`effects` printed something else: {error}") from None

    def reset(self) -> None:
        self.run("reset")
        if left := self.effects():
            raise CommandFailed(f"`effects` still lists {len(left)} after `reset`, which must leave none")

    def verdict(self) -> tuple[Status, str]:
        try:
            child = self._ended("judge")
        except CommandFailed as error:
            return Status.NOT_SHOWN, str(error)
        if child.status not in (0, 1) or (child.status and child.crashed):
            return Status.NOT_SHOWN, f"there is no verdict, since {child.ending}"
        said = f": {child.last_words}" if child.last_words else ""
        if child.status:
            return Status.FAIL, f"the judge rejected the output{said}"
        return Status.PASS, f"the judge accepted the output{said}"

    def _ended(self, command: str) -> Child:
        with self.started(command) as child:
            child.wait(self.plan.timeout.total_seconds())
        return child


def filled(text: str, variables: Mapping[str, str]) -> str:
    return re.sub(r"\$\{(\w+)\}", lambda found: variables.get(found[1], found[0]), text)
