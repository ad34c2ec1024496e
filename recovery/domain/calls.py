"""A framework's calls, retold as the records that a journal would have held, so that one set of rules judges both."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import count

from recovery.domain.facts import RunFacts
from recovery.domain.records import Own, Record
from recovery.domain.snapshots import Call, Seen, Shown, tips
from recovery.domain.values import JsonObject, digest, is_empty

# Where two copies diverge, the one that shows more of an effect counts.
_RANK = {shown: rank for rank, shown in enumerate(Shown)}
_SENT = (Shown.FAILED, Shown.UNKNOWN, Shown.COMPLETED)


@dataclass(frozen=True)
class _Sighting:
    seen: Seen
    call: Call


def call_records(facts: RunFacts, journalled: set[str]) -> Iterator[Record]:
    """Records for every call but those whose ids are `journalled`: a journal's outcome beats the files'."""
    sightings: dict[str, list[_Sighting]] = defaultdict(list)
    for seen in facts.snapshots:
        for call in seen.snapshot.calls:
            if call.call_id not in journalled:
                sightings[call.call_id].append(_Sighting(seen, call))
    teller = _Teller(facts)
    for call_id, all_of_them in sightings.items():
        # What a decision file wrote into the state is the console's own word coming back.
        firsthand = [s for s in all_of_them if s.call.shown != Shown.WITHHELD and s.call.supplied_receipt is None]
        retries = [claim for claim in facts.own_of(Own.GRANT_CLAIMED) if call_id in claim.get("retries", {})]
        rounds: dict[int, list[_Sighting]] = defaultdict(list)
        for sighting in firsthand or all_of_them:
            rounds[_round(facts, sighting.seen, retries)].append(sighting)
        for number, group in sorted(rounds.items()):
            yield from teller.tell(group, number, retries[number - 1] if number else None)


def _round(facts: RunFacts, seen: Seen, retries: list[Record]) -> int:
    """How many authorised retries lie before this snapshot. Each one starts a new attempt."""
    reviewed = {each.digest: each.snapshot for each in facts.snapshots}
    behind = (n for n, claim in enumerate(retries, 1) if seen.snapshot.descends_from(reviewed[claim["snapshot"]]))
    return max(behind, default=0)


class _Teller:
    def __init__(self, facts: RunFacts) -> None:
        self.facts = facts
        self.seqs = count(1)

    def tell(self, group: list[_Sighting], round: int, claim: Record | None) -> Iterator[Record]:
        newest = {seen.digest for seen in tips([sighting.seen for sighting in group])}
        current = sorted((s for s in group if s.seen.digest in newest), key=lambda s: _RANK[s.call.shown])
        call, seen = current[-1].call, current[-1].seen
        at = max(call.at or claim.at, claim.at) if claim else call.at or seen.read_at
        plan = {"tool": call.tool, "arguments": call.arguments, "call_id": call.call_id, "plain_step": call.plain_step}
        yield self._record("action.planned", call, round, at, plan)
        handed_approval = claim["retries"][call.call_id] if claim else None
        for type, body in _approval_story(call, round, handed_approval):
            yield self._record(type, call, round, at, body)
        if call.shown in _SENT:
            yield self._record("action.dispatched", call, round, at, {**plan, "timed": call.at is not None})
        if call.shown == Shown.FAILED:
            yield self._record("action.failed", call, round, at, {"error": call.error})
        elif call.shown == Shown.UNKNOWN and call.error:
            yield self._record("action.uncertain", call, round, at, {"error": call.error})
        for done in (sighting.call for sighting in current if sighting.call.shown == Shown.COMPLETED):
            receipt = done.supplied_receipt or (f"returned to {done.call_id}" if is_empty(done.result) else done.result)
            yield self._record("action.completed", done, round, at, {"receipt": receipt, "result": done.result})

    def _record(self, type: str, call: Call, round: int, at: datetime, body: JsonObject) -> Record:
        completed = type == "action.completed"
        return Record(
            self.facts.workflow,
            self.facts.run,
            type,
            at,
            digest([self.facts.run, type, call.call_id, round]),
            {"action": call.call_id, **body},
            seq=next(self.seqs),
            arguments_digest=call.arguments_digest if "arguments" in body else "",
            # A reply such as "ok" is no id: two calls that both got it do not share a receipt.
            receipt_digest=digest([call.call_id, round, call.result_digest]) if completed else "",
            masked=("result",) if completed and call.result_masked else (),
        )


def _approval_story(call: Call, round: int, handed_approval: str | None) -> Iterator[tuple[str, JsonObject]]:
    named = {"approval": f"{call.call_id}/{round + 1}" if round else call.call_id, "by": "the framework's reviewer"}
    if call.shown in (Shown.REJECTED, Shown.WITHHELD):
        yield "approval.denied", named
    elif call.shown == Shown.AWAITING_APPROVAL:
        if handed_approval:
            # It asks again, and an answer to the earlier question is no answer to this one.
            yield "approval.revoked", {**named, "approval": handed_approval}
        yield "approval.requested", named
    elif call.shown == Shown.APPROVED or (call.gated and call.shown in _SENT and not handed_approval):
        yield "approval.granted", named
