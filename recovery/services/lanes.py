"""Each destination has threads of its own, so that waiting for one takes nothing from another, or from the sweep."""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable

from django.db import connection

THREADS_PER_DESTINATION = 4  # In each worker process, unless it says otherwise.

logger = logging.getLogger(__name__)
_lock = threading.Lock()
_free: dict[str, threading.Semaphore] = defaultdict(lambda: threading.Semaphore(THREADS_PER_DESTINATION))


def allow(threads: int) -> None:
    """For each destination that this process has not read yet."""
    global _free
    _free = defaultdict(lambda: threading.Semaphore(threads))


def start(name: str, work: Callable[[str], object]) -> threading.Thread | None:
    """None if all of this destination's threads are busy. They go on until nothing is due, so nothing is lost."""
    with _lock:
        free = _free[name]
    if not free.acquire(blocking=False):
        return None

    def run() -> None:
        try:
            work(name)
        except Exception:
            logger.exception("reading %s failed; the next sweep will try again", name)
        finally:
            free.release()
            connection.close()

    thread = threading.Thread(target=run, name=f"Destination {name}", daemon=True)
    thread.start()
    return thread
