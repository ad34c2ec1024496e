"""When a person may settle an action, and which dispositions accept a risk."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import msgspec

from recovery.domain.actions import TO_DO, Action, Outcome
from recovery.domain.attempts import UNRECORDED, Attempt, Disposition
from recovery.domain.errors import BadInput, Refused
from recovery.domain.records import Own
from recovery.domain.times import latest, parse_time, show_time
from recovery.domain.values import Json, JsonObject, digest, is_empty


class Choice(msgspec.Struct, frozen=True):
    disposition: Disposition
    receipt: Json = None
    result: Json = None  # To hand to the agent.
    reference: str = ""  # Of the undoing.
    again: bool = False  # It was undone, and is to be done afresh.


@dataclass(frozen=True)
class Option:
    """Whether a disposition is open to a person now."""

    refusal: Refused | None = None
    opens_at: datetime | None = None
    risky: bool = False


def window_of(action: Action) -> tuple[datetime, datetime] | None:
    """An operator's word on when it was sent, if given for the attempts now in question."""
    given = [record for record in action.rulings_of(Own.WINDOW) if record["attempts"] == action.in_question]
    return (parse_time(given[-1]["since"]), parse_time(given[-1]["until"])) if given else None


def attempts_in_question(action: Action) -> list[Attempt]:
    return [attempt for attempt in action.attempts if attempt.id in action.in_question]


def quiet_at(action: Action, attempts: list[Attempt], settle: timedelta) -> datetime | None:
    """When none of these attempts can land any more. None while a sender may still be trying."""
    run, window = action.run, window_of(action)
    recorded = [attempt for attempt in attempts if attempt.id != UNRECORDED]
    if not recorded:
        last = latest(action.planned.at, run.last_sign) or action.planned.at
        return None if run.alive else last + run.policy.action_timeout + settle
    times = [attempt.quiet_at(settle, window and window[1]) for attempt in recorded]
    return None if None in times else latest(*times)


def option(action: Action, disposition: Disposition, settle: timedelta, *, again: bool = False) -> Option:
    if reason := _does_not_apply(action, disposition):
        return Option(Refused("not_applicable", reason))
    redo = disposition == Disposition.DID_NOT_HAPPEN or (disposition == Disposition.UNDONE and again)
    uncertain = _rests_on_a_person(action)
    if redo and uncertain:
        opens_at = quiet_at(action, attempts_in_question(action), settle)
        if opens_at is None:
            return Option(Refused("too_early", "The worker may still be sending it. Wait, or stop the run first."))
        if action.run.now < opens_at:
            return Option(Refused("too_early", f"It could still land until {show_time(opens_at)}."), opens_at)
    if disposition == Disposition.SKIP:
        return Option(risky=uncertain and action.outcome not in TO_DO)
    return Option(risky=redo and (uncertain or again))


def _rests_on_a_person(action: Action) -> bool:
    """Whether nothing but a person's word could rule out an effect of the attempts in question."""
    if action.read_only:
        return False
    attempts = attempts_in_question(action)
    return action.in_question == [UNRECORDED] or any(not attempt.ruled_out for attempt in attempts)


def _does_not_apply(action: Action, disposition: Disposition) -> str | None:
    outcome = action.outcome
    reported = any(attempt.reported for attempt in attempts_in_question(action))
    if outcome == Outcome.IN_FLIGHT:
        return "It is being sent now. Wait for its result, or stop the run first."
    if disposition == Disposition.SKIP and outcome in (Outcome.SKIPPED, Outcome.REJECTED):
        return f"It is already {outcome}."
    if disposition == Disposition.SKIP and any(attempt.reported or attempt.found for attempt in action.attempts):
        return "It has a receipt, so it cannot be skipped."
    if disposition == Disposition.DID_NOT_HAPPEN and reported:
        return "The worker reported its receipt. If it was reversed, record that it was undone."
    if disposition == Disposition.DID_NOT_HAPPEN and outcome in (*TO_DO, Outcome.REJECTED) and not _disputed(action):
        return "Nothing says that it happened."
    if disposition == Disposition.HAPPENED and reported and outcome == Outcome.COMPLETED and _whole(action):
        return "The worker already reported its receipt."
    return None


def _disputed(action: Action) -> bool:
    return "contradiction" in action.flags


def _whole(action: Action) -> bool:
    """A masked result is never handed to an agent, so a person may have to supply one."""
    return all(receipt.result_whole for receipt in action.receipts)


def disposition_body(action: Action, choice: Choice, settle: timedelta) -> JsonObject:
    """What the record of this disposition says. Raises Refused or BadInput if it cannot be made."""
    disposition, undone = choice.disposition, choice.disposition == Disposition.UNDONE
    allowed = option(action, disposition, settle, again=choice.again)
    if allowed.refusal:
        raise allowed.refusal
    if disposition == Disposition.HAPPENED and is_empty(choice.receipt):
        raise BadInput("give the receipt: the destination's id for the effect")
    if undone and not choice.reference.strip():
        raise BadInput("give a reference for the undoing, such as the id of the reversal")
    happened = undone or disposition == Disposition.HAPPENED
    attempts = action.in_question or ([UNRECORDED] if happened else [])
    if disposition == Disposition.SKIP and action.outcome in TO_DO:
        attempts = []  # Their own settlement stands.
    return {
        "action": action.key,
        "disposition": disposition.value,
        "attempts": attempts,
        "receipt": choice.receipt if happened and not is_empty(choice.receipt) else None,
        "result": choice.result if disposition == Disposition.HAPPENED else None,
        "reference": choice.reference if undone else None,
        "again": (undone and choice.again) or None,
        "risk": _RISKS[disposition] if allowed.risky else None,
    }


_RISKS = {
    Disposition.DID_NOT_HAPPEN: "the effect may be repeated",
    Disposition.UNDONE: "the effect may be repeated",
    Disposition.SKIP: "the effect may be lost",
}


def evidence_basis(action: Action) -> str:
    """Changes whenever the evidence on an action does. A second person signs for this, and nothing newer."""
    attempts = [[each.id, len(each.reported), len(each.doubts), len(each.denials)] for each in action.attempts]
    rulings = [record.digest for record in action.rulings if record.type != Own.LOOKED_UP or record.get("news")]
    return digest([action.plan.signature, attempts, rulings])
