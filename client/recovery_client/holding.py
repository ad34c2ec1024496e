"""The `with` block of a run."""

from collections.abc import Callable
from contextvars import Token
from types import TracebackType

from recovery_client import shutdown
from recovery_client.context import RUN
from recovery_client.errors import UsageError
from recovery_client.runs import Run
from recovery_client.values import given, to_json
from recovery_client.waiting import Check, carry_on, off_loop, on_event_loop


class Holding:
    """Leaving the block completes the run, or, with an exception, reports that it stopped."""

    def __init__(self, open: Callable[[Check], Run], patience: float) -> None:
        self._open, self._patience = open, patience
        self._held: list[tuple[Run, Token[Run | None]]] = []

    def __enter__(self) -> Run:
        shutdown.install()
        return self._hold(self._open(carry_on))

    async def __aenter__(self) -> Run:
        shutdown.install()
        return self._hold(await off_loop(self._open, lambda run: run.stop("its task was cancelled")))

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        try:
            # Calls in hand on this thread's event loop could not finish while it waited for them.
            self._end(self._let_go(), error, 0 if on_event_loop() else self._patience)
        finally:
            shutdown.let_the_signal_through()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        run = self._let_go()
        try:
            await off_loop(lambda _: self._end(run, error, self._patience))
        finally:
            shutdown.let_the_signal_through()

    def _hold(self, run: Run) -> Run:
        self._held.append((run, RUN.set(run)))
        return run

    def _let_go(self) -> Run:
        run, token = self._held.pop()
        RUN.reset(token)
        return run

    def _end(self, run: Run, error: BaseException | None, wait: float) -> None:
        if error is None:
            run.lifetime.complete(given(result=_result(run)), wait)
        else:
            run.lifetime.fail(error, wait)


def _result(run: Run) -> object:
    try:
        return to_json(run.result)
    except UsageError:
        return f"a {type(run.result).__name__}"
