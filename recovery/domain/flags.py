"""Flags: signs that an effect was repeated, disputed or unauthorised. They stay until a person acknowledges them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise

from recovery.domain.actions import TO_DO, Action, Flag, Outcome
from recovery.domain.attempts import Attempt, Disposition, Signature
from recovery.domain.receipts import distinct, mentions
from recovery.domain.records import Own
from recovery.domain.values import digest

MEANINGS = {
    "duplicate": "it took effect more than once",
    "possible_duplicate": "it may repeat an earlier effect",
    "contradiction": "the records about it disagree",
    "unapproved": "it was sent without a valid approval",
    "after_fence": "a worker sent it after being fenced",
    "owed": "it never happened, and no run is left to do it",
}

Cause = tuple[str, str]  # What an acknowledgement names, and the same in words.
Twins = dict[Signature, list[tuple[str, Attempt]]]


def raise_flags(lineage: list[Action]) -> None:
    """Flag the actions of one lineage."""
    twins = _by_signature(lineage)
    for action in lineage:
        if action.read_only:
            continue
        for name, causes in (
            ("duplicate", _duplicate(action)),
            ("possible_duplicate", (*_repeats_itself(action), *_repeats_another(action, twins))),
            ("contradiction", _contradiction(action)),
            ("unapproved", _unapproved(action)),
            ("after_fence", _after_fence(action)),
            ("owed", _owed(action)),
        ):
            if fresh := _unacknowledged(action, name, causes):
                action.flags[name] = Flag(name, "; ".join(dict.fromkeys(fresh.values())), frozenset(fresh))


def _unacknowledged(action: Action, name: str, causes: Iterable[Cause]) -> dict[str, str]:
    fresh = dict(causes)
    for record in action.rulings_of(Own.ACKNOWLEDGED) if fresh else ():
        fresh = {
            cause: words for cause, words in fresh.items() if record["flag"] != name or cause not in record["causes"]
        }
    return fresh


def _by_signature(lineage: list[Action]) -> Twins:
    attempts = {attempt: action.key for action in lineage for attempt in _comparable(action)}
    twins: Twins = defaultdict(list)
    for attempt in sorted(attempts, key=lambda each: (len(each.run.ancestry), each.order)):
        twins[attempt.plan.signature].append((attempts[attempt], attempt))
    return twins


def _comparable(action: Action) -> Iterator[Attempt]:
    for attempt in action.attempts:
        # What another lineage sent under a shared key with other arguments is a contradiction, not a twin.
        known_here = attempt.run.root == action.run.root or attempt.plan.signature == action.plan.signature
        if attempt.may_have_acted and known_here and attempt.plan.arguments_digest and not attempt.plan.plain_step:
            yield attempt


def _duplicate(action: Action) -> Iterator[Cause]:
    # An effect that the destination shows is one, even if a person has set its attempt aside.
    set_aside = [found for each in action.attempts if not (each.receipts or each.to_redo) for found in each.found]
    if (count := len(distinct([*action.receipts, *set_aside]))) > 1:
        yield f"receipts:{count}", f"it has {count} different receipts"
    if counts := [count for count, seen in _tallies(action) if count - sum(each.to_redo for each in seen) > 1]:
        yield f"effects:{max(counts)}", f"the destination shows {max(counts)} effects"


def _tallies(action: Action) -> Iterator[tuple[int, list[Attempt]]]:
    """How many effects the look-ups show, and the attempts among which they counted."""
    answers = [each for each in action.rulings_of(Own.LOOKED_UP) if each.get("effects")]
    by_stamp: dict[str | None, int] = {}
    for answer in answers:
        if answer.get("by_stamp") and (asked := action.asked_in(answer)):
            by_stamp[asked[0].stamp] = max(answer["effects"], by_stamp.get(asked[0].stamp, 0))
        else:
            yield answer["effects"], action.attempts
    if by_stamp:
        ids = {id for answer in answers if answer.get("by_stamp") for id in answer["receipts"]}
        apart = [each for each in action.attempts if each.stamp and each.stamp not in by_stamp]
        known = distinct(receipt for each in apart for receipt in each.receipts)
        unseen = sum(not any(mentions(receipt.value, id) for id in ids) for receipt in known)
        yield sum(by_stamp.values()) + unseen, [each for each in action.attempts if each not in apart]


def _repeats_itself(action: Action) -> Iterator[Cause]:
    acted = [attempt for attempt in action.attempts if attempt.may_have_acted]
    after_an_open_one = False
    for earlier, attempt in pairwise(acted):
        after_an_open_one |= earlier.open
        if after_an_open_one or attempt.open:
            yield attempt.id, "it was sent again although an earlier attempt may have taken effect"


def _repeats_another(action: Action, twins: Twins) -> Iterator[Cause]:
    for attempt in _comparable(action):
        if not action.run.policy.tool(attempt.plan.tool).may_repeat:
            for key, other in twins.get(attempt.plan.signature, ()):
                if key != action.key and attempt.follows(other) and not _share_a_receipt(attempt, other):
                    yield other.id, f"{key} was sent earlier with the same tool and arguments"
                    break
    if action.outcome in TO_DO and not (action.plan.plain_step or action.tool.may_repeat):
        # The first and the newest: a twin that comes after an acknowledgement is a new cause.
        alike = twins.get(action.plan.signature, [])
        for ordered in (alike, reversed(alike)):
            for key, other in islice((pair for pair in ordered if pair[0] != action.key), 1):
                yield other.id, f"{key} was already sent with the same tool and arguments"


def _share_a_receipt(one: Attempt, other: Attempt) -> bool:
    return any(mine.matches(theirs) for mine in one.receipts for theirs in other.receipts)


def _contradiction(action: Action) -> Iterator[Cause]:
    for attempt in action.attempts:
        if words := _disagreement(action, attempt):
            yield f"{attempt.id}:{digest(words)[:8]}", words
        if attempt.may_have_acted and attempt.plan.arguments_digest:
            for signature in _later_signatures(action, attempt) - {attempt.plan.signature}:
                yield f"{attempt.id}:{digest(signature)[:16]}", "its tool or arguments changed after it was sent"


def _later_signatures(action: Action, attempt: Attempt) -> set[Signature]:
    later = {signature for signature, order in action.signatures.items() if order > attempt.order}
    # Another run may have acted on a shared key after this one planned it differently.
    if attempt.run.root != action.run.root and action.plan.arguments_digest:
        later.add(action.plan.signature)
    return later


def _disagreement(action: Action, attempt: Attempt) -> str | None:
    evidence = bool(attempt.reported or attempt.found or attempt.typed) and not attempt.to_redo
    typed = attempt.typed
    if evidence and (attempt.refused or attempt.not_applied):
        return "an attempt has a receipt, yet was also refused or settled as not applied"
    if evidence and action.outcome == Outcome.SKIPPED:
        return "it was skipped, yet an attempt has a receipt"
    if typed and any(not found.matches(typed) for found in attempt.found):
        return "the destination shows another receipt than the one that was typed"
    if attempt.said in (Disposition.HAPPENED, Disposition.UNDONE) and len(attempt.found) < len(attempt.lookups):
        return "a person said that it happened, and the destination says that it did not"
    if action.outcome in (Outcome.SKIPPED, Outcome.COMPENSATED) and attempt.open and not attempt.disposition:
        return "it was sent after a person had settled it"
    return None


def _unapproved(action: Action) -> Iterator[Cause]:
    return ((attempt.id, MEANINGS["unapproved"]) for attempt in action.attempts if attempt.unapproved)


def _after_fence(action: Action) -> Iterator[Cause]:
    for attempt in action.attempts:
        fenced_at = attempt.run.fenced_at(attempt.epoch) if attempt.epoch else None
        if fenced_at and attempt.at > fenced_at and attempt.record.type == "action.dispatched":
            yield attempt.id, f"the worker of epoch {attempt.epoch} sent it after being fenced"


def _owed(action: Action) -> Iterator[Cause]:
    last = action.attempts[-1] if action.attempts else None
    if last and last.not_applied and action.outcome in TO_DO and not action.run.has_heir:
        yield last.id, MEANINGS["owed"]
