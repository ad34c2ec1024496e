"""Reading paths for the commands that store nothing. The first bad file ends it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from recovery.readers.base import ReadOptions
from recovery.readers.files import read_paths
from recovery.readers.spool import Spool, left_out, open_spool


@contextmanager
def gathered(paths: Sequence[Path], options: ReadOptions, warnings: list[str]) -> Iterator[Spool]:
    with open_spool(options.choices.since) as spool:
        for number, batch in enumerate(read_paths(paths, options, warnings.append)):
            spool.add(number, batch.records)
            warnings += batch.warnings
        warnings += left_out(spool.leave_out_old_runs())
        yield spool
