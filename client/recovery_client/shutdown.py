"""On SIGTERM, open runs finish the calls in hand and report a clean stop. Then the signal takes its usual course."""

import atexit
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Any, Protocol


class Stoppable(Protocol):
    def interrupt(self) -> None:
        """Let no new call start. It runs in a signal handler, so it takes no lock."""

    def wind_down(self, *, patient: bool) -> None: ...


open_runs: set[Stoppable] = set()

_listeners: list[Callable[[], None]] = []
_draining: threading.Thread | None = None


def terminating() -> bool:
    return _draining is not None


def install() -> None:
    """Python lets only the main thread set a handler. Elsewhere, and where the signal is ignored, this does nothing."""
    previous = signal.getsignal(signal.SIGTERM)
    ours = isinstance(previous, _Handler)
    if _on_main_thread() and not ours and previous not in (None, signal.SIG_IGN):
        signal.signal(signal.SIGTERM, _Handler(previous))


@contextmanager
def listening(stop: Callable[[], None]) -> Iterator[None]:
    """For a loop that ends by itself when told. The signal then calls `stop`, and does not kill the process."""
    _listeners.append(stop)
    try:
        yield
    finally:
        _listeners.remove(stop)


def let_the_signal_through() -> None:
    """Keeps the main thread from unwinding, with a traceback, just ahead of the signal."""
    if (draining := _draining) and _on_main_thread() and not open_runs:
        draining.join()


class _Handler:
    def __init__(self, previous: Any) -> None:
        self._previous = previous
        self._drained = False

    def __call__(self, number: int, frame: FrameType | None) -> None:
        global _draining
        if self._drained or not (open_runs or _listeners or _draining):
            self._drained, _draining = False, None
            self._pass_on(number, frame)
        elif not _draining:
            runs, absorbed = list(open_runs), bool(_listeners) and not callable(self._previous)
            _draining = threading.Thread(target=self._drain, args=(runs, absorbed), name="recovery-shutdown")
            for stop in (*(run.interrupt for run in runs), *_listeners):
                stop()
            _draining.start()

    def _drain(self, runs: list[Stoppable], absorbed: bool) -> None:
        global _draining
        try:
            while runs:
                wind_down(runs)
                runs = list(open_runs)
        finally:
            if absorbed:
                _draining = None
            else:
                self._drained = True
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)

    def _pass_on(self, number: int, frame: FrameType | None) -> None:
        if callable(self._previous):
            self._previous(number, frame)
        else:
            signal.signal(number, signal.SIG_DFL)
            os.kill(os.getpid(), number)


def wind_down(runs: Sequence[Stoppable]) -> None:
    threads = [threading.Thread(target=run.wind_down, kwargs={"patient": True}, daemon=True) for run in runs]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@atexit.register
def _at_exit() -> None:
    for run in list(open_runs):
        run.wind_down(patient=False)


# A forked child must not report the end of its parent's runs.
os.register_at_fork(after_in_child=open_runs.clear)
