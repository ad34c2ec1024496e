"""The two tables that come as CSV: entries, and the population of effects."""

from collections.abc import Iterable, Iterator

from recovery.domain.logs.actions import accepted_risks, on_a_word, settled_by
from recovery.domain.logs.decisions import without_digests
from recovery.domain.logs.effects import Effect, source_of
from recovery.domain.spreadsheets import BOM, csv_line
from recovery.domain.trial_policy import is_trial
from recovery.domain.values import Json
from recovery.models import AuditEntry

ENTRY_COLUMNS = (
    *("entry", "time_utc", "kind", "refused", "by", "roles", "policy_version", "workflow", "run", "tool", "action"),
    *("reason", "refusal", "proposed_by", "accepted_risk", "self_approved", "drill", "detail"),
)
EFFECT_COLUMNS = (
    *("number", "sent_utc", "time_is_known", "workflow", "run", "original_run", "tool", "action", "status", "receipt"),
    *("receipt_from", "attempts", "flags", "approved_by", "settled_by", "on_a_persons_word", "accepted_risk", "drill"),
)


def entries(rows: Iterable[AuditEntry]) -> Iterator[bytes]:
    yield BOM + csv_line(ENTRY_COLUMNS)
    for entry in rows:
        detail = without_digests(entry.detail)
        who = [entry.actor, entry.roles, entry.policy_version]
        about = [entry.workflow, entry.run and entry.run.name]
        said = [detail.get(name) for name in ("tool", "action", "reason", "refusal", "maker")]
        alone = bool(detail.get("self_approved")) and not entry.refused
        marks = [entry.accepted_risk, alone, is_trial(entry.workflow)]
        yield csv_line([entry.pk, entry.at, entry.kind, entry.refused, *who, *about, *said, *marks, detail])


def effects(rows: Iterable[Effect], *, with_arguments: bool) -> Iterator[bytes]:
    """Numbered from 1, so that a sample can be drawn by random numbers."""
    yield BOM + csv_line([*EFFECT_COLUMNS, *["arguments"] * with_arguments])
    for number, effect in enumerate(rows, 1):
        arguments = (effect.attempt or effect.action).plan.arguments
        yield csv_line([number, *_effect(effect, with_arguments), *[arguments] * with_arguments])


def _effect(effect: Effect, with_arguments: bool) -> list[Json]:
    action, attempt, settled = effect.action, effect.attempt, settled_by(effect.action)
    workflow = action.run.facts.workflow
    return [
        *(effect.at, bool(attempt and attempt.timed), workflow, effect.run, action.run.root),
        *(action.plan.tool, action.key, effect.status, effect.receipt_shown(with_arguments=with_arguments)),
        *(source_of(effect), len(action.attempts), " ".join(sorted(action.flags)), effect.approved_by),
        settled and (settled["by"] if settled["source"] == "person" else settled["source"]),
        *(bool(attempt and on_a_word(attempt)), "; ".join(accepted_risks(action)), is_trial(workflow)),
    ]
