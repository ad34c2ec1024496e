"""Sealing, exporting and verifying take linear time and constant memory. BENCH_ENTRIES sets the larger size."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from benchmarks.frame import Ratio, Usage, throwaway_console, usage_of
from tests.support.journals import interrupted

GROWTH = 10
ENTRIES_PER_RUN = 100

# Through the console's services, writing a million entries would take longer than all that is measured.
_FILL = """
WITH RECURSIVE counted(number) AS (SELECT 1 UNION ALL SELECT number + 1 FROM counted WHERE number < ?)
INSERT INTO recovery_auditentry (at, kind, refused, actor, roles, workflow, run_id, policy_version, data)
SELECT datetime('2026-03-02 10:00', number || ' seconds'), 'permit.asked', 1, 'worker agents', '', workflow, id, 0,
    json_object('action', 'refund:' || name, 'code', 'fenced', 'epoch', number, 'refusal', 'its epoch was fenced')
FROM counted, recovery_run
"""
_QUEUE = """
INSERT INTO recovery_unsealed (entry_id, workflow, run) SELECT id, '', '' FROM recovery_auditentry WHERE refused
"""


def measure() -> Iterator[Ratio]:
    entries = int(os.environ.get("BENCH_ENTRIES", 1_000_000))
    small, large = _costs(entries // GROWTH), _costs(entries)
    for step, usage in large.items():
        what = f"{step}: CPU time, {entries:,} against {entries // GROWTH:,} entries"
        yield Ratio(what, usage.cpu_seconds, small[step].cpu_seconds, "s", at_most=1.2 * GROWTH)
        yield Ratio(f"{step}: peak memory", usage.peak_mib, small[step].peak_mib, "MiB", at_most=1.5)


def _costs(entries: int) -> dict[str, Usage]:
    runs = max(entries // ENTRIES_PER_RUN, 1)
    with throwaway_console() as console:
        journal, bundle = console.home.with_name("journal.jsonl"), console.home.with_name("bundle.jsonl")
        _write_runs(journal, runs)
        usage_of(console, "import", journal)
        with closing(sqlite3.connect(console.home / "console.sqlite3")) as database, database:
            database.execute(_FILL, [ENTRIES_PER_RUN])
            database.execute(_QUEUE)
        costs = {
            "seal": usage_of(console, "audit", "head"),
            "export": usage_of(console, "export", "--format", "bundle", "--out", bundle),
            "verify": usage_of(console, "verify", bundle, "--key", console.ok("audit", "key").strip()),
        }
    said = costs["verify"].output
    found = re.search(r"the file's ([\d,]+) entries", said)
    if not found or int(found[1].replace(",", "")) < runs * ENTRIES_PER_RUN or "the whole log" not in said:
        raise RuntimeError(f"the bundle does not hold the whole log of {entries} entries:\n{said}")
    return costs


def _write_runs(path: Path, runs: int) -> None:
    with path.open("w") as file:
        for number in range(runs):
            file.write(interrupted(f"order-{number}").dispatched().completed().add("run.completed").text)
