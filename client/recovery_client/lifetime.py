"""How an epoch ends: once, after its calls in hand, and as completed only if nothing speaks against that."""

import threading

from recovery_client import shutdown
from recovery_client.errors import RunStopped, Terminated, Unreachable
from recovery_client.gate import Gate
from recovery_client.grants import Answer, Grant
from recovery_client.values import JsonObject, describe

# After SIGTERM, how long the application has to use the last call's result before its run is stopped for it.
GRACE_SECONDS = 1.0


class Lifetime:
    def __init__(self, gate: Gate, grant: Grant | None) -> None:
        self.gate, self._grant = gate, grant
        gate.withhold(grant and grant.credentials)
        answers = (each for each in (grant.actions if grant else ()) if each.tool not in gate.link.read_only_tools)
        gate.done.update(each.action for each in answers if each.instruction == "use_result")
        self.ended = threading.Event()
        self._ending = threading.Lock()
        self._imposed = False  # It was ended from outside the application, which has yet to be told.
        gate.link.on_fenced = self._answer_the_fence
        shutdown.open_runs.add(self)
        if shutdown.terminating():
            self.interrupt()

    @property
    def to_do_first(self) -> list[Answer]:
        answers = self._grant.actions if self._grant and self._grant.kind != "refresh" else []
        return [each for each in answers if each.first and each.action not in self.gate.answered]

    def complete(self, fields: JsonObject, wait: float | None) -> None:
        if self.ended.is_set() and not self._imposed:
            return
        try:
            self._check_complete()
        except RunStopped as error:
            self.fail(error, wait)
            raise
        self.end("run.completed", fields, wait)

    def _check_complete(self) -> None:
        # Work that reached its end before it noticed SIGTERM is complete.
        if self.gate.halt_raised or self.gate.link.fenced or self.ended.is_set():
            self.gate.check()
        if self._grant and self._grant.kind == "refresh":
            self.gate.stop(RunStopped("refresh_only", "the refresh wrote no checkpoint"))
        if left := ", ".join(each.action for each in self.to_do_first):
            self.gate.stop(RunStopped("left_undone", f"{left} had to be done first and was not; see Run.do_first"))

    def fail(self, error: BaseException, wait: float | None) -> None:
        self.end("run.stopped", {"reason": describe(error, self.gate.withheld)}, wait)

    def end(self, type: str, fields: JsonObject, wait: float | None) -> None:
        if self.gate.link.inherited:  # A forked child that leaves the block does not end its parent's run.
            return
        self.gate.shut(RunStopped("ended", f"run {self.gate.link.run} has ended in this process"))
        self.gate.wait_until_idle(wait)
        with self._ending:
            if self.ended.is_set():
                return
            try:
                hurry = shutdown.terminating() or isinstance(self.gate.halt, Unreachable | Terminated)
                self.gate.link.close(type, fields, hurry=hurry)
            finally:
                self.ended.set()
                shutdown.open_runs.discard(self)

    def _answer_the_fence(self) -> None:
        """Until a fenced worker says that it has stopped, nobody can resume its run. Its next call may be far off."""
        self.gate.fence()
        threading.Thread(target=self._impose, args=("it was fenced", None), name="recovery-fenced", daemon=True).start()

    def _impose(self, reason: str, wait: float | None) -> None:
        self._imposed = self._imposed or not self.ended.is_set()
        self.end("run.stopped", {"reason": reason}, wait)

    def interrupt(self) -> None:
        self.gate.shut(Terminated("terminated", "the process was told to end"))

    def wind_down(self, *, patient: bool) -> None:
        self.interrupt()
        if patient:
            self.gate.wait_until_idle(None)
            self.ended.wait(GRACE_SECONDS)
        self._impose("the process was told to end" if patient else "the process ended", 0)
