from pathlib import Path

from recovery.readers import langgraph

SAMPLES = Path(__file__).parents[2] / "data" / "samples" / "langgraph"


def runs_in(folder, warnings=None):
    warn = (warnings if warnings is not None else []).append
    groups = langgraph.claim(sorted(path for path in folder.iterdir() if path.is_file()))
    return {found.run: found for group in groups for found in langgraph.read(group, warn)}


def snapshot_of(lab):
    (found,) = langgraph.read_database(lab.postgres_url, print) if lab.postgres_url else runs_in(lab.folder).values()
    return found.snapshot


def name_of(call):
    return call.tool if call.plain_step else call.call_id


def shown(snapshot):
    return {name_of(call): call.shown for call in snapshot.calls}


def call_named(snapshot, name):
    return next(call for call in reversed(snapshot.calls) if name_of(call) == name)
