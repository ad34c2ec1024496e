"""Builds a run's checkpoints. Each is complete: what is not given is carried over, or has an honest default."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path, PurePath
from typing import TypedDict

from recovery_client.errors import UsageError
from recovery_client.values import JsonObject, hash_file, timestamp, to_json

DEFAULT_LIFE = timedelta(days=7)

_CARRIED = ("objective", "evidence", "artifacts", "decisions", "exceptions", "verify", "state", "owner")
_LISTS = ("completed_steps", "pending_steps", "decisions", "exceptions", "permissions")


class State(TypedDict, total=False):
    """Points to a framework's own saved state. A claim must show the same `ref` and `sha256`."""

    framework: str
    schema: str
    ref: str
    sha256: str


class CheckpointFields(TypedDict, total=False):
    objective: str
    completed_steps: Sequence[str]  # Added to those already known.
    pending_steps: Sequence[str | Mapping[str, object]]  # A resume then gets only these steps' permissions.
    evidence: Mapping[str, object] | Sequence[Mapping[str, object]]  # {name: version}, or the journal's list.
    artifacts: Sequence[str | PurePath] | Mapping[str, str]  # Paths to hash in the workspace, or {path: sha256}.
    decisions: Sequence[object]
    exceptions: Sequence[str | Mapping[str, object]]
    permissions: Sequence[str]
    next_action: str | Mapping[str, str]
    expires_at: datetime | timedelta
    verify: Mapping[str, object]  # {name: the value that it must still have}
    state: State


class Checkpoints:
    def __init__(self, workspace: Path, last: JsonObject, steps: Sequence[str]) -> None:
        self.steps = dict.fromkeys(steps)
        self._workspace = workspace
        self.carried = {name: last[name] for name in _CARRIED if name in last}
        self._local: bool | None = None  # Whether the artifacts are in the workspace. After a resume, not yet known.

    def build(self, given: CheckpointFields, defaults: JsonObject) -> JsonObject:
        fields: JsonObject = {name: value for name, value in given.items() if value is not None}
        if unknown := fields.keys() - CheckpointFields.__annotations__.keys():
            raise UsageError(f"a checkpoint has no field {', '.join(sorted(unknown))}")
        if text := [name for name in (*_LISTS, "artifacts", "evidence") if isinstance(fields.get(name), str)]:
            raise UsageError(f"a checkpoint's {text[0]} must be a list, not one text")
        if isinstance(evidence := fields.get("evidence"), Mapping):
            fields["evidence"] = [{"name": name, "version": version} for name, version in evidence.items()]
        if "verify" in fields:
            fields["verify"] = [{"name": name, "equals": value} for name, value in fields["verify"].items()]
        fields["expires_at"] = _expiry(fields.get("expires_at", DEFAULT_LIFE))
        fields |= self._artifacts(fields.get("artifacts"))
        body: JsonObject = {"evidence": [], "decisions": []} | defaults | self.carried | to_json(fields, "checkpoint")
        body.setdefault("next_action", {"step": _first_step(body.get("pending_steps"))})
        self.steps |= dict.fromkeys(body.get("completed_steps", []))
        self.carried = {name: body[name] for name in _CARRIED if name in body}
        return body | {"completed_steps": list(self.steps)}

    def _artifacts(self, given: Sequence[str | PurePath] | Mapping[str, str] | None) -> JsonObject:
        if given is None:
            paths = [each["path"] for each in self.carried.get("artifacts", [])]
            if self._local is None:
                self._local = all((self._workspace / path).is_file() for path in paths)
            if not (paths and self._local):
                return {}
            given = paths
        hashes = given if isinstance(given, Mapping) else {str(path): self._hash(path) for path in given}
        self._local = not isinstance(given, Mapping)
        return {"artifacts": [{"path": path, "sha256": sha256} for path, sha256 in hashes.items()]}

    def _hash(self, path: str | PurePath) -> str:
        try:
            return hash_file(self._workspace / path)
        except OSError as error:
            raise UsageError(f"cannot hash the artifact {self._workspace / path}: {error.strerror}") from None


def _expiry(given: datetime | timedelta) -> str:
    if isinstance(given, timedelta):
        return timestamp(datetime.now(UTC) + given)
    if not isinstance(given, datetime) or given.tzinfo is None:
        raise UsageError("a checkpoint's expires_at must be a timedelta, or a datetime with a time zone")
    return timestamp(given)


def _first_step(pending: list[str | JsonObject] | None) -> object:
    if not pending:
        return "continue"
    return pending[0] if isinstance(pending[0], str) else pending[0].get("step")
