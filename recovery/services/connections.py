"""An admin's test of a destination."""

from django.utils import timezone

from recovery import destinations
from recovery.domain.errors import Refused
from recovery.domain.pacing import Health
from recovery.domain.times import show_time
from recovery.models import Actor, DestinationState, Role
from recovery.readers.redaction import mask_text
from recovery.selectors.destinations import state_of
from recovery.selectors.policy import current_policy
from recovery.services import audit
from recovery.services.turns import change_health, wait_for_the_rate
from recovery.services.waking import wake


def try_connection(*, actor: Actor, name: str) -> destinations.Connection:
    """Make the control read now. If it works, a pause ends at once."""
    detail = {"destination": name}
    with audit.refusals_logged("destination.tested", actor, detail):
        actor.require(Role.ADMIN)
        if not (destination := current_policy().rules.destinations.get(name)):
            raise Refused("not_found", "Policy has no such destination.")
        health = state_of(destination).health
        if health.fault == "rate_limit" and health.paused_until and health.is_paused(timezone.now()):
            raise Refused("too_early", f"{name} asked to be left alone until {show_time(health.paused_until)}.")
        audit.record("destination.tested", actor, detail)
    wait_for_the_rate(destination)
    tried = destinations.try_connection(destination)
    change_health(destination, lambda health: Health() if tried.ok and health.fault != "rate_limit" else health)
    DestinationState.objects.filter(name=name).update(
        tested_at=timezone.now(),
        test_passed=tried.ok,
        test_account=mask_text(tried.account),
        test_detail=mask_text(tried.detail),
    )
    wake("sweep")
    return tried
