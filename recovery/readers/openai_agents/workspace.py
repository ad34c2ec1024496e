"""Whether a sandbox's saved workspace is there and is the one that the state describes. Nothing is extracted."""

import copy
import hashlib
import json
import math
import os
import re
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import permutations
from pathlib import Path, PureWindowsPath

from recovery.domain.snapshots import Finding
from recovery.domain.values import JsonObject
from recovery.readers import limits
from recovery.readers.openai_agents.state import State
from recovery.readers.saved_json import table, text

# The fingerprint covers GNU tar's output, whose order was the file system's and is lost. Each order has to be tried.
MAX_ORDERS = 5040
MAX_HASHED_BYTES = 256 * limits.MIB
MAX_COMPARED_BYTES = 32 * limits.MIB
_FINGERPRINTS = ("workspace_tar_sha256_v1", "workspace_tar_sha256_v2")
_SILENT = "The SDK would carry on without the files that the run made."
_Tree = dict[str, list[str]]


@dataclass
class Workspaces:
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    found: int = 0


def sandboxes(state: State) -> list[JsonObject]:
    """The current agent's is listed twice."""
    found = {}
    for sandbox in (table(each.saved.get("sandbox")) for each in state.with_nested()):
        for entry in (sandbox, *table(sandbox.get("sessions_by_agent")).values()):
            if session := table(table(entry).get("session_state")):
                found[text(session.get("session_id"))] = session
    return list(found.values())


def check(state: State, folder: Path) -> Workspaces:
    result = Workspaces()
    for sandbox in sandboxes(state):
        snapshot = table(sandbox.get("snapshot"))
        name = f"{text(snapshot.get('id'))}.tar"
        if snapshot.get("type") != "local":
            reason = f"The sandbox's workspace was not saved, or is kept in a remote store. If it is gone: {_SILENT}"
            result.findings.append(Finding("workspace", "unknown", reason))
        elif path := _locate(folder, name, text(snapshot.get("base_path"))):
            result.found += 1
            _compare(path, sandbox, result)
        else:
            reason = f"The sandbox snapshot {name} is missing from these files. {_SILENT}"
            result.findings.append(Finding("workspace", "fail", reason))
    return result


def _locate(folder: Path, name: str, base_path: str) -> Path | None:
    """Only under the state's own folder: `base_path` names a place on another machine, and is not followed."""
    if not re.fullmatch(r"\w[\w.-]{0,200}", name):
        return None
    parts = PureWindowsPath(base_path).parts[-4:]
    likely = [folder.joinpath(*parts[start:], name) for start in range(len(parts) + 1) if "\0" not in base_path]
    inside = (path for path in (*likely, *sorted(folder.glob(f"*/{name}"))) if os.path.isfile(path))  # noqa: PTH113
    return next((path for path in inside if path.resolve().is_relative_to(folder.resolve())), None)


def _compare(path: Path, sandbox: JsonObject, result: Workspaces) -> None:
    try:
        matches = _matches(path, sandbox)
    except (tarfile.TarError, OSError, ValueError, OverflowError, RecursionError):
        result.findings.append(Finding("workspace", "fail", f"The sandbox snapshot {path.name} is damaged."))
        return
    if matches is None:
        result.notes.append(f"The sandbox snapshot {path.name} is there, but its fingerprint cannot be recomputed.")
    elif not matches:
        reason = (
            f"The sandbox snapshot {path.name} differs from the state's fingerprint. Either it or the manifest was "
            "changed, or the sandbox's tar is not GNU tar."
        )
        result.findings.append(Finding("workspace", "unknown", reason))


def _matches(path: Path, sandbox: JsonObject) -> bool | None:
    size = path.stat().st_size
    if size % tarfile.BLOCKSIZE or not _is_closed(path, size):
        raise tarfile.ReadError("cut short")
    if size > MAX_COMPARED_BYTES:
        return None
    blocks = _as_gnu_tar_writes(path)
    fingerprint = sandbox.get("snapshot_fingerprint")
    if not blocks or not fingerprint or sandbox.get("snapshot_fingerprint_version") not in _FINGERPRINTS:
        return None
    tree: _Tree = {}
    for name in blocks:
        tree.setdefault(name.rpartition("/")[0], []).append(name)
    orders = math.prod(math.factorial(min(len(names), 8)) for names in tree.values())
    if "." not in blocks or orders > MAX_ORDERS or orders * size > MAX_HASHED_BYTES:
        return None
    manifest = json.dumps(sandbox.get("manifest"), sort_keys=True, separators=(",", ":"))
    return any(
        _fingerprint([blocks[name] for name in order], manifest) == fingerprint for order in _orders(["."], tree)
    )


def _is_closed(path: Path, size: int) -> bool:
    with path.open("rb") as file:
        file.seek(max(size - 2 * tarfile.BLOCKSIZE, 0))
        return file.read() == bytes(2 * tarfile.BLOCKSIZE)


def _as_gnu_tar_writes(path: Path) -> dict[str, bytes]:
    """Each member's header and content. Nothing if there is one that GNU tar would write in a way of its own."""
    blocks = {}
    with tarfile.open(path, "r:") as archive:
        for number, member in enumerate(archive):
            too_long = max(len(os.fsencode(name)) for name in (member.name, member.linkname)) >= tarfile.LENGTH_NAME
            if too_long or member.issparse() or member.size < 0 or number > limits.MAX_ARCHIVE_MEMBERS:
                return {}
            content = file.read() if member.isfile() and (file := archive.extractfile(member)) else b""
            header = copy.copy(member)
            header.mtime = int(member.mtime)
            blocks[member.name] = header.tobuf(tarfile.GNU_FORMAT) + content + bytes(-len(content) % tarfile.BLOCKSIZE)
    return blocks


def _orders(names: list[str], tree: _Tree) -> Iterator[list[str]]:
    """Every way to list these names in turn, each followed by what is under it."""
    if not names:
        yield []
        return
    for children in permutations(tree.get(names[0], ())):
        for rest in _orders([*children, *names[1:]], tree):
            yield [names[0], *rest]


def _fingerprint(blocks: list[bytes], manifest: str) -> str:
    stream = b"".join(blocks) + bytes(2 * tarfile.BLOCKSIZE)
    parts = (stream + bytes(-len(stream) % tarfile.RECORDSIZE), manifest.encode())
    return hashlib.sha256("".join(f"{hashlib.sha256(part).hexdigest()}\n" for part in parts).encode()).hexdigest()
