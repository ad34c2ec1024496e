"""Tells checkpoint files by their content, and reads a folder of them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from recovery.domain.values import digest
from recovery.readers.agent_framework.checkpoints import read_header
from recovery.readers.agent_framework.runs import found_run
from recovery.readers.agent_framework.trees import trees
from recovery.readers.base import FoundRun, Skip, Warn, skip_none
from recovery.readers.saved_json import start_of_object

_CHECKPOINT = re.compile(r'(?<!\\)"graph_signature_hash"\s*:')
_CHECKPOINT_NAME = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\.json")
_START_CHARACTERS = 4096
_UNFINISHED_SAVE = ".maf-ckpt-"
_LEFT_BY_A_DECISION = ".recovery-console-"


def claim(files: Sequence[Path]) -> list[list[Path]]:
    extras = [path for path in files if _is_extra(path)]
    starts = {path: start_of_object(path)[:_START_CHARACTERS] for path in files if not _is_extra(path)}
    checkpoints = [path for path, start in starts.items() if _CHECKPOINT.search(start)]
    # Saves are not synced, so a crash can leave the newest one empty. Passing it over would show a stale run.
    cut_short = [path for path, start in starts.items() if _CHECKPOINT_NAME.fullmatch(path.name) and _is_stub(start)]
    return [list(dict.fromkeys([*checkpoints, *cut_short, *extras]))] if checkpoints else []


def _is_extra(path: Path) -> bool:
    return path.name.startswith((_UNFINISHED_SAVE, _LEFT_BY_A_DECISION))


def _is_stub(start: str) -> bool:
    return not start or (len(start) < _START_CHARACTERS and not start.rstrip().endswith("}"))


def read(files: Sequence[Path], warn: Warn, skip: Skip = skip_none) -> Iterator[FoundRun]:
    for path in files:
        if path.name.startswith(_UNFINISHED_SAVE):
            warn(f"{path.name} is a save that never finished, so one run went a step further than its files show.")
    headers = [read_header(path) for path in files if not _is_extra(path)]
    signatures = {header.workflow: header.signature for header in sorted(headers, key=lambda header: header.order)}
    for tree in trees(headers):
        signature = signatures[tree.tips[0].workflow]
        stamp = digest([signature, *(header.sha256 for header in tree.headers)])
        if not skip(tree.name, stamp):
            yield replace(found_run(tree, signature), stamp=stamp)
