"""The checkpoint under test: the journal's last one, or else what a framework's files amount to."""

from dataclasses import dataclass
from datetime import datetime

from recovery.domain.facts import RunFacts
from recovery.domain.policy import WorkflowPolicy
from recovery.domain.records import Record
from recovery.domain.snapshots import Seen
from recovery.domain.times import earliest, parse_time
from recovery.domain.values import Json, JsonObject

SEVEN_FIELDS = ("objective", "completed_steps", "evidence", "decisions", "permissions", "next_action", "expires_at")


@dataclass(frozen=True)
class Checkpoint:
    digest: str
    at: datetime
    body: JsonObject
    version: str | None

    @classmethod
    def of(cls, record: Record, facts: RunFacts) -> "Checkpoint":
        version = record.get("workflow_version") or facts.epochs[record.epoch].version
        return cls(record.digest, record.at, record.body, version)

    @classmethod
    def from_files(cls, seen: Seen) -> "Checkpoint":
        snapshot = seen.snapshot
        state = {
            "framework": snapshot.framework,
            "schema": snapshot.schema,
            "ref": snapshot.ref,
            "sha256": snapshot.sha256,
        }
        body = {
            "checkpoint": snapshot.ref,
            "state": {field: value for field, value in state.items() if value is not None},
            "owner": snapshot.owner,
            "next_action": snapshot.next_step and {"step": snapshot.next_step},
        }
        given = {field: value for field, value in body.items() if value}
        return cls(seen.digest, snapshot.at or seen.read_at, given, snapshot.workflow_version)

    @property
    def name(self) -> str:
        return str(self.body["checkpoint"])

    def get(self, field: str, default: Json = None) -> Json:
        return self.body.get(field, default)

    def objective(self, policy: WorkflowPolicy) -> str | None:
        return self.get("objective", "").strip() or policy.objective

    def expires_at(self, policy: WorkflowPolicy) -> datetime | None:
        stated = parse_time(self.body["expires_at"]) if "expires_at" in self.body else None
        return earliest(stated, None if policy.checkpoint_ttl is None else self.at + policy.checkpoint_ttl)

    def absent_fields(self, policy: WorkflowPolicy) -> list[str]:
        stand_ins = {"objective": policy.objective, "expires_at": policy.checkpoint_ttl}
        return [field for field in SEVEN_FIELDS if field not in self.body and stand_ins.get(field) is None]


def checkpoint_under_test(facts: RunFacts) -> Checkpoint | None:
    if record := facts.checkpoint:
        return Checkpoint.of(record, facts)
    newest = facts.newest_snapshot
    return Checkpoint.from_files(newest) if newest else None
