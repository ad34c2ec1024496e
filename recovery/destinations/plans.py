"""The part of a tool's `lookup` table that every kind shares: how an object at the destination becomes a hit."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from recovery.destinations.errors import Unaskable, Unreadable
from recovery.domain import fields as f
from recovery.domain.errors import BadInput
from recovery.domain.lookups import MISSING, Finding, Hit, Question, agree, is_masked, pick
from recovery.domain.values import Json, JsonObject, as_text, did_you_mean

# As seconds this is the year 5138; as milliseconds, 1973.
_MILLISECONDS_FROM = 10**11


def _zone(value: Json) -> Json:
    try:
        return UTC if value == "UTC" else ZoneInfo(f.name(value))
    except (KeyError, ValueError, OSError):
        raise BadInput('is not a time zone; write it like "UTC" or "Europe/Paris"') from None


def _shape(field: f.Field) -> f.Shape:
    return {
        "id": field,
        "match": f.mapping_of(field),
        "stamp?": field,
        "business_fields?": f.names,
        "time?": field,
        "time_zone?": _zone,
        "status?": field,
        "statuses?": f.mapping_of(f.one_of("found", "pending", "failed")),
    }


@dataclass(frozen=True)
class Plan:
    table: JsonObject
    # By field: how the destination spells an argument, such as a currency in lower case.
    spellings: Mapping[str, Callable[[Json], Json]] = dataclasses.field(default_factory=dict)
    unstored: tuple[str, ...] = ()  # Fields that are left out of the result.

    @classmethod
    def parse(cls, lookup: JsonObject, own: f.Shape, field: f.Field = f.name) -> "Plan":
        """`own` holds the kind's own keys, and `field` checks the name of a field at the destination."""
        plan = cls(f.shaped(_shape(field) | own, closed=True)(lookup))
        plan._check_match()
        if "stamp" not in plan.table and not plan.business_fields:
            raise BadInput("give `stamp`, `business_fields` or both, or there is nothing to search by")
        plan.needs("business_fields", "time")
        plan.needs("status", "statuses")
        plan.needs("statuses", "status")
        return plan

    @classmethod
    def parse_fixed(cls, lookup: JsonObject, own: f.Shape, fixed: JsonObject, field: f.Field = f.name) -> "Plan":
        """For a service whose objects have one shape: `fixed` gives the keys that policy therefore does not."""
        shape = {"match": f.mapping_of(field), "business_fields?": f.names} | own
        plan = cls(f.shaped(shape, closed=True)(lookup) | fixed)
        plan._check_match()
        return plan

    def _check_match(self) -> None:
        if not self.table["match"]:
            raise BadInput("`match` must name at least one argument")
        for name in self.business_fields:
            if name not in self.required:
                hint = did_you_mean(name, self.required)
                raise BadInput(f"`business_fields`: `{name}` is not a required argument in `match`{hint}")

    def needs(self, key: str, other: str) -> None:
        if self.table.get(key) and not self.table.get(other):
            raise BadInput(f"`{key}` needs `{other}`")

    @property
    def business_fields(self) -> list[str]:
        return list(self.table.get("business_fields", ()))

    def by_stamp(self, question: Question) -> bool:
        return bool(question.stamp) and "stamp" in self.table

    def hit(self, item: Json, question: Question) -> Hit:
        return Hit(
            id=self.id_of(item),
            status=self._status(item),
            fields=self._matched(item, question),
            time=self._time(self._field(item, "time")),
            stamp=self.stamp_of(item),
            result={key: item[key] for key in item if key not in self.unstored} if self.unstored else item,
        )

    def id_of(self, item: Json) -> str:
        try:
            return f.name(self._field(item, "id"))
        except BadInput as error:
            raise Unreadable(f"a result's `{self.table['id']}` {error.cause}") from None

    def stamp_of(self, item: Json) -> str | None:
        stamp = self._field(item, "stamp")
        return None if stamp is None else as_text(stamp)

    @property
    def required(self) -> list[str]:
        """The arguments that are always compared."""
        return [name for name in self.table["match"] if not name.endswith("?")]

    def required_values(self, item: Json) -> JsonObject:
        """What the item shows for each of those."""
        values = {name: pick(item, self.table["match"][name]) for name in self.required}
        return {name: value for name, value in values.items() if value is not MISSING}

    def wanted(self, question: Question, name: str) -> Json:
        """An argument in `match`, as the destination would spell it."""
        value, spell = pick(question.arguments, name.removesuffix("?")), self.spellings.get(self.table["match"][name])
        return value if spell is None or value is MISSING or is_masked(value) else spell(value)

    def _field(self, item: Json, key: str) -> Json:
        value = pick(item, self.table[key]) if key in self.table else None
        return None if value is MISSING else value

    def _status(self, item: Json) -> Finding:
        if "status" not in self.table:
            return Finding.FOUND
        return Finding(self.table["statuses"].get(as_text(self._field(item, "status")), "unknown"))

    def _matched(self, item: Json, question: Question) -> JsonObject:
        """A name in `match` that ends in `?` is compared only when the action has that argument."""
        return {
            name.removesuffix("?"): self._respelt(pick(item, field), question, name)
            for name, field in self.table["match"].items()
            if not name.endswith("?") or pick(question.arguments, name[:-1]) not in (MISSING, None)
        }

    def _respelt(self, found: Json, question: Question, name: str) -> Json:
        """The argument's own spelling, if the destination's differs only in spelling."""
        respelt = self.table["match"][name] in self.spellings and agree(self.wanted(question, name), found)
        return pick(question.arguments, name.removesuffix("?")) if respelt else found

    def _time(self, value: Json) -> datetime | None:
        try:
            if isinstance(value, int | float) and not isinstance(value, bool):
                return datetime.fromtimestamp(value / 1000 if value >= _MILLISECONDS_FROM else value, UTC)
            time = datetime.fromisoformat(value)
        except (TypeError, ValueError, OverflowError, OSError):
            return None
        if time.tzinfo is None:
            return time.replace(tzinfo=self.table["time_zone"]) if "time_zone" in self.table else None
        return time


def lower_case(value: Json) -> Json:
    return value.lower() if isinstance(value, str) else value


def search_value(source: Json, name: str) -> str | int | float:
    """An argument or a hint, fit to search by."""
    value = pick(source, name)
    if value is MISSING or value is None or value == "":
        raise Unaskable(f"the action has no `{name}` to search by")
    if not isinstance(value, str | int | float) or "\0" in as_text(value):
        raise Unaskable(f"`{name}` is not plain text or a number, so it cannot be searched by")
    if is_masked(value):
        raise Unaskable(f"`{name}` is masked, so it cannot be searched by")
    return value
