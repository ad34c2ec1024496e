"""Celery's worker and beat: as commands on Redis, or as threads of the server without it."""

import argparse
import os
import signal
import threading
import time
from typing import Any

from celery.beat import Service
from celery.worker import state
from django.conf import settings

from console.broker import StandIn
from console.celery import app
from console.management import django_started
from console.schema import prepare_store
from recovery.domain.errors import Refused
from recovery.services import lanes

THREADS = 4
MAX_THREADS = 256
# Tasks wait on networks, so threads suit them. Workers need not know of each other.
WORKER_OPTIONS: dict[str, Any] = {
    "pool_cls": "threads",
    "without_heartbeat": True,
    "without_mingle": True,
    "without_gossip": True,
}


def start_embedded() -> None:
    worker = app.WorkController(concurrency=THREADS, **WORKER_OPTIONS)
    threading.Thread(target=worker.start, name="Worker", daemon=True).start()
    beat = Service(app, scheduler_cls=app.conf.beat_scheduler)
    threading.Thread(target=beat.start, name="Beat", daemon=True).start()


def wait_for_running_tasks(seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while state.active_requests and time.monotonic() < deadline:
        time.sleep(0.02)


def worker_main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="recovery-console worker", description="Run a Celery worker on REDIS_URL. Any number may run."
    )
    parser.add_argument(
        "--threads",
        type=int,
        default=THREADS,
        metavar="N",
        help="tasks at once, and as many look-ups at each destination (default: %(default)s)",
    )
    threads = parser.parse_args(argv).threads
    if not 1 <= threads <= MAX_THREADS:
        parser.error(f"--threads must be from 1 to {MAX_THREADS}")
    _prepare("worker")
    lanes.allow(threads)
    worker = app.Worker(concurrency=threads, quiet=True, redirect_stdouts=False, **WORKER_OPTIONS)
    StandIn(threads)
    worker.start()
    return worker.exitcode or 0


def beat_main(argv: list[str]) -> int:
    argparse.ArgumentParser(
        prog="recovery-console beat", description="Wake a worker on REDIS_URL for each sweep. One beat is enough."
    ).parse_args(argv)
    _prepare("beat")
    beat: Any = app.Beat(quiet=True, redirect_stdouts=False)
    beat.install_sync_handler = _exit_on_signals
    beat.run()
    return 0


def _exit_on_signals(_service: Service) -> None:
    """Celery's handler raises SystemExit, which is lost if it lands in a finaliser. Beat has nothing to save."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os._exit(0))


def _prepare(name: str) -> None:
    with django_started():
        if not settings.REDIS_URL:
            raise Refused("no_redis", f"`{name}` needs REDIS_URL; without Redis, `serve` runs its own worker and beat")
        prepare_store()
    print(f"Recovery Console's {name} is running. Ctrl-C stops it.", flush=True)
