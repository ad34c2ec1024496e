"""One group of a framework's files to masked snapshot records."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from recovery.domain import fields as f
from recovery.domain.errors import BadInput
from recovery.domain.records import Record
from recovery.domain.snapshots import snapshot_record
from recovery.readers.base import FoundRun, Framework, ReadOptions, Warn
from recovery.readers.redaction import mask_record


def read_group(framework: Framework, files: Sequence[Path], options: ReadOptions, warn: Warn) -> Iterator[Record]:
    runs = framework.read(files, warn)
    if options.run is not None:
        first = list(islice(runs, 2))
        if len(first) > 1:
            raise BadInput("--run names one run, but these files hold several; leave it out to keep their own names")
        runs = iter(first)
    for found in runs:
        yield found_record(framework.NAME, found, options)


def found_record(framework: str, found: FoundRun, options: ReadOptions) -> Record:
    workflow = f.within("the workflow's name", f.name, options.workflow or found.workflow or framework)
    run = f.within("the run's name", f.name, found.run if options.run is None else options.run)
    record = snapshot_record(workflow, run, found.snapshot, at=options.now)
    state = [found.state, found.metadata]
    return mask_record(record, options.policy.workflow(workflow), state=state, secrets=found.secrets)
