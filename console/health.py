"""/healthz, /readyz and /metrics. The first two need no login, so they name no host and quote no error."""

from collections.abc import Callable

from django.conf import settings
from django.db import Error as DatabaseError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from console.broker import broker_is_up
from console.schema import unapplied_migrations
from recovery.selectors.vitals import last_sweep, sweep_is_overdue
from recovery.services.restores import check_new_session

TEXT = "text/plain; charset=utf-8"


@never_cache
@require_safe
def healthz(request: HttpRequest) -> HttpResponse:
    return JsonResponse({"status": "ok"})


@never_cache
@require_safe
def readyz(request: HttpRequest) -> HttpResponse:
    """Agents need neither Redis nor the sweep, so those take a process out of service only with `?strict`."""
    checks = {"database": False, "migrations": False, "broker": broker_is_up(), "sweep": False}
    age = None
    try:
        checks["migrations"] = not unapplied_migrations()
        if checks["migrations"]:
            check_new_session()
            swept_at, now = last_sweep(), timezone.now()
            checks["sweep"] = not sweep_is_overdue(swept_at, now)
            age = round((now - swept_at).total_seconds(), 1) if swept_at else None
        checks["database"] = True
    except DatabaseError:
        pass
    serving, whole = checks["database"] and checks["migrations"], all(checks.values())
    body = {
        "status": "ok" if whole else "degraded" if serving else "unavailable",
        "checks": {name: "ok" if passed else "failing" for name, passed in checks.items()},
        "last_sweep_age_seconds": age,
    }
    return JsonResponse(body, status=200 if whole or (serving and "strict" not in request.GET) else 503)


@never_cache
@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    if not settings.RECOVERY_METRICS_TOKEN:
        return HttpResponse("Metrics are off. Set RECOVERY_METRICS_TOKEN.\n", TEXT, status=404)
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not constant_time_compare(token.strip(), settings.RECOVERY_METRICS_TOKEN):
        told = "Send RECOVERY_METRICS_TOKEN, in the header `Authorization: Bearer TOKEN`.\n"
        return HttpResponse(told, TEXT, status=401, headers={"WWW-Authenticate": "Bearer"})
    from console.metrics import CONTENT_TYPE, exposition  # A console that nobody scrapes need not load it.

    return HttpResponse(exposition(broker_up=broker_is_up()), CONTENT_TYPE)


PROBES: dict[str, Callable[[HttpRequest], HttpResponse]] = {"/healthz": healthz, "/readyz": readyz, "/metrics": metrics}
