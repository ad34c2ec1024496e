"""Signing a release decision."""

import msgspec

from recovery.domain.errors import Refused
from recovery.models import Actor, Drill, Release
from recovery.selectors.drills import statement_for, why_not_sign
from recovery.selectors.policy import current_policy
from recovery.services import audit
from recovery.services.deciding import refuse_if
from recovery.services.locks import lock_job
from recovery.services.reasons import kept_text


def sign_release(*, actor: Actor, drill: Drill, seen: str, remark: str = "") -> Release:
    """`seen` is the digest of the statement that the signer read."""
    with audit.refusals_logged("release.signed", actor, {"drill": drill.pk}, workflow=drill.workflow):
        lock_job("releases")
        drill = Drill.objects.select_related("release").get(pk=drill.pk)
        refuse_if(why_not_sign(actor, drill))
        statement = statement_for(drill)
        if not statement or statement.digest != seen:
            raise Refused("changed", "The statement is not the one that you read. Read it again, then sign.")
        remark = kept_text(remark, "remark", current_policy().rules.workflow(drill.workflow))
        data = msgspec.json.encode(statement).decode()
        release = Release.objects.create(drill=drill, data=data, signed_by=actor.name, remark=remark)
        detail = {"statement": msgspec.to_builtins(statement), "statement_digest": seen, "reason": remark or None}
        audit.record("release.signed", actor, {"drill": drill.pk, **detail}, workflow=drill.workflow)
    return release
