"""The log of sign-ins, and lock-outs. django-axes counts the failures."""

from datetime import datetime

from axes.models import AccessAttempt
from django.conf import settings
from django.contrib.sessions.models import Session
from django.db import transaction
from django.db.models import QuerySet, Sum
from django.utils import timezone
from django.utils.crypto import salted_hmac

from recovery.domain.errors import Refused
from recovery.models import Actor, User
from recovery.services import audit
from recovery.services.accounts import locked_user

# Times the limit for one name at one address. They are wider so that one stranger cannot lock a person out.
NAME_LIMIT_FACTOR = 4
ADDRESS_LIMIT_FACTOR = 10

STRANGER = Actor.system("someone unknown")


def lockout_name(typed: str) -> str:
    """A name that is nobody's may be a password, so it is never kept. It locks like any other, and so tells nothing."""
    user = User.objects.named(typed)
    return user.username if user else f"unknown {salted_hmac('lock-out', typed.lower()).hexdigest()[:8]}"


def failures(name: str, address: str | None) -> int:
    """The count to hold against the limit: that of the pair, or a share of the name's or the address's."""
    recent = _recent_attempts()
    return max(
        _total(recent.filter(username=name, ip_address=address)),
        _total(recent.filter(username=name)) // NAME_LIMIT_FACTOR,
        _total(recent.filter(ip_address=address)) // ADDRESS_LIMIT_FACTOR,
    )


def locked_until(user: User) -> datetime | None:
    """The latest that a lock-out lasts, if the user is locked out at an address where they have failed."""
    attempts = list(_recent_attempts().filter(username=user.username).order_by("-attempt_time"))
    for address in dict.fromkeys(attempt.ip_address for attempt in attempts):
        if failures(user.username, address) >= settings.AXES_FAILURE_LIMIT:
            until: datetime = attempts[0].attempt_time + settings.AXES_COOLOFF_TIME
            return until
    return None


def unlock(*, actor: Actor, name: str) -> User:
    """Forgets the user's failures, and those of other names at the same addresses, which could hold them out too."""
    with audit.refusals_logged("user.unlocked", actor, {"user": name}):
        user = locked_user(actor, name)
        own = AccessAttempt.objects.filter(username=user.username)
        limit = settings.AXES_FAILURE_LIMIT * ADDRESS_LIMIT_FACTOR
        for address in set(own.values_list("ip_address", flat=True)):
            if _total(there := _recent_attempts().filter(ip_address=address)) >= limit:
                there.delete()
        own.delete()
        audit.record("user.unlocked", actor, {"user": user.username})
        return user


def _recent_attempts() -> QuerySet[AccessAttempt]:
    recent: QuerySet[AccessAttempt] = AccessAttempt.objects.filter(
        attempt_time__gt=timezone.now() - settings.AXES_COOLOFF_TIME
    )
    return recent


def _total(attempts: QuerySet[AccessAttempt]) -> int:
    return attempts.aggregate(total=Sum("failures_since_start"))["total"] or 0


@transaction.atomic
def record_sign_in(user: User, *, method: str, address: str | None) -> None:
    Session.objects.filter(expire_date__lt=timezone.now()).delete()
    audit.record("user.signed_in", user.actor, {"method": method, "address": address})


@transaction.atomic
def record_failure(
    user: User | None, refusal: Refused, *, method: str, address: str | None, locks: bool = False
) -> None:
    detail = {"method": method, "address": address, "code": refusal.code, "refusal": refusal.reason}
    audit.record("user.signed_in", user.actor if user else STRANGER, detail | {"locks": locks or None}, refused=True)


@transaction.atomic
def record_sign_out(user: User, *, address: str | None) -> None:
    audit.record("user.signed_out", user.actor, {"address": address})
