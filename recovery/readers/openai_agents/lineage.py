"""Names for a state and for those that came before it. The SDK gives a state no id, so they come from its content.

A name stands for the set of things that have happened, and for the decisions on calls that have no result yet. Two
copies that were decided differently, or got different results, therefore never pass for one another's ancestors.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from recovery.domain.values import JsonObject
from recovery.readers.openai_agents import items
from recovery.readers.saved_json import content_hash, count, text

# An earlier copy can hold any subset of a turn's decisions. Past this many, only the likely subsets are named.
_ALL_SUBSETS_UP_TO = 5
_NAME_BITS = 80


@dataclass(frozen=True)
class Lineage:
    ref: str
    ancestors: list[str]
    events: int


def lineage(history: Sequence[JsonObject], verdicts: Mapping[str, bool], applications: Sequence[JsonObject]) -> Lineage:
    events = [item for item in history if items.call_id(item) or items.is_answer(item)]
    applied: dict[int, list[JsonObject]] = {}
    for application in applications:
        applied.setdefault(min(count(application.get("events")) or 0, len(events)), []).append(application)
    happened = 0
    decided: dict[str, int] = {}
    names: list[str] = []
    for position in range(len(events) + 1):
        # A state is never saved between two calls of one response.
        if position == len(events) or not (position and all(map(items.is_call, events[position - 1 : position + 1]))):
            names += _names(happened, decided)
        for application in applied.get(position, ()):
            happened += _number([application.get("ref"), application.get("decision")])
            names += [text(application.get("ref")), *_names(happened, decided)]
        if position < len(events):
            happened += _happen(events[position], verdicts, decided)
    ref = _name(happened + sum(decided.values()))
    return Lineage(ref, [name for name in dict.fromkeys(names) if name and name != ref], len(events))


def _happen(item: JsonObject, verdicts: Mapping[str, bool], decided: dict[str, int]) -> int:
    call_id = items.call_id(item)
    if not items.is_call(item) or items.is_result(item):
        decided.pop(call_id, None)
    elif call_id in verdicts:
        decided[call_id] = _number([call_id, verdicts[call_id]])
    return _number([items.identity(item), items.output_text(item), item.get("approve")])


def _names(happened: int, decided: Mapping[str, int]) -> Iterator[str]:
    numbers = list(decided.values())
    sizes = range(len(numbers) + 1) if len(numbers) <= _ALL_SUBSETS_UP_TO else (0, len(numbers))
    return (_name(happened + sum(subset)) for size in sizes for subset in combinations(numbers, size))


def _number(value: object) -> int:
    return int(content_hash(value), 16)


def _name(number: int) -> str:
    return f"{number % 2**_NAME_BITS:0{_NAME_BITS // 4}x}"
