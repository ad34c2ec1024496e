"""A run's folder. `state.json` is its newest state, and `kept/` has what its workers saved, named by hash."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from recovery_client.checkpoints import State
from recovery_client.disk import sync_path
from recovery_client.values import JsonObject, hash_file

OWN = "recovery_client"  # The SDK ignores this field of a saved state.


class RunFolder:
    def __init__(self, root: Path, workflow: str, run: str) -> None:
        self._root, self.path = root, root / _folder_name(workflow) / _folder_name(run)
        self._kept, self.newest, self.start = self.path / "kept", self.path / "state.json", self.path / "start.json"

    def keep(self, document: JsonObject) -> State:
        data = json.dumps(document).encode()
        state: State = {"framework": "openai-agents", "ref": self._relative(self.newest)}
        state["sha256"] = hashlib.sha256(data).hexdigest()
        if schema := document.get("$schemaVersion"):
            state["schema"] = schema
        for folder in (self._root, self.path.parent, self.path, self._kept):
            if not folder.is_dir():
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                sync_path(folder.parent)
        _write(self.file(state), data)
        return state

    def file(self, state: State) -> Path:
        return self._kept / f"{quote(state.get('sha256', ''), safe='')}.json"

    def publish(self, state: State, path: Path) -> None:
        _write(path, self.file(state))

    def read(self, state: State) -> JsonObject:
        return dict(json.loads(self.file(state).read_bytes()))

    def shown(self, reviewed: State) -> State | None:
        if self.newest.is_file() and not self.file({"sha256": (found := hash_file(self.newest))}).is_file():
            return reviewed | {"sha256": found}
        return reviewed | {"sha256": hash_file(self.file(reviewed))} if self.file(reviewed).is_file() else None

    def keep_snapshots(self, document: JsonObject) -> dict[str, str]:
        """Copies them, since the SDK overwrites a sandbox's snapshot at each pause. Returns them as artifacts."""
        copies = document[OWN]["snapshots"] = {}
        artifacts = {}
        for snapshot in snapshots(document):
            if snapshot.get("type") == "local" and snapshot["id"] not in copies:
                sha256 = hash_file(_tar(snapshot))
                _write(self._kept / f"{sha256}.tar", _tar(snapshot))
                copies[snapshot["id"]] = self._relative(self._kept / f"{sha256}.tar")
                artifacts[copies[snapshot["id"]]] = sha256
        return artifacts

    def restore_snapshots(self, document: JsonObject, epoch: int) -> None:
        """Under a new id, so that a fenced worker that is still closing its sandbox cannot overwrite one."""
        for snapshot in snapshots(document):
            if kept := document[OWN].get("snapshots", {}).get(snapshot.get("id")):
                snapshot["id"] = f"{snapshot['id'].partition('.epoch-')[0]}.epoch-{epoch}"
                _tar(snapshot).parent.mkdir(parents=True, exist_ok=True)
                _write(_tar(snapshot), self._root / kept)

    def files_of(self, state: State, document: JsonObject) -> set[Path]:
        return {self.file(state), *(self._root / path for path in document[OWN].get("snapshots", {}).values())}

    def _relative(self, path: Path) -> str:
        return path.relative_to(self._root).as_posix()


def with_nested(document: JsonObject) -> Iterator[JsonObject]:
    yield document
    for function in (document.get("last_processed_response") or {}).get("functions", []):
        if function.get("agent_run_state"):
            yield from with_nested(function["agent_run_state"])


def snapshots(document: JsonObject) -> Iterator[JsonObject]:
    for sandbox in (each.get("sandbox") or {} for each in with_nested(document)):
        for entry in (sandbox, *sandbox.get("sessions_by_agent", {}).values()):
            if snapshot := (entry.get("session_state") or {}).get("snapshot"):
                yield snapshot


def _tar(snapshot: JsonObject) -> Path:
    return Path(snapshot["base_path"], f"{snapshot['id']}.tar")


def _folder_name(name: str) -> str:
    """The hash keeps apart names that a file system would not."""
    return f"{quote(name, safe='')[:80]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def _write(path: Path, content: bytes | Path) -> None:
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=".tmp")
    try:
        with os.fdopen(descriptor, "wb") as file:
            if isinstance(content, bytes):
                file.write(content)
            else:
                with content.open("rb") as source:
                    shutil.copyfileobj(source, file)
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    sync_path(path.parent)
