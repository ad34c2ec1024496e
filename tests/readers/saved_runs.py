"""Reads a folder with one framework's reader, and damages saved files."""

import json
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from hypothesis import strategies as st

from recovery.domain.answers import Answer, Instruction
from recovery.domain.errors import BadInput
from recovery.domain.policy import Policy
from recovery.domain.snapshots import Snapshot
from recovery.readers.base import ReadOptions
from recovery.readers.framework_files import found_record

SAMPLES = Path(__file__).parents[1] / "data" / "samples"
RECEIPT = {"id": "found-in-the-ledger"}
ODD_VALUES = st.sampled_from([None, True, -1, 1e999, 2**70, "", "x", "\ud800", "{", [], [[]], [None], {}, {"type": []}])


def runs_in(reader, folder, warnings=None):
    files = sorted(path for path in folder.iterdir() if path.is_file())
    warn = (lambda text: None) if warnings is None else warnings.append
    return [run for group in reader.claim(files) for run in reader.read(group, warn)]


def snapshot_in(reader, folder):
    (run,) = runs_in(reader, folder)
    return run.snapshot


def shown(snapshot):
    return {call.call_id: call.shown for call in snapshot.calls if not call.plain_step}


def findings(snapshot):
    return {finding.check: finding.result for finding in snapshot.findings}


def stored(reader, run):
    return found_record(reader.NAME, run, ReadOptions(Policy(), datetime(2027, 1, 1, tzinfo=UTC))).body


def script_for(reader, folder, answers):
    """From the snapshot as the console holds it: masked, and read back from its record."""
    (run,) = runs_in(reader, folder)
    return reader.decision_script(msgspec.convert(stored(reader, run), Snapshot), answers)


def answer(call_id, tool, how, **fields):
    defaults = {"use_result": {"receipt": RECEIPT}, "do": {"approved": True}}.get(how, {})
    return Answer(call_id or tool, tool, call_id, Instruction(how), **defaults | fields)


def read_or_refuse(reader, folder):
    """Any other exception fails the test. What is read must also be fit to store and to decide on."""
    try:
        for run in runs_in(reader, folder):
            stored(reader, run)
            compile(reader.decision_script(run.snapshot, []), "decision.py", "exec")
    except BadInput as error:
        assert error.cause


@st.composite
def damaged_bytes(draw, data):
    start = draw(st.integers(0, len(data) - 1))
    rest = draw(st.sampled_from([start, start + 1, start + 8, len(data)]))
    return data[:start] + draw(st.binary(max_size=4)) + data[rest:]


@st.composite
def damaged_json(draw, data):
    """Still JSON, with a few values swapped for ones of another shape."""
    document = json.loads(data)
    places, stack = [], [document]
    while stack:
        holder = stack.pop()
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            places.append((holder, key))
            stack += [holder[key]] if isinstance(holder[key], dict | list) else []
    for _ in range(draw(st.integers(1, 6))):
        holder, key = places[draw(st.integers(0, len(places) - 1))]
        holder[key] = draw(ODD_VALUES)
    return json.dumps(document).encode()
