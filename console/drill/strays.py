"""Kills a command's processes, also those that left its process group. They are known by a mark that they inherit.

Run as a program, it does that for a whole drill once its input closes, which covers a drill that is itself killed.
"""

import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

MARK = "DRILL_PROCESS"
PATIENCE_SECONDS = 5


def kill_marked(mark: str, group: int | None = None) -> None:
    """`mark` may be the beginning of many. Without /proc, as on macOS, only the group is killed."""
    found = _marked(mark)  # First, while the children that cleared their environment still have their parents.
    if group:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGKILL)
    deadline = time.monotonic() + PATIENCE_SECONDS
    while found and time.monotonic() < deadline:
        for pid in found:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.005)
        found = _marked(mark)


def _marked(mark: str) -> set[int]:
    wanted, found, parents = f"\0{MARK}={mark}".encode(), set(), {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            state, parent = (folder / "stat").read_bytes().rpartition(b")")[2].split()[:2]
            if state != b"Z":
                parents[int(folder.name)] = int(parent)
                if wanted in b"\0" + (folder / "environ").read_bytes():
                    found.add(int(folder.name))
    while children := {pid for pid, parent in parents.items() if parent in found} - found:
        found |= children
    return found


if __name__ == "__main__":
    sys.stdin.read()
    kill_marked(sys.argv[1])
