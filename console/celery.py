"""The Celery app. The database holds the schedule and the leases, so a message is only a wake-up call."""

import os
from typing import Any

import django
from celery import Celery, signals
from django.apps import apps
from django.conf import settings
from django.db import connections

SWEEP_TASK = "recovery.tasks.sweep"
NOTICES_TASK = "recovery.tasks.review_notices"
NOTICES_SECONDS = 60
REDIS_TIMEOUT_SECONDS = 2
MEMORY_POLL_SECONDS = 0.05
# Celery lets these override its configuration. In a developer's shell they belong to some other project.
FOREIGN_VARIABLES = (
    "CELERY_BROKER_URL",
    "CELERY_BROKER_READ_URL",
    "CELERY_BROKER_WRITE_URL",
    "CELERY_CONFIG_MODULE",
    "CELERY_LOADER",
    "CELERY_RESULT_BACKEND",
)


def _configuration() -> dict[str, Any]:
    every = settings.RECOVERY_SWEEP_SECONDS
    return {
        **(_redis_broker(settings.REDIS_URL) if settings.REDIS_URL else _memory_broker()),
        "task_default_queue": "recovery",
        "task_ignore_result": True,
        "worker_enable_remote_control": False,
        # Sweeps that piled up while no worker ran are dropped: the newest does the work of all.
        "beat_schedule": {
            "sweep": {"task": SWEEP_TASK, "schedule": every, "options": {"expires": max(5 * every, 10)}},
            **_notices(),
        },
        "beat_scheduler": "celery.beat:Scheduler",
        "beat_max_loop_interval": 1,
    }


def _notices() -> dict[str, Any]:
    """Looking for overdue items reads whole queues, which is too much for every sweep."""
    entry = {"task": NOTICES_TASK, "schedule": NOTICES_SECONDS, "options": {"expires": NOTICES_SECONDS}}
    return {"notices": entry} if settings.RECOVERY_BASE_URL else {}


def _redis_broker(url: str) -> dict[str, Any]:
    """A publisher gives up at once, as the next sweep finds its work. A worker waits for Redis to come back."""
    return {
        "broker_url": url,
        "broker_transport_options": {
            "max_retries": 0,
            "socket_connect_timeout": REDIS_TIMEOUT_SECONDS,
            "socket_timeout": REDIS_TIMEOUT_SECONDS,
        },
        "task_publish_retry": False,
        "broker_connection_retry_on_startup": True,
        "broker_connection_max_retries": None,
    }


def _memory_broker() -> dict[str, Any]:
    return {
        "broker_url": "memory://localhost/",
        "broker_transport_options": {"polling_interval": MEMORY_POLL_SECONDS},
        # Under a prefetch limit, a worker on this transport idles for two seconds after each batch.
        "worker_prefetch_multiplier": 0,
    }


@signals.setup_logging.connect
def _keep_django_logging(**_: Any) -> None:
    """Celery leaves logging alone when this signal has a receiver."""


@signals.import_modules.connect
def _start_django(**_: Any) -> None:
    if not apps.ready:
        django.setup()


@signals.task_postrun.connect
def _give_back_the_connection(sender: Any, **_: Any) -> None:
    if not sender.request.is_eager:
        connections.close_all()


def _create_app() -> Celery:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "console.settings")
    for name in FOREIGN_VARIABLES:
        os.environ.pop(name, None)
    # Celery's Django support puts the current folder first on the import path. It may hold an agent's files.
    created = Celery("recovery", fixups=[])
    created.add_defaults(_configuration)
    created.autodiscover_tasks(["recovery"])
    created.set_default()  # Otherwise only the importing thread would see this app as the current one.
    return created


app = _create_app()
