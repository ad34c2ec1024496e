"""The client's core blocks. Async code reaches it through a thread, so that there is one implementation."""

import asyncio
import contextvars
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")

# Called during a wait. It raises when there is no point in waiting any longer.
Check = Callable[[], None]

_GLANCE_SECONDS = 0.1


def carry_on() -> None:
    """The check of a wait that nothing cuts short."""


def pause(seconds: float, check: Check) -> None:
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        check()
        time.sleep(min(left, _GLANCE_SECONDS))
    check()


def on_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


async def off_loop(work: Callable[[Check], T], unwanted: Callable[[T], object] | None = None) -> T:
    """Run `work` on a thread of its own, since a few long waits would fill the loop's shared pool.

    If the task is cancelled, the check raises, and a result that comes all the same goes to `unwanted`.
    """
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()
    cancelled = threading.Event()

    def check() -> None:
        if cancelled.is_set():
            raise asyncio.CancelledError

    def run() -> None:
        try:
            future.set_result(work(check))
        except BaseException as error:
            future.set_exception(error)

    def dispose(done: Future[T]) -> None:
        if unwanted and not done.exception():
            threading.Thread(target=unwanted, args=(done.result(),), name="recovery-undo").start()

    threading.Thread(target=contextvars.copy_context().run, args=(run,), name="recovery-wait", daemon=True).start()
    try:
        return await asyncio.wrap_future(future)
    except asyncio.CancelledError:
        cancelled.set()
        future.add_done_callback(dispose)
        raise
