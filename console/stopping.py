"""Ending `serve` on a signal, whatever its processes are doing just then."""

import os
import signal
import sys
from typing import Any, NoReturn

from gunicorn import arbiter

from console.gunicorn_options import REQUEST_GRACE_SECONDS

TASK_GRACE_SECONDS = 1
# Longer than a web process waits, or one that is about to end by itself would be killed.
KILL_AFTER_SECONDS = 2 * REQUEST_GRACE_SECONDS
AT_ONCE = (signal.SIGINT, signal.SIGQUIT)
ENDING = (*AT_ONCE, signal.SIGTERM)


class Arbiter(arbiter.Arbiter):  # type: ignore[misc]  # gunicorn has no type hints.
    def spawn_worker(self) -> Any:
        """A signal would be lost between the fork and `take_signals`, so it is held until then."""
        signal.pthread_sigmask(signal.SIG_BLOCK, ENDING)
        try:
            return super().spawn_worker()
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDING)


def take_signals(process: Any) -> None:
    """Ctrl-C arrives twice, from the terminal and from the arbiter.

    gunicorn's handler takes a lock that the code it interrupts may hold, and its SystemExit can cut `leave` short.
    """
    process.cfg.set("graceful_timeout", REQUEST_GRACE_SECONDS)
    for number in AT_ONCE:
        signal.signal(number, lambda *_: _leave())
    signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDING)


def leave(_arbiter: Any, process: Any) -> None:
    if process.booted and process.pid == os.getpid():
        _leave()


def _leave() -> NoReturn:
    """Python would wait for every queued task, which the next sweep finds anyway, and break an import in progress."""
    if wait := getattr(sys.modules.get("console.workers"), "wait_for_running_tasks", None):
        wait(TASK_GRACE_SECONDS)
    os._exit(0)
