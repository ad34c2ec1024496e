"""What a source remembers between polls, and when it lets an unfinished thread through.

A framework's files look the same while a call runs as after a crash in it. Only their standing still tells the two
apart, so an unfinished thread is held back until it has stood still for its workflow's `stale_after`.
"""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from django.utils import timezone

from recovery.domain.policy import Policy
from recovery.domain.records import Own, Record
from recovery.domain.runs import State
from recovery.domain.times import earliest, format_time
from recovery.domain.values import digest
from recovery.models import Run, Sighting, Source
from recovery.models.statements import chunks
from recovery.readers.base import FoundRun
from recovery.readers.surveying import last_written


class _Seen(NamedTuple):
    found_in: str = ""
    moved_at: datetime | None = None
    workflow: str = ""


class SourceWatch:
    """`keep_alive` is called for each thread that is passed over."""

    def __init__(self, source: Source, policy: Policy, keep_alive: Callable[[], None]) -> None:
        self._source, self._policy, self._keep_alive = source, policy, keep_alive
        rows = source.sightings.values_list("key", *_Seen._fields).iterator()
        self._before = {key: _Seen(*rest) for key, *rest in rows}
        self._after: dict[str, _Seen] = {}
        # Taken before anything is read: a thread has stood still only up to when it was looked at.
        self._began = timezone.now()
        self._due = _files_behind({seen.found_in for seen in self._before.values() if self._is_due(seen)})
        self._files: dict[str, str] = {}
        self._read: set[str] = set()
        self._reading = ""
        self._written: datetime | None = None

    def _held_until(self, seen: _Seen) -> datetime | None:
        return seen.moved_at and seen.moved_at + self._policy.workflow(seen.workflow).stale_after

    def _is_due(self, seen: _Seen) -> bool:
        return (until := self._held_until(seen)) is not None and until <= self._began

    def wants_file(self, name: str, stamp: str) -> bool:
        """Whether it has changed, or holds a thread whose wait is over."""
        key = digest(["file", name, stamp])
        self._files[key] = name
        return key not in self._before or name in self._due

    def start(self, batch: str) -> None:
        """The threads that follow are in this file or database."""
        self._reading, self._written = batch, None
        self._read.add(batch)

    def skips(self, run: str, stamp: str) -> bool:
        self._keep_alive()
        key = digest([run, stamp])
        if (seen := self._before.get(key)) and not self._is_due(seen):
            self._after[key] = seen._replace(found_in=self._reading)
            return True
        return False

    def admit(self, found: FoundRun, record: Record, files: Sequence[Path]) -> list[Record]:
        stamp = found.stamp or record.digest
        if self.skips(found.run, stamp):
            return []
        key = digest([found.run, stamp])
        if found.snapshot.status != "completed" and key not in self._before:
            moved_at = self._moved_at(files)
            if not self._is_due(held := _Seen(self._reading, moved_at, record.workflow)):
                self._after[key] = held
                return _sign_of_life(record, moved_at)
        self._after[key] = _Seen(self._reading)
        return [record]

    def _moved_at(self, files: Sequence[Path]) -> datetime:
        """A checkpoint's own time will not do: approving a call that has waited for days writes no new one."""
        self._written = self._written or last_written(list(files))
        return earliest(self._written, timezone.now()) or timezone.now()

    def save(self, failed: set[str]) -> datetime | None:
        """What `failed` is read again next time. Gives when the first thread that is held back is due."""
        again, present = _files_behind(failed), set(self._files.values())
        # A whole folder fails if a framework cannot sort its files.
        read = (key for key, name in self._files.items() if name not in again and str(Path(name).parent) not in failed)
        wanted = dict.fromkeys(read, _Seen())
        wanted |= {key: seen for key, seen in self._after.items() if seen.found_in not in failed}
        unread = {seen.found_in for seen in self._before.values()} - self._read - {""}
        unchanged = {name for name in unread if not present.isdisjoint(_files_behind([name]))}
        for key, seen in self._before.items():
            if seen.found_in in failed or (seen.found_in in unchanged and not self._is_due(seen)):
                wanted.setdefault(key, seen)
        for chunk in chunks(key for key, seen in self._before.items() if wanted.get(key) != seen):
            self._source.sightings.filter(key__in=chunk).delete()
        fresh = ((key, seen) for key, seen in wanted.items() if self._before.get(key) != seen)
        Sighting.objects.bulk_create(
            (Sighting(source=self._source, key=key, **seen._asdict()) for key, seen in fresh), batch_size=1000
        )
        return earliest(*(self._held_until(seen) for seen in wanted.values() if not self._is_due(seen)))


def _files_behind(batches: Iterable[str]) -> set[str]:
    """Whatever these could have been read from: the file itself, a gzip of it, or an archive that holds it."""
    return {file for name in batches for file in (name, f"{name}.gz", *map(str, Path(name).parents))}


def _sign_of_life(snapshot: Record, moved_at: datetime) -> list[Record]:
    """If the run is on record as unfinished, people may be deciding on it. They must see that it has moved on."""
    stored = Run.objects.filter(workflow=snapshot.workflow, name=snapshot.run).first()
    if not stored or stored.state == State.COMPLETED or stored.records.filter(digest=snapshot.digest).exists():
        return []
    identity = digest([Own.MOVED.value, format_time(moved_at)])
    return [snapshot, Record(snapshot.workflow, snapshot.run, Own.MOVED.value, moved_at, identity, {})]
