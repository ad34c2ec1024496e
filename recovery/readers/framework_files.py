"""One group of a framework's files to masked snapshot records."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from recovery.domain import fields as f
from recovery.domain.errors import BadInput
from recovery.domain.records import Record
from recovery.domain.snapshots import snapshot_record
from recovery.readers.base import FoundRun, Framework, ReadOptions, Warn, skip_none
from recovery.readers.redaction import mask_record


def read_group(framework: Framework, files: Sequence[Path], options: ReadOptions, warn: Warn) -> Iterator[Record]:
    runs = framework.read(files, warn, options.watch.skips if options.watch else skip_none)
    if options.choices.run is not None:
        first = list(islice(runs, 2))
        if len(first) > 1:
            raise BadInput("--run names one run, but these files hold several; leave it out to keep their own names")
        runs = iter(first)
    yield from found_records(framework.NAME, runs, options, files)


def found_records(
    framework: str, runs: Iterable[FoundRun], options: ReadOptions, files: Sequence[Path] = ()
) -> Iterator[Record]:
    for found in runs:
        record = found_record(framework, found, options)
        yield from options.watch.admit(found, record, files) if options.watch else [record]


def found_record(framework: str, found: FoundRun, options: ReadOptions) -> Record:
    choices = options.choices
    chosen = choices.workflow_of(found.run, found.metadata)
    workflow = f.within("the workflow's name", f.name, chosen or found.workflow or framework)
    run = f.within("the run's name", f.name, found.run if choices.run is None else choices.run)
    record = snapshot_record(workflow, run, found.snapshot, at=options.now)
    state = [found.state, found.metadata]
    return mask_record(record, options.policy.workflow(workflow), state=state, secrets=found.secrets)
