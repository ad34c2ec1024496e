"""The pulse by which a web process shows that it is accepting records."""

import logging
import threading
import time

from django.db import Error, close_old_connections, transaction
from django.utils import timezone

from recovery.models import Uptime
from recovery.selectors.outages import LONGEST_PAUSE, PULSE, STRETCHES_KEPT, remember_uptime
from recovery.services.counters import save_counts
from recovery.services.locks import lock_job
from recovery.services.sweep_marks import watch

logger = logging.getLogger(__name__)


@transaction.atomic
def pulse() -> None:
    lock_job("pulse")
    now, last = timezone.now(), Uptime.objects.order_by("id").last()
    if last and now - last.until <= LONGEST_PAUSE:
        Uptime.objects.filter(pk=last.pk, until__lt=now).update(until=now)
    else:
        newest = Uptime.objects.create(since=now, until=now)
        Uptime.objects.filter(pk__lte=newest.pk - STRETCHES_KEPT).delete()


def start_pulsing() -> None:
    threading.Thread(target=_keep_pulsing, name="pulse", daemon=True).start()


def _keep_pulsing() -> None:
    failing = False
    while True:
        try:
            pulse()
            remember_uptime()
            save_counts()
            watch.look()
            failing = False
        except Error:
            if not failing:
                logger.warning("the database is not taking writes; this time will not count against live workers")
            failing = True
        close_old_connections()  # A pool gets its connection back.
        time.sleep(PULSE.total_seconds())
