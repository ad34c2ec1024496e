"""The part of a tool's `lookup` table that every kind shares: how an object at the destination becomes a hit."""

from dataclasses import dataclass
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from recovery.destinations.errors import Unaskable, Unreadable
from recovery.domain import fields as f
from recovery.domain.errors import BadInput
from recovery.domain.lookups import MISSING, Finding, Hit, Question, is_masked, pick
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

    @classmethod
    def parse(cls, lookup: JsonObject, own: f.Shape, field: f.Field = f.name) -> "Plan":
        """`own` holds the kind's own keys, and `field` checks the name of a field at the destination."""
        plan = cls(f.shaped(_shape(field) | own, closed=True)(lookup))
        if not plan.table["match"]:
            raise BadInput("`match` must name at least one argument")
        if "stamp" not in plan.table and not plan.business_fields:
            raise BadInput("give `stamp`, `business_fields` or both, or there is nothing to search by")
        for name in plan.business_fields:
            if name not in plan.table["match"]:
                hint = did_you_mean(name, plan.table["match"])
                raise BadInput(f"`business_fields`: `{name}` is not a required argument in `match`{hint}")
        plan.needs("business_fields", "time")
        plan.needs("status", "statuses")
        plan.needs("statuses", "status")
        return plan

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
            result=item,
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
            name.removesuffix("?"): pick(item, field)
            for name, field in self.table["match"].items()
            if not name.endswith("?") or pick(question.arguments, name[:-1]) not in (MISSING, None)
        }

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
