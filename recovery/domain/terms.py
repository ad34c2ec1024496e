"""The terms by which a run or an action can be found: each value whole, and the ids and numbers inside it."""

import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import islice

from recovery.domain.actions import Action
from recovery.domain.receipts import Receipt
from recovery.domain.runs import Run
from recovery.domain.trial_policy import is_trial
from recovery.domain.values import ERASED, MASK, NOT_STORED, Json

MAX_TERM_LENGTH = 200
MAX_TERMS = 40  # For an action's arguments, and again for its receipts and for its names.
MAX_TEXT_READ = 1000

_PIECE = re.compile(r"[\w.@-]{3,}")
_NUMBER = re.compile(r"(?<![^\W_])\d{3,}(?![^\W_])")
_has_digit = re.compile(r"\d").search


def whole(text: str) -> str:
    """Empty if it cannot be a term."""
    term = " ".join(text.casefold().split()) if len(text) <= MAX_TERM_LENGTH else ""
    return term if term.isprintable() and term not in (MASK, NOT_STORED, ERASED) else ""


def parts(text: str) -> list[str]:
    """`refund:order-1042` gives `order-1042` and `1042`."""
    start = text[:MAX_TEXT_READ].casefold()
    pieces = [each.strip(".") for each in _PIECE.findall(start) if "@" in each or _has_digit(each)]
    return [each for each in (*pieces, *_NUMBER.findall(start)) if len(each) <= MAX_TERM_LENGTH]


def terms_of(texts: Iterable[str | None]) -> list[str]:
    """Whole values come first, so that one long text cannot crowd them out."""
    given = [text for text in islice(texts, MAX_TERMS) if text]
    found = dict.fromkeys([*map(whole, given), *(part for text in given for part in parts(text))])
    return [term for term in found if term][:MAX_TERMS]


def run_terms(run: Run) -> list[str]:
    """A drill's run has none, nor have its actions: it must not be taken for the real one of that name."""
    return [] if is_trial(run.facts.workflow) else terms_of([run.name, run.owner])


def terms_in(value: Json) -> list[str]:
    return terms_of(_values(value))


def action_terms(action: Action) -> dict[str, bool]:
    """Each with whether it is private: known only from arguments or a receipt."""
    if is_trial(action.run.facts.workflow):
        return {}
    receipts = [each.value for each in _receipts(action)]
    private = [*terms_in(action.plan.arguments), *terms_in(receipts)]
    public = [*terms_of([action.key]), *filter(None, map(whole, _handles(action)))]
    return dict.fromkeys(private, True) | dict.fromkeys(public, False)


def terms_basis(action: Action) -> str:
    """Changes when its terms may have, and is much cheaper to make than they are."""
    digest = ERASED if action.plan.arguments == ERASED else action.plan.arguments_digest  # It outlives them.
    sources = digest, _handles(action), [each.record.digest for each in _receipts(action)]
    return f"{zlib.crc32(ascii(sources).encode()):x}"


def _handles(action: Action) -> list[str]:
    plans = [action.plan, *(attempt.plan for attempt in reversed(action.attempts))]
    return [each for plan in plans[:MAX_TERMS] for each in (plan.stamp, plan.call_id) if each]


def _receipts(action: Action) -> list[Receipt]:
    return [each for attempt in action.attempts for each in (*attempt.receipts, *attempt.reported)]


def _values(value: Json) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)
