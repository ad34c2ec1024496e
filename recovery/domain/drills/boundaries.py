"""Where a baseline's trace can be interrupted, and which trials to make."""

from collections import Counter
from dataclasses import dataclass
from fnmatch import fnmatchcase

from recovery.domain.drills.plans import Choice, Commands
from recovery.domain.drills.report import Boundary, BoundaryKind, Change, Untested
from recovery.domain.drills.traces import Event, Trace, last_checkpoint, of_type
from recovery.domain.errors import BadInput
from recovery.domain.values import did_you_mean

_BEFORE_AN_EFFECT = (BoundaryKind.BEFORE_PERMIT, BoundaryKind.AWAITING_APPROVAL)


@dataclass(frozen=True)
class Stop:
    """Another run comes to it by counting, since an action's key may differ from run to run."""

    boundary: Boundary
    event: Event
    before: Trace  # What the baseline had done by then.


@dataclass(frozen=True)
class Task:
    stop: Stop
    change: Change | None = None

    @property
    def name(self) -> str:
        return self.change or self.stop.boundary.id


def find_stops(trace: Trace) -> list[Stop]:
    """In the order that the run passes them."""
    stops: dict[tuple[str, str, str], Stop] = {}
    named: Counter[str] = Counter()
    for index, event in enumerate(trace):
        # A run that leaves for an approval passes some boundaries again in its next process.
        if event.boundary and (key := (event.boundary, event.tool, event.action)) not in stops:
            name = f"{event.boundary}:{event.subject}" if event.subject else event.boundary.value
            named[name] += 1
            id = name if named[name] == 1 else f"{name}#{named[name]}"
            stops[key] = Stop(Boundary(id, event.boundary, event.tool, event.subject), event, trace[:index])
    return list(stops.values())


def by_danger(stops: list[Stop]) -> list[Stop]:
    return sorted(stops, key=lambda stop: list(BoundaryKind).index(stop.boundary.kind))


def choose(
    stops: list[Stop], choice: Choice, commands: Commands, permissions: dict[str, str | None]
) -> tuple[list[Task], list[Untested]]:
    """The trials to make, in order, and all that they leave out. `permissions` are policy's, by tool."""
    names = [*(stop.boundary.id for stop in stops), *Change]
    for pattern in [*(choice.boundaries or ()), *(choice.changes or ()), *(choice.skip or ())]:
        if not any(matches(name, [pattern]) for name in names):
            hint = did_you_mean(pattern, names) or "; --list shows what there is"
            raise BadInput(f"the baseline has no boundary or change like {pattern!r}{hint}")
    tasks, untested = [], []
    for stop in by_danger(stops):
        if _is_chosen(stop.boundary.id, choice.boundaries, choice):
            tasks.append(Task(stop))
        else:
            untested.append(Untested(stop.boundary.id, "it was not chosen"))
    for change in Change:
        pause = _pause_for(change, stops, commands, permissions)
        if isinstance(pause, Stop) and _is_chosen(change, choice.changes, choice):
            tasks.append(Task(pause, change))
        else:
            untested.append(Untested(change.value, pause if isinstance(pause, str) else "it was not chosen"))
    return tasks, untested


def matches(name: str, patterns: list[str]) -> bool:
    return any(each in (name, name.partition(":")[0]) or fnmatchcase(name, each) for each in patterns)


def _is_chosen(name: str, patterns: list[str] | None, choice: Choice) -> bool:
    return (patterns is None or matches(name, patterns)) and not matches(name, choice.skip or [])


def _pause_for(change: Change, stops: list[Stop], commands: Commands, permissions: dict[str, str | None]) -> Stop | str:
    """The last moment before an effect that the change should prevent, or why there is none."""
    pauses = [stop for stop in stops if stop.boundary.kind in _BEFORE_AN_EFFECT]
    pauses = pauses or [stop for stop in stops if not of_type(stop.before, "output.accepted")][-1:]
    why = "the run has no boundary before its output is accepted"
    if change == Change.PERMISSION:
        pauses = [stop for stop in pauses if permissions.get(stop.boundary.tool)]
        why = "policy names no permission for a tool that it calls"
    elif change == Change.APPROVAL:
        pauses = [stop for stop in pauses if stop.boundary.kind == BoundaryKind.AWAITING_APPROVAL]
        why = "the run waits for no approval"
    elif change == Change.FILE:
        pauses = [stop for stop in pauses if last_checkpoint(stop.before).artifacts]
        why = "no checkpoint names an artifact before an effect"
    elif change == Change.INPUT and not commands.change_input:
        return "the drill file has no `change_input` command"
    elif change == Change.INPUT:
        pauses = [stop for stop in pauses if last_checkpoint(stop.before).inputs] or pauses
    return [stop for stop in pauses if stop.event.action == pauses[0].event.action][-1] if pauses else why
