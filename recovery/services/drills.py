"""A drill opens, makes a workflow for each trial, varies its policy, and reports. No command is ever run here."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import msgspec
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from recovery.destinations import check_policy
from recovery.domain.drills.report import Report
from recovery.domain.errors import BadInput, Refused
from recovery.domain.releases import check_report, summary_of
from recovery.domain.trial_policy import check_changes, is_trial, trial_workflow, with_trial
from recovery.domain.values import JsonObject, did_you_mean, digest, plain
from recovery.models import Actor, Drill, Run, Token, TrialWorkflow
from recovery.readers.redaction import mask_text, mask_value
from recovery.selectors.policy import current_policy
from recovery.services import audit
from recovery.services.reasons import kept_text
from recovery.services.sweeping import derive_again
from recovery.services.tokens import add_drill_token

LIFETIME = timedelta(hours=24)
MAX_TRIALS = 1000
CONSOLE = Actor.system("the console")


def open_drill(*, token: Token, workflow: str, version: str) -> tuple[Drill, str]:
    """Gives the token that is this drill's alone, so that two drills of one team cannot touch each other's runs."""
    detail: JsonObject = {"version": version}
    with audit.refusals_logged("drill.opened", token.actor, detail):
        policy = current_policy()
        if token.drill_id:
            raise Refused("forbidden", "A drill's own token cannot open another.")
        if token.scope is not None and workflow not in token.scope:
            raise Refused("forbidden", f"This token is not for workflow {workflow}.")
        if workflow not in policy.rules.workflows or is_trial(workflow):
            hint = did_you_mean(workflow, token.scope or policy.rules.workflows)
            raise BadInput(f"policy has no workflow {workflow}, so no run of it could be resumed{hint}")
        detail["version"] = version = mask_text(version, policy.rules.workflow(workflow))
        drill = Drill.objects.create(
            workflow=workflow, version=version, opened_by=token.name, policy_version=policy.version
        )
        until = min(drill.opened_at + LIFETIME, token.expires_at or drill.opened_at + LIFETIME)
        secret = add_drill_token(drill, f"drill~{drill.pk}", Token.Kind.DRILL, until)
        actor = Actor(str(drill), frozenset(), token=token.name)
        audit.record("drill.opened", actor, {**detail, "drill": drill.pk}, workflow=workflow)
    return drill, secret


@contextmanager
def _changing(kind: str, token: Token, id: int) -> Iterator[tuple[Drill, JsonObject]]:
    """The running drill, locked, and the detail of its audit row."""
    detail: JsonObject = {"drill": token.drill_id}
    with audit.refusals_logged(kind, token.actor, detail):
        if token.drill_id != id:
            raise Refused("forbidden", "This needs the token that the drill was given when it was opened.")
        drill = Drill.objects.select_for_update(no_key=True).get(pk=id)
        if drill.status != Drill.Status.RUNNING:
            raise Refused("drill_ended", f"The drill has ended: it was {drill.status}.")
        yield drill, detail
        audit.record(kind, token.actor, detail, workflow=drill.workflow)


def open_trial(*, token: Token, id: int, changes: JsonObject) -> tuple[TrialWorkflow, str]:
    """Gives the token for the agent. It is the only one that can write the trial's runs, and it decides nothing."""
    with _changing("drill.trial_opened", token, id) as (drill, detail):
        if (number := drill.trials.count() + 1) > MAX_TRIALS:
            raise Refused("too_large", f"A drill may have at most {MAX_TRIALS:,} trials.")
        workflow = trial_workflow(drill.workflow, id, number)
        if Run.objects.filter(workflow=workflow).exists():
            raise Refused("name_taken", f"There are runs of {workflow} that this drill did not start.")
        trial = drill.trials.create(number=number, workflow=workflow, changes=_merged(workflow, {}, changes))
        secret = add_drill_token(drill, f"drill~{id}.{number}", Token.Kind.WORKER, token.expires_at, workflow)
        detail |= {"trial": number, "changes": trial.changes}
    return trial, secret


def vary_policy(*, token: Token, id: int, number: int, changes: JsonObject) -> TrialWorkflow:
    with _changing("drill.policy_varied", token, id) as (drill, detail):
        if not (trial := drill.trials.filter(number=number).first()):
            raise Refused("not_found", "The drill has no such trial.")
        trial.changes, trial.variations = _merged(trial.workflow, trial.changes, changes), trial.variations + 1
        trial.save()
        _derive(trial)
        detail |= {"trial": number, "changes": trial.changes}
    return trial


def _merged(workflow: str, earlier: JsonObject, changes: JsonObject) -> JsonObject:
    policy = current_policy().rules
    check_changes(changes, policy)
    varied = with_trial(policy, workflow, merged := earlier | changes)
    check_policy(varied)
    if mask_value(merged, varied.workflow(workflow)) != merged:
        raise BadInput("the changes seem to hold a secret, which cannot be stored")
    return merged


def report_drill(*, token: Token, id: int, report: Report) -> Drill:
    """It ends the drill. The same report again changes nothing."""
    rules = current_policy().rules.workflow(token.drill.workflow if token.drill else "")
    try:
        report = msgspec.convert(mask_value(plain(msgspec.to_builtins(report)), rules), Report)
    except msgspec.ValidationError as error:
        raise BadInput(f"the report cannot be read once its secrets are masked: {error}") from None
    data = msgspec.json.encode(report).decode()
    if token.drill and token.drill_id == id and token.drill.data == data:
        return token.drill
    with _changing("drill.reported", token, id) as (drill, detail):
        check_report(report, drill.workflow, drill.version, set(drill.trials.values_list("workflow", flat=True)))
        drill.data, drill.totals = data, msgspec.to_builtins(summary_of(report))
        _end(drill, Drill.Status.REPORTED)
        detail |= {"report": digest(msgspec.to_builtins(report)), "blockers": len(report.blockers)}
    return drill


def abandon_drill(*, token: Token, id: int, reason: str) -> Drill:
    with _changing("drill.abandoned", token, id) as (drill, detail):
        rules = current_policy().rules.workflow(drill.workflow)
        detail["reason"] = drill.reason = kept_text(reason, "reason", rules)
        _end(drill, Drill.Status.ABANDONED)
    return drill


def abandon_lapsed_drills() -> None:
    """Those whose process was killed, or lost its way to the console."""
    lapsed = Drill.objects.filter(status=Drill.Status.RUNNING, opened_at__lte=timezone.now() - LIFETIME)
    if not lapsed.exists():
        return
    with transaction.atomic():
        for drill in lapsed.select_for_update(no_key=True, skip_locked=True):
            drill.reason = "It sent no report within a day."
            _end(drill, Drill.Status.ABANDONED)
            detail = {"drill": drill.pk, "reason": drill.reason}
            audit.record("drill.abandoned", CONSOLE, detail, workflow=drill.workflow)


def _end(drill: Drill, status: Drill.Status) -> None:
    drill.status, drill.ended_at = status, timezone.now()
    drill.save()
    drill.tokens.filter(kind=Token.Kind.WORKER, revoked_at=None).update(revoked_at=drill.ended_at)
    drill.trials.update(variations=F("variations") + 1)
    for trial in drill.trials.all():
        _derive(trial)


def _derive(trial: TrialWorkflow) -> None:
    """The sweep follows only the policy that admins write."""
    if names := list(Run.objects.filter(workflow=trial.workflow).values_list("name", flat=True)):
        derive_again(trial.workflow, names)
