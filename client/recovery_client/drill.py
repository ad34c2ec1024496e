"""A drill's hold on an agent: a trace of what it does, and a stop at one boundary.

Only `recovery-console drill` sets RECOVERY_DRILL. Without it nothing here runs, since runs get the ordinary link.
"""

import json
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from recovery_client.errors import UsageError
from recovery_client.link import RESULTS, Approval, Permit
from recovery_client.live import LiveLink
from recovery_client.transport import Transport
from recovery_client.values import JsonObject, encode, given
from recovery_client.waiting import Check, carry_on

# The drill kills a stopped process at once. This is for one whose drill has died.
STOPPED_SECONDS = 60

_TOLD = ("step", "tokens", "turns", "reason")

# One for the process, since an agent may make several `Console`s.
_turn = threading.RLock()
_passed: defaultdict[tuple[str, str], set[str]] = defaultdict(set)


class Drill:
    def __init__(self, orders: JsonObject) -> None:
        self.url: str = orders["url"]
        self.workflow: str = orders["workflow"]
        self.trial_workflow: str = orders["trial_workflow"]  # The console keeps each trial under a name of its own.
        self._trace, self._stop = Path(orders["trace"]), orders["stop"]

    @classmethod
    def from_environment(cls) -> Self | None:
        if not (orders := os.environ.get("RECOVERY_DRILL")):
            return None
        try:
            return cls(json.loads(orders))
        except (ValueError, KeyError, TypeError):
            raise UsageError("RECOVERY_DRILL is set by `recovery-console drill` alone; unset it") from None

    def note(self, type: str, **fields: Any) -> None:
        with _turn, self._trace.open("ab") as trace:
            trace.write(encode(given(type=type, at=time.time(), **fields)) + b"\n")

    def reach(self, kind: str, tool: str, subject: str, identity: str, flush: Callable[[], None]) -> None:
        """At the chosen boundary this never returns, and other threads get no further than their next note."""
        with _turn:
            passed = _passed[kind, tool]
            if identity in passed:
                return
            passed.add(identity)
            place = {"boundary": kind, "tool": tool, "subject": subject, "action": identity, "nth": len(passed)}
            if self._stop != [kind, tool, len(passed)]:
                self.note("boundary", **place)
                return
        flush()  # Not under the lock: the thread that is sending may have something to note.
        with _turn:
            self.note("stopped", **place)
            time.sleep(STOPPED_SECONDS)
            os._exit(1)


class DrillLink(LiveLink):
    """Every call and checkpoint passes its link, whichever framework made it."""

    def __init__(self, drill: Drill, transport: Transport, folder: Path, process: str, workflow: str, run: str) -> None:
        if workflow != drill.workflow:
            raise UsageError(f"the drill is of workflow {drill.workflow}, and the agent began a run of {workflow}")
        super().__init__(transport, folder, process, workflow, run)
        self.filed_under, self._drill = drill.trial_workflow, drill
        self._tools: dict[str, str] = {}  # By action.
        self._known: JsonObject = {"inputs": {}, "artifacts": {}}

    def take_up(self, hold: JsonObject) -> None:
        super().take_up(hold)
        self._tell("held")

    def permit(self, dispatch: JsonObject, check: Check) -> Permit:
        action = dispatch["action"]
        self._tools[action] = dispatch["tool"]
        if not self._reads(action):
            self._reach("before-permit", action)
        permit = super().permit(dispatch, check)
        told = {"answer": permit.answer, "code": permit.code, "reason": permit.reason, "stamp": permit.stamp}
        self._tell("permit", **told, **self._about(action), step=dispatch.get("step"))
        if permit.answer == "needs_approval":
            self._wait(action)
        elif permit.answer == "go" and not self._reads(action):
            self._reach("before-send", action)
        return permit

    def approval(self, action: str, check: Check) -> Approval:
        approval = super().approval(action, check)
        if approval.waiting:
            self._wait(action)
        return approval

    def _wait(self, action: str) -> None:
        self._reach("awaiting-approval", action)
        self._tell("waiting", **self._about(action))  # Only now, or the drill would approve what it means to stop.

    def add(self, type: str, fields: JsonObject) -> None:
        action = fields.get("action", "")
        if type == "action.planned":
            self._tools[action] = fields["tool"]
        if type == "action.completed" and not self._reads(action):
            self._reach("after-effect", action)
        super().add(type, fields)
        if type == "checkpoint":
            self._checkpointed(fields)
        elif type == "output.accepted":
            self._tell(type, used=fields.get("inputs"))
            self._drill.reach("after-accept", "", "", "", self._deliver)
        else:
            about = self._about(action) if type in RESULTS else {}
            self._tell(type, **about, **{name: fields.get(name) for name in _TOLD})
        if type == "action.completed":
            self._reach("after-read" if self._reads(action) else "after-receipt", action)

    def _checkpointed(self, fields: JsonObject) -> None:
        evidence = [each for each in fields.get("evidence", []) if isinstance(each, Mapping)]
        now = {
            "inputs": {each.get("name"): each.get("version") for each in evidence},
            "artifacts": {each["path"]: each["sha256"] for each in fields.get("artifacts", [])},
        }
        before, self._known = self._known, now
        self._tell("checkpoint", **now, steps=fields["completed_steps"], kind=fields.get("state", {}).get("framework"))
        for kind, field in (("after-artifact", "artifacts"), ("after-read", "inputs")):
            if new := {name: value for name, value in now[field].items() if (name, value) not in before[field].items()}:
                self._drill.reach(kind, "", str(next(iter(new))), encode(new).decode(), self._deliver)
                return  # One checkpoint is one place to stop.

    def _reach(self, kind: str, action: str) -> None:
        tool = self._tools.get(action, "")
        self._drill.reach(kind, tool, tool, action, self._deliver)

    def _deliver(self) -> None:
        """The spool is lost with the sandbox. Without this, a timer would decide how much the console has."""
        self.flush(carry_on)

    def _reads(self, action: str) -> bool:
        return self._tools.get(action) in self.read_only_tools

    def _about(self, action: str) -> JsonObject:
        return {"action": action, "tool": self._tools.get(action), "read_only": self._reads(action)}

    def _tell(self, type: str, **fields: Any) -> None:
        self._drill.note(type, run=self.run, **fields)
