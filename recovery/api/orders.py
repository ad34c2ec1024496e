"""The bodies of people's decisions. Their fields are named as the services name their arguments."""

from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Struct, field
from msgspec.structs import asdict

from recovery.api import bodies
from recovery.api.bodies import Name
from recovery.domain.attempts import Disposition
from recovery.domain.dispositions import Choice
from recovery.domain.times import parse_time
from recovery.domain.values import JsonObject
from recovery.selectors.filters import MAX_ID
from recovery.services.deciding import CONFIRMATION
from recovery.services.reasons import MAX_REASON_LENGTH

Reason = Annotated[str, Meta(min_length=1, max_length=MAX_REASON_LENGTH, description="Kept in the audit log.")]
Remark = Annotated[str, Meta(max_length=MAX_REASON_LENGTH)]
Confirmation = Annotated[str, Meta(description=f'"{CONFIRMATION}", where policy lets one person accept a risk alone.')]
Time = Annotated[datetime, Meta(tz=True)]


class Order(Struct, kw_only=True, forbid_unknown_fields=True):
    version: Annotated[int, Meta(ge=0, le=MAX_ID, description="Of the run, as you saw it.")]

    def arguments(self) -> JsonObject:
        given = asdict(self)
        if "key" in given:
            given["key"] = bodies.name("action", given["key"])
        return given


class WithReason(Order, kw_only=True):
    reason: Reason


class WithRemark(Order, kw_only=True):
    reason: Remark = ""


class ResumeOrder(WithRemark, kw_only=True):
    objective_applies: Annotated[bool, Meta(description="Your word that the run's objective still applies.")]


class NewRunOrder(WithReason, kw_only=True):
    name: Annotated[str, Meta(description="Of the successor. By default one is made up.")] = ""


class AttestOrder(WithReason, kw_only=True):
    checks: Annotated[list[Name], Meta(min_length=1)]


class RepairOrder(WithReason, kw_only=True):
    damage: Annotated[str, Meta(description="An id from the run's `damage`.")]
    keep: Annotated[str, Meta(description="For a conflict, the digest of the record to keep.")] = ""
    confirmation: Confirmation = ""


class ClaimOrder(WithRemark, kw_only=True):
    supplied: Annotated[dict[str, str], Meta(description="Present values, by the id of a deferred item.")] = {}
    attested: Annotated[list[str], Meta(description="The ids of deferred items that are unchanged.")] = []


class ActionWithReason(WithReason, kw_only=True):
    key: Name = field(name="action")


class ActionWithRemark(WithRemark, kw_only=True):
    key: Name = field(name="action")


class GrantOrder(ActionWithRemark, kw_only=True):
    renew: Annotated[bool, Meta(description="Renew a lapsed request in the same step.")] = False
    confirmation: Confirmation = ""


class AcknowledgeOrder(ActionWithReason, kw_only=True):
    flag: Name


class DisposeOrder(ActionWithReason, kw_only=True):
    disposition: Disposition
    receipt: Annotated[Any, Meta(description="Needed for `happened`: the destination's id for the effect.")] = None
    result: Annotated[Any, Meta(description="To hand to the agent.")] = None
    reference: Annotated[str, Meta(description="Needed for `undone`: that of the undoing.")] = ""
    again: Annotated[bool, Meta(description="It was undone, and is to be done afresh.")] = False
    confirmation: Confirmation = ""

    def arguments(self) -> JsonObject:
        given = super().arguments()
        choice = Choice(**{name: given.pop(name) for name in Choice.__struct_fields__})
        return given | {"choice": choice}


class WindowOrder(Order, kw_only=True):
    key: Name = field(name="action")
    since: Time
    until: Time

    def arguments(self) -> JsonObject:
        times = {"since": parse_time(self.since.isoformat()), "until": parse_time(self.until.isoformat())}
        return super().arguments() | times


class Question(Struct):
    """It decides nothing, so it needs no version."""

    action: Name

    def arguments(self) -> JsonObject:
        return {"key": bodies.name("action", self.action)}
