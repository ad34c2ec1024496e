"""The Celery app. The database holds the schedule and the leases, so a message is only a wake-up call."""

import os
from typing import Any

from celery import Celery
from django.conf import settings

SWEEP_TASK = "recovery.tasks.sweep"
REDIS_TIMEOUT_SECONDS = 1
MEMORY_POLL_SECONDS = 0.05


def configuration() -> dict[str, Any]:
    every = settings.RECOVERY_SWEEP_SECONDS
    redis_options = {
        "max_retries": 0,
        "socket_connect_timeout": REDIS_TIMEOUT_SECONDS,
        "socket_timeout": REDIS_TIMEOUT_SECONDS,
    }
    return {
        "broker_url": settings.REDIS_URL or "memory://",
        "broker_transport_options": redis_options if settings.REDIS_URL else {"polling_interval": MEMORY_POLL_SECONDS},
        # A publisher gives up at once, as the next sweep finds its work. A worker waits for Redis for ever.
        "task_publish_retry": False,
        "broker_connection_retry_on_startup": True,
        "broker_connection_max_retries": None,
        "task_default_queue": "recovery",
        "task_ignore_result": True,
        "worker_enable_remote_control": False,
        "worker_hijack_root_logger": False,
        # Sweeps that piled up while no worker ran are dropped: the newest does the work of all.
        "beat_schedule": {"sweep": {"task": SWEEP_TASK, "schedule": every, "options": {"expires": max(5 * every, 10)}}},
        "beat_scheduler": "celery.beat:Scheduler",
        "beat_max_loop_interval": 1,
    }


os.environ.setdefault("DJANGO_SETTINGS_MODULE", "console.settings")
app = Celery("recovery")
app.add_defaults(configuration)
app.autodiscover_tasks(["recovery"])
app.set_default()  # Otherwise only the importing thread would see this app as the current one.
