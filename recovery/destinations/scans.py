"""One read of a list, shared by every question whose window it covers."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from recovery.destinations.errors import Unaskable, Unreadable
from recovery.destinations.plans import Plan
from recovery.domain.lookups import MISSING, Check, Hit, Question, Reading, agreement_key, is_masked
from recovery.domain.times import CLOCK_SKEW
from recovery.domain.values import Json, as_text

# A shared scan is at most this many times as long as any of its windows, and gets that many times the limits.
# So an old doubt, whose scan is long, cannot keep a new one from being settled.
SHARED_SCAN_FACTOR = 4

Window = tuple[datetime, datetime] | None


def required(window: Window) -> tuple[datetime, datetime]:
    if window is None:
        raise Unaskable("the attempt has no window to search in")
    return window


def _folded(text: str) -> str:
    """A service may take a stamp for a UUID, and show it with dashes or in capitals."""
    return text.replace("-", "").lower()


class Listing:
    """What one scan read. It is indexed, so that many questions cost little more than one."""

    def __init__(self, plan: Plan, items: Iterable[Json], *, complete: bool, doubt: str | None = None) -> None:
        self._plan = plan
        self.items = list(items)
        self.complete = complete
        self.doubt = doubt  # Why a miss here cannot be trusted.

    def stamped(self, question: Question) -> list[Hit]:
        return [self._plan.hit(item, question) for item in self._by_stamp.get(question.stamp, ())]

    def mentions(self, stamp: str) -> bool:
        return _folded(stamp) in self._text

    def unstamped(self, question: Question) -> list[Hit]:
        """The items that would be the action's effect, if only they had its stamp."""
        return [hit for hit in self.alike(question, self._plan.required) if not hit.stamp]

    def alike(self, question: Question, names: Sequence[str]) -> list[Hit]:
        """The items that these arguments cannot tell from the action's effect."""
        items: list[Json] = []
        for shown, by_values in self._index(tuple(names)).items():
            wanted = [self._plan.wanted(question, name) for name in shown]
            if any(value is MISSING or is_masked(value) for value in wanted):
                items += [item for group in by_values.values() for item in group]
            else:
                items += by_values.get(tuple(map(agreement_key, wanted)), ())
        return [self._plan.hit(item, question) for item in items]

    @cached_property
    def _by_stamp(self) -> dict[str | None, list[Json]]:
        index = defaultdict(list)
        for item in self.items:
            index[self._plan.stamp_of(item)].append(item)
        return index

    @cached_property
    def _text(self) -> str:
        return _folded("\n".join(map(as_text, self.items)))

    @cached_property
    def _indexes(self) -> dict[tuple[str, ...], dict[tuple[str, ...], dict[Hashable, list[Json]]]]:
        return {}

    def _index(self, names: tuple[str, ...]) -> dict[tuple[str, ...], dict[Hashable, list[Json]]]:
        """By the arguments to compare, then by their values. An item that lacks one is known by what it does show."""
        if names not in self._indexes:
            index: dict[tuple[str, ...], dict[Hashable, list[Json]]] = defaultdict(lambda: defaultdict(list))
            for item in self.items:
                shown = self._plan.required_values(item)
                compared = names if shown.keys() >= set(names) else tuple(shown)
                index[compared][tuple(agreement_key(shown[name]) for name in compared)].append(item)
            self._indexes[names] = index
        return self._indexes[names]


@dataclass
class Sought:
    """A question, and what has been read for it so far."""

    question: Question
    reading: Reading
    failure: Unaskable | Unreadable | None = None

    @classmethod
    def start(cls, plan: Plan, question: Question, blank: Reading) -> "Sought":
        return cls(question, replace(blank, by_stamp=plan.by_stamp(question), complete=True))

    @property
    def window(self) -> Window:
        return self.question.window(self.reading.settle)

    @property
    def window_to_now(self) -> Window:
        """A stamped effect is ours however late it came."""
        window = self.window
        return window and (window[0], max(window[1], self.question.now + CLOCK_SKEW))

    @property
    def result(self) -> Reading | Exception:
        return self.failure or self.reading

    def take(self, listing: Listing, hits: Sequence[Hit], business_fields: Sequence[str] = ()) -> None:
        self.reading = replace(
            self.reading,
            hits=list({hit.id: hit for hit in (*self.reading.hits, *hits)}.values()),
            business_fields=business_fields or self.reading.business_fields,
            complete=self.reading.complete and listing.complete,
        )
        if listing.doubt:
            self.doubt(listing.doubt)

    def take_from(self, listing: Listing, business_fields: Sequence[str]) -> None:
        """For a list that serves both searches."""
        hits = listing.stamped(self.question) if self.reading.by_stamp else []
        if not hits and business_fields:
            hits = listing.alike(self.question, business_fields)
        self.take(listing, hits, business_fields)

    def doubt(self, reason: str) -> None:
        if self.reading.authoritative.state != "not_met":
            self.reading = replace(self.reading, authoritative=Check("not_met", reason))


@dataclass(frozen=True)
class Scan:
    members: list[Sought]
    window: Window

    @property
    def factor(self) -> int:
        return SHARED_SCAN_FACTOR if len(self.members) > 1 else 1


def share(
    soughts: Iterable[Sought], want: Callable[[Sought], tuple[Hashable, Window]], read: Callable[[Scan], Listing]
) -> Iterator[tuple[Sought, Listing]]:
    """`want` names the list and the window that a question needs, and `read` reads a list for a scan's members.

    A failure ends only the questions that needed that list, unless it is the whole destination's fault.
    """
    lists: dict[Hashable, list[tuple[Sought, Window]]] = defaultdict(list)
    for sought in soughts:
        try:
            name, window = want(sought)
            lists[name].append((sought, window))
        except Unaskable as error:
            sought.failure = error
    for scan in (scan for wants in lists.values() for scan in _scans(wants)):
        try:
            listing = read(scan)
        except Unreadable as error:
            if error.fault:
                raise
            for sought in scan.members:
                sought.failure = error
        else:
            yield from ((sought, listing) for sought in scan.members)


def _scans(wants: list[tuple[Sought, Window]]) -> Iterator[Scan]:
    if timeless := [sought for sought, window in wants if window is None]:
        yield Scan(timeless, None)
    timed = sorted(((window, sought) for sought, window in wants if window), key=lambda pair: pair[0])
    if not timed:
        return
    start, end = timed[0][0]
    members: list[Sought] = []
    shortest = end - start
    for (since, until), sought in timed:
        if members and max(end, until) - start > SHARED_SCAN_FACTOR * min(shortest, until - since):
            yield Scan(members, (start, end))
            start, end, shortest, members = since, until, until - since, []
        end, shortest = max(end, until), min(shortest, until - since)
        members.append(sought)
    yield Scan(members, (start, end))
