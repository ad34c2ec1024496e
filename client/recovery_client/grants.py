"""What a worker is told: an offer before it claims, and a grant once it has."""

from collections.abc import Collection
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self

from recovery_client.values import Json, JsonObject

Kind = Literal["resume", "refresh", "new_run"]


@dataclass(frozen=True)
class Answer:
    """What is to become of one action."""

    action: str
    tool: str
    instruction: Literal["use_result", "do", "skipped", "rejected", "wait"]
    call_id: str | None = None
    arguments: Json = field(default=None, repr=False)
    receipt: Json = field(default=None, repr=False)
    result: Json = field(default=None, repr=False)
    result_whole: bool = True  # If not, `result` is None.
    approved: bool = False
    first: bool = False  # To do again although the checkpoint is past it.
    reason: str = ""


@dataclass(frozen=True, kw_only=True)
class Offer:
    id: str
    workflow: str
    run: str
    kind: Kind
    permissions: list[str]
    checkpoint: JsonObject | None = None
    parent: str | None = None  # The run that this one replaces.

    @classmethod
    def read(cls, body: JsonObject, **more: Any) -> Self:
        return cls(**_known(cls, body | {"id": body["grant"]} | more))

    @property
    def state(self) -> JsonObject:
        """The checkpoint's pointer to the framework's own saved state, or nothing."""
        return dict((self.checkpoint or {}).get("state", {}))

    @property
    def artifacts(self) -> list[str]:
        return [each["path"] for each in (self.checkpoint or {}).get("artifacts", [])]

    @property
    def fact_names(self) -> list[str]:
        """The evidence and the verify rules whose present values a claim must show."""
        saved = self.checkpoint or {}
        return list(dict.fromkeys(each["name"] for each in (*saved.get("evidence", []), *saved.get("verify", []))))


@dataclass(frozen=True, kw_only=True)
class Grant(Offer):
    epoch: int
    completed_steps: list[str]
    actions: list[Answer]
    limits: dict[str, float]  # What remains.
    credentials: Any = field(default=None, repr=False)  # The `value` that the worker's callback built.

    @classmethod
    def read(cls, body: JsonObject, **more: Any) -> Self:
        return super().read(body, actions=[Answer(**_known(Answer, each)) for each in body["actions"]], **more)

    def answer(self, *, action: str | None = None, call_id: str | None = None) -> Answer | None:
        found = (each for each in self.actions if each.action == action or (call_id and each.call_id == call_id))
        return next(found, None)


@dataclass(frozen=True)
class Credentials:
    """`permissions` are those that `value` really carries, as its issuer reports them."""

    permissions: Collection[str]
    value: Any = field(default=None, repr=False)


def _known(kind: type[Any], body: JsonObject) -> JsonObject:
    """A newer console may say more."""
    return {each.name: body[each.name] for each in fields(kind) if each.name in body}
