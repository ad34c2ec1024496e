"""What is missing from, or wrong with, a run's history, and what a repair has put right."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from recovery.domain.epochs import gaps
from recovery.domain.facts import RunFacts
from recovery.domain.records import Own, Record


@dataclass(frozen=True)
class Damage:
    """`first` to `last` are positions in `epoch`; for missing epochs they are those epochs' numbers."""

    kind: str  # gap, epochs, opening, checkpoint or conflict
    epoch: int = 0
    first: int = 0
    last: int = 0
    checkpoint: str = ""

    @property
    def id(self) -> str:
        return f"{self.kind}:{self.epoch}:{self.first}:{self.last}:{self.checkpoint}"

    @property
    def words(self) -> str:
        one = self.first == self.last
        span = f" {self.first} is" if one else f"s {self.first} to {self.last} are"
        return {
            "gap": f"record{span} missing from epoch {self.epoch}",
            "epochs": f"epoch{span} missing",
            "opening": f"epoch {self.epoch} has no run.resumed record",
            "checkpoint": f"it was resumed from checkpoint {self.checkpoint}, which is not on record",
            "conflict": f"different records claim position {self.first} of epoch {self.epoch}",
        }[self.kind]

    def lies_within(self, other: "Damage") -> bool:
        same_place = (self.kind, self.epoch, self.checkpoint) == (other.kind, other.epoch, other.checkpoint)
        return same_place and other.first <= self.first and self.last <= other.last


def damage_of(facts: RunFacts) -> list[Damage]:
    lost = [Damage(**repair["lost"]) for repair in facts.own_of(Own.REPAIRED) if repair.get("lost")]
    return [damage for damage in _all_damage(facts) if not any(damage.lies_within(each) for each in lost)]


def _all_damage(facts: RunFacts) -> Iterator[Damage]:
    written = {number: epoch for number, epoch in sorted(facts.epochs.items()) if epoch.spans}
    if not facts.only_files:
        beyond = facts.highest_epoch + 1
        yield from (Damage("epochs", 0, *span) for span in gaps([(n, n) for n in (*written, beyond)]))
    for number, epoch in written.items():
        yield from (Damage("gap", number, *span) for span in gaps(epoch.spans))
        if number > 1 and epoch.spans[0][0] == 1 and not epoch.resumed_at:
            yield Damage("opening", number)
    yield from (Damage("conflict", epoch, seq, seq) for epoch, seq in sorted(facts.conflicts))
    saved = {ref for seen in facts.snapshots for ref in (seen.snapshot.ref, *seen.snapshot.ancestors)}
    yield from (Damage("checkpoint", checkpoint=name) for name in sorted(facts.unseen_checkpoints - saved))


def rivals_at(damage: Damage, facts: RunFacts, records: Iterable[Record]) -> list[Record]:
    """The records that claim a conflict's position. None for any other damage."""
    place = (damage.epoch, damage.first) if damage.kind == "conflict" else None
    rivals = (r for r in records if (r.epoch, r.seq) == place and r.digest not in facts.discarded)
    return sorted(rivals, key=lambda record: record.position)


def torn_marks(facts: RunFacts) -> list[Record]:
    """The torn files that no whole ending has made good. Cutting the torn line off supplies nothing."""
    wholes = facts.own_of(Own.WHOLE)
    return [torn for torn in facts.own_of(Own.TORN) if not any(mends(whole, torn) for whole in wholes)]


def mends(whole: Record, torn: Record) -> bool:
    """Whether a whole file reaches where the torn one broke off, and goes on."""
    reached = dict(whole["ends"])
    if not all(reached.get(epoch, 0) >= seq for epoch, seq in torn["ends"][-1:]):
        return False
    return whole["records"] > torn["records"] or any(reached[epoch] > seq for epoch, seq in torn["ends"][-1:])
