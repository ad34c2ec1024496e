"""Each decision with its maker and second person, and the marks on all that rests on a word or accepts a risk."""

from collections.abc import Iterator, Sequence
from enum import StrEnum

from recovery.domain.logs.actions import rests_on_a_word
from recovery.domain.logs.lineage import Lineage
from recovery.domain.records import Origin, Own
from recovery.domain.values import JsonObject

_DIGESTS = ("records", "arguments_digest", "attempts", "discard")
_ANSWERS = {"proposal.seconded": "seconded", "proposal.declined": "declined"}


class Mark(StrEnum):
    WORD = "on_a_persons_word"
    RISK = "accepted_risk"
    ALONE = "self_approved"


def without_digests(detail: JsonObject) -> JsonObject:
    return {name: value for name, value in detail.items() if name not in _DIGESTS}


def detail_shown(detail: JsonObject, with_arguments: bool) -> JsonObject:
    """A reader could test a guess at the arguments against a digest."""
    return detail if with_arguments else without_digests(detail)


def accepted_risk(kind: str, refused: bool, detail: JsonObject) -> str | None:
    """A proposal accepts nothing until it is seconded."""
    accepted = not refused and (kind == "proposal.seconded" or detail.get("self_approved"))
    return detail.get("risk") if accepted else None


def decisions(entries: Sequence[JsonObject], *, with_digests: bool = False) -> Iterator[JsonObject]:
    answers = {each["detail"]["proposal"]: each for each in entries if each["kind"] in _ANSWERS and not each["refused"]}
    for entry in entries:
        detail = entry["detail"]
        proposes = "proposal" in detail and entry["kind"] not in _ANSWERS and not entry["refused"]
        yield entry | {
            "reason": detail.get("reason") or None,
            "second_person": _second_person(answers.get(detail["proposal"])) if proposes else None,
            "self_approved": bool(detail.get("self_approved")) and not entry["refused"],
            "accepted_risk": accepted_risk(entry["kind"], entry["refused"], detail),
            "detail": detail_shown(detail, with_digests),
        }


def _second_person(answer: JsonObject | None) -> JsonObject:
    if not answer:
        return {"answer": None}
    who = {name: answer[name] for name in ("entry", "at", "by", "roles", "policy_version")}
    return {"answer": _ANSWERS[answer["kind"]], **who, "reason": answer["detail"].get("reason") or None}


def marks(lineage: Lineage) -> Iterator[JsonObject]:
    for mark, by, what in dict.fromkeys([*_of_actions(lineage), *_of_runs(lineage), *_of_claims(lineage)]):
        yield {"mark": mark.value, "by": by, "what": what}


def _of_actions(lineage: Lineage) -> Iterator[tuple[Mark, str, str]]:
    for action in lineage.actions:
        name = f"{action.plan.tool} {action.key}".strip()
        if action.disposition and rests_on_a_word(action):
            yield Mark.WORD, action.disposition["by"], f"what became of {name}"
        for record in (each for each in action.rulings_of(Own.DISPOSED) if each.get("risk")):
            yield from _risk(record.body, name)
        for record in action.rulings_of(Own.WINDOW):
            yield Mark.WORD, record["by"], f"when {name} was sent"
    for action in (action for each in lineage.assessments for action in each.actions.values()):
        for grant in filter(None, (approval.grant for approval in action.approvals)):
            if grant.origin == Origin.CONSOLE and grant.get("self_approved"):
                yield Mark.ALONE, grant["by"], f"the approval of {action.plan.tool} {action.key}, in their own run"


def _of_runs(lineage: Lineage) -> Iterator[tuple[Mark, str, str]]:
    for run in lineage.runs:
        for record in run.facts.own_of(Own.ATTESTED):
            yield Mark.WORD, record["by"], f"what the {record['check']} check left unknown in {run.name}"
        for record in run.facts.own_of(Own.REPAIRED):
            yield from _risk(record.body, f"the repair of the history of {run.name}")


def _risk(body: JsonObject, subject: str) -> Iterator[tuple[Mark, str, str]]:
    by = " and ".join(filter(None, [body["by"], body.get("seconded_by")]))
    yield Mark.RISK, by, f"{subject}: {body.get('risk')}"
    if body.get("self_approved"):
        yield Mark.ALONE, by, f"{subject}, with no second person"


def _of_claims(lineage: Lineage) -> Iterator[tuple[Mark, str, str]]:
    for entry in (each for each in lineage.entries if each["detail"].get("handed_off") and not each["refused"]):
        for name in (*entry["detail"].get("supplied", []), *entry["detail"].get("attested", [])):
            yield Mark.WORD, entry["by"], f"that {name} was unchanged at the claim"
