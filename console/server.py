"""`recovery-console serve`: gunicorn, with Celery in the same process unless there is a Redis."""

import argparse
import re
import socket
import threading
from importlib import import_module
from typing import Any

from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from django.core.signals import request_finished
from gunicorn.app.base import BaseApplication

from console import gunicorn_options, stopping
from console.collector import collector_paused
from console.exposure import refuse_if_unsafe
from console.logs import JsonFormatter
from console.management import django_started
from console.schema import prepare_store
from recovery.domain.errors import BadInput, Refused

DEFAULT_BIND = "127.0.0.1:8000"
MAX_PROCESSES = 64
HEAD_START_SECONDS = 1
LOOPBACK_OF_WILDCARD = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="recovery-console serve",
        description="Create or upgrade the database, then serve the console. "
        "Without REDIS_URL, a Celery worker and beat run in the same process.",
    )
    parser.add_argument(
        "--bind", default=DEFAULT_BIND, metavar="HOST:PORT", help="default: %(default)s; port 0 takes any free port"
    )
    parser.add_argument(
        "--processes", type=int, default=1, metavar="N", help="web processes; more than one needs REDIS_URL"
    )
    given = parser.parse_args(argv)
    if not 1 <= given.processes <= MAX_PROCESSES:
        raise BadInput(f"--processes must be from 1 to {MAX_PROCESSES}")
    host, port = parse_bind(given.bind)
    with django_started():
        refuse_if_unsafe(host)
    listener = _listen(host, port)
    host = LOOPBACK_OF_WILDCARD.get(host, host)
    with django_started():  # Leaving this block closes the connections, which must not cross gunicorn's fork.
        if given.processes > 1 and not settings.REDIS_URL:
            raise Refused("no_redis", "--processes needs REDIS_URL; without Redis, tasks are queued in one process")
        prepare_store()
        settings.ALLOWED_HOSTS.append(host)
        greeting = _greeting(f"http://{host}:{listener.getsockname()[1]}")
    stopping.Arbiter(Server(listener, greeting, given.processes)).run()
    return 0


def parse_bind(text: str) -> tuple[str, int]:
    found = re.fullmatch(r"((?:[\w-]{1,63}\.?)++|\[[\da-fA-F:.]+\]):(\d{1,5})", text, re.ASCII)
    if not found or int(found[2]) > 65535:
        raise BadInput(f"--bind must be HOST:PORT, such as {DEFAULT_BIND} or [::1]:8000, not {text!r}")
    return found[1], int(found[2])


def _listen(host: str, port: int) -> socket.socket:
    """Bound here, because gunicorn would retry a busy port for five seconds and not tell us which port 0 became."""
    try:
        listener = socket.socket(socket.AF_INET6 if host.startswith("[") else socket.AF_INET)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host.strip("[]"), port))
        listener.listen()
    except OSError as error:
        reason = f"cannot listen on {host}:{port}: {error.strerror}; choose another address with --bind"
        raise Refused("cannot_listen", reason) from error
    return listener


def _greeting(address: str) -> str:
    from recovery.services.accounts import setup_token  # Models can be imported only once Django has started.

    lines = [f"Recovery Console is serving at {address}/"]
    token = setup_token()
    if token and settings.RECOVERY_PRODUCTION:  # Its output goes to a log, which many may read.
        lines.append("Create the first admin with `recovery-console user add NAME --role admin`.")
    elif token:
        lines.append(f"Create the first admin with this one-time link: {address}/setup/{token}/")
    if settings.REDIS_URL:
        lines.append("Look-ups need `recovery-console worker` and `recovery-console beat` running as well.")
    return "\n".join([*lines, "Ctrl-C stops it."])


class Server(BaseApplication):  # type: ignore[misc]  # gunicorn has no type hints.
    def __init__(self, listener: socket.socket, greeting: str, processes: int = 1) -> None:
        self.options: dict[str, Any] = {
            "bind": f"fd://{listener.detach()}",
            **gunicorn_options.OPTIONS,
            "workers": processes,
            "on_starting": _log_like_the_rest,
            "post_worker_init": _start_background_work,
            "when_ready": lambda _arbiter: print(greeting, flush=True),
            "graceful_timeout": stopping.KILL_AFTER_SECONDS,
            "worker_exit": stopping.leave,
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            self.cfg.set(name, value)

    def load(self) -> WSGIHandler:
        with collector_paused():
            from console.wsgi import application

            # Before the fork, so that processes share them. Imports from two threads at once could also deadlock.
            import_module(settings.ROOT_URLCONF)
        return application


def _log_like_the_rest(arbiter: Any) -> None:
    for handler in arbiter.log.error_log.handlers if settings.RECOVERY_JSON_LOGS else ():
        handler.setFormatter(JsonFormatter())


def _start_background_work(process: Any) -> None:
    from recovery.services.uptime import start_pulsing
    from recovery.services.waking import send_in_the_background

    stopping.take_signals(process)
    start_pulsing()
    if settings.REDIS_URL:
        send_in_the_background()
    served = threading.Event()
    request_finished.connect(lambda **_: served.set(), weak=False)
    threading.Thread(target=_load_the_rest, args=[served], name="loading", daemon=True).start()


def _load_the_rest(served: threading.Event) -> None:
    """Celery and the API are slow to import, so the first page goes ahead of them."""
    served.wait(HEAD_START_SECONDS)
    import_module(settings.RECOVERY_CELERY_MODULE)  # First, as a request that sends a message does: they take turns.
    if not settings.REDIS_URL:
        from console import workers

        workers.start_embedded()
    import_module("recovery.api.urls")
