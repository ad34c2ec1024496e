"""`recovery-console check`: judge runs from their files, with no database and without loading Django."""

from argparse import ArgumentParser
from datetime import UTC, datetime
from pathlib import Path

from recovery.domain.assessment import assess
from recovery.domain.policy import Policy
from recovery.management.arguments import add_reading, add_reporting, choices_in
from recovery.management.report import print_report
from recovery.readers.base import ReadOptions
from recovery.readers.gathering import gathered
from recovery.readers.policy import parse_policy_text, read_policy_text


def main(argv: list[str]) -> int:
    parser = ArgumentParser(prog="recovery-console check", description="Say what is in doubt. Nothing is stored.")
    add_reading(parser)
    add_reporting(parser)
    parser.add_argument("--policy", metavar="FILE", type=Path, help="the policy to judge by")
    parser.add_argument("--fail-on-blocked", action="store_true", help="exit 1 if any run is blocked")
    given = parser.parse_args(argv)

    policy = parse_policy_text(read_policy_text(given.policy), name=str(given.policy)) if given.policy else Policy()
    options = ReadOptions(policy, given.at or datetime.now(UTC), choices_in(vars(given)))
    warnings: list[str] = []
    with gathered(given.paths, options, warnings) as spool:
        records = [record for run in spool.runs() for record in run]
    blocked = print_report(assess(records, policy, options.now), warnings, as_json=given.json)
    return int(blocked and given.fail_on_blocked)
