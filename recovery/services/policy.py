"""Changing policy. The runs that it affects are derived again by `catch_up`."""

from hashlib import sha256

from django.db import transaction

from recovery.destinations import check_policy
from recovery.domain.errors import Refused
from recovery.domain.policy import Policy
from recovery.models import Actor, PolicyVersion, Role
from recovery.readers.policy import parse_policy_text
from recovery.selectors.policy import assemble, changed_workflows, current_policy
from recovery.services import audit
from recovery.services.locks import lock_job
from recovery.services.waking import wake


def apply_policy(*, actor: Actor, text: str, name: str = "policy", seen: int | None = None) -> PolicyVersion | None:
    """Replace the workflows and destinations that the text names, and keep the rest. None if that changes nothing.

    `seen` is the version that the text was written against, if its author saw one.
    """
    with audit.refusals_logged("policy.applied", actor, {}):
        actor.require(Role.ADMIN)
        given = parse_policy_text(text, name=name)
        lock_job("policy")
        if seen is not None and seen != current_policy().version:
            raise Refused("changed", "Policy has changed since you opened this page, so your text was not applied.")
        before, version = _next_version(actor, text)
        version.workflows |= dict.fromkeys(given.workflows, version.pk)
        version.destinations |= dict.fromkeys(given.destinations, version.pk)
        after = assemble(version)
        check_policy(after)
        if after == before:
            version.delete()
            return None
        changed = changed_workflows(before, after)
        version.revisions |= dict.fromkeys(changed, version.pk)
        _publish(actor, version, {"workflows": changed})
        return version


@transaction.atomic
def set_second_person_default(*, actor: Actor, required: bool) -> None:
    actor.require(Role.ADMIN)
    _, version = _next_version(actor, "")
    version.second_person, version.base_revision = required, version.pk
    _publish(actor, version, {"second_person": required})


def _next_version(actor: Actor, text: str) -> tuple[Policy, PolicyVersion]:
    lock_job("policy")
    before, last = current_policy().rules, PolicyVersion.objects.order_by("id").last() or PolicyVersion()
    kept = ("second_person", "workflows", "destinations", "revisions", "base_revision")
    return before, PolicyVersion.objects.create(
        text=text, by=actor.name, **{each: getattr(last, each) for each in kept}
    )


def _publish(actor: Actor, version: PolicyVersion, detail: dict[str, object]) -> None:
    version.save()
    audit.record("policy.applied", actor, detail | {"text_sha256": sha256(version.text.encode()).hexdigest()})
    wake("sweep")
