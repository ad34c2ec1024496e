"""Whether Redis answers, and how a worker goes on while it does not."""

import logging
import threading
import time
from functools import lru_cache
from queue import SimpleQueue

from django.conf import settings
from django.db import OperationalError, connection

from recovery.services import waking

PROBE_SECONDS = 0.5  # Less than the second that orchestrators give a probe.

logger = logging.getLogger(__name__)


def broker_is_up() -> bool:
    return not settings.REDIS_URL or _answered(settings.REDIS_URL, int(time.monotonic()))


@lru_cache(maxsize=1)
def _answered(url: str, _second: int) -> bool:
    return why_broker_fails(url, PROBE_SECONDS) is None


def why_broker_fails(url: str, seconds: float) -> str | None:
    from kombu import Connection  # It reads the URL as the workers do.

    patience = {"socket_connect_timeout": seconds, "socket_timeout": seconds, "max_retries": 0}
    try:
        with Connection(url, connect_timeout=seconds, transport_options=patience) as broker:
            broker.ensure_connection(max_retries=0)
    except Exception as error:  # Redis, TLS and kombu each fail in their own way.
        return str(error) or type(error).__name__
    return None


class StandIn:
    """Beat and a queue inside one worker. The database holds the leases, so every worker may do this at once."""

    def __init__(self, threads: int) -> None:
        self._queue: SimpleQueue[waking.Message] = SimpleQueue()
        self._waiting: set[waking.Message] = set()
        for target in (self._watch, *[self._work] * threads):
            threading.Thread(target=target, name="Stand-in", daemon=True).start()

    def _watch(self) -> None:
        schedule = waking.celery_app().conf.beat_schedule
        due = dict.fromkeys(schedule, 0.0)
        while True:
            time.sleep(settings.RECOVERY_SWEEP_SECONDS)
            down = not broker_is_up()
            waking.divert(self._post if down else None)
            for name, entry in schedule.items():
                if down and time.monotonic() >= due[name]:
                    due[name] = time.monotonic() + entry["schedule"]
                    self._post(entry["task"].rpartition(".")[2], ())

    def _post(self, task: str, args: tuple[object, ...]) -> None:
        if (message := (task, args)) not in self._waiting:
            self._waiting.add(message)
            self._queue.put(message)

    def _work(self) -> None:
        while True:
            task, args = message = self._queue.get()
            self._waiting.discard(message)
            try:
                waking.celery_app().tasks[f"recovery.tasks.{task}"].run(*args)
            except OperationalError:
                logger.warning("task %s cannot use the database", task)
            except Exception:
                logger.exception("task %s failed", task)
            finally:
                connection.close()
