"""An admin's two changes to the sealed log: a new key, and a restart after a fork. The log records both."""

import secrets

from django.utils import timezone

from recovery.audit.keys import PrivateKey, PublicKey
from recovery.domain.errors import BadInput, Refused
from recovery.models import Actor, Log, Role
from recovery.selectors.sealed_log import fork_from, witness
from recovery.services import audit
from recovery.services.reasons import kept_reason
from recovery.services.sealing import seal_all
from recovery.services.signing import key_ring, the_log


def rotate_key(*, actor: Actor) -> PublicKey:
    """It does not need the old key, which may be lost."""
    ring = key_ring()
    with audit.refusals_logged("audit_key.rotated", actor, {}):
        actor.require(Role.ADMIN)
        log = Log.objects.select_for_update().get(pk=the_log().pk)
        if fork := fork_from(witness().last(), log):
            raise Refused("log_forked", f"{fork} Run `recovery-console audit restart` first.")
        if not (key := _unused_key(log)):
            if ring.text:
                raise BadInput(f"first add a key from `recovery-console audit new-key` to {ring}, on every machine")
            # Both are kept until the change is committed, so that a crash loses neither.
            ring.keep([*ring.read(), key := PrivateKey.new(log.origins[0])])
        audit.record("audit_key.rotated", actor, {"from": log.keys[0], "to": str(key.public)})
        Log.objects.update(keys=[str(key.public), *log.keys])
    if not ring.text and len(ring.read()) > 1:
        ring.keep([key])
    seal_all()
    return key.public


def restart_log(*, actor: Actor, reason: str) -> str:
    """Go on from what the database holds under a new origin, so that no two heads of one origin disagree."""
    reason = kept_reason(reason)
    with audit.refusals_logged("log.restarted", actor, {}):
        actor.require(Role.ADMIN)
        last = witness().last()
        log = Log.objects.select_for_update().get(pk=the_log().pk)
        if damage := fork_from(None, log):
            raise Refused("log_damaged", f"{damage} The database disagrees with itself: restore a sound backup.")
        if not last or not (fork := fork_from(last, log)):
            raise Refused("not_applicable", "The log has not forked.")
        witness().keep(last, f"{timezone.now():%Y-%m-%d/%H%M%S}-{last.size}-lost.head")
        origin = f"{log.origins[-1]}/{secrets.token_hex(4)}"
        keys = log.keys
        if not any(str(key.public) == keys[0] for key in key_ring().read()):
            keys = [str(key_ring().first_key().public), *keys]  # The backup is from before a rotation.
        detail = {"reason": reason, "fork": fork, "lost_head": last.note, "kept": log.size, "origin": origin}
        audit.record("log.restarted", actor, detail | {"key": keys[0]})
        origins = dict.fromkeys([origin, last.origin, *log.origins[:-1]])
        Log.objects.update(origins=[*origins, log.origins[-1]], keys=keys)
    seal_all()
    return origin


def _unused_key(log: Log) -> PrivateKey | None:
    return next((key for key in key_ring().read() if str(key.public) not in log.keys), None)
