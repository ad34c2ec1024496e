"""Arguments that several commands share. No Django, because `check` uses them."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from recovery.domain import fields
from recovery.domain.errors import BadInput
from recovery.domain.times import parse_time
from recovery.readers.choices import Choices, parse_prefix, parse_since

T = TypeVar("T")


def checked(parse: Callable[[str], T]) -> Callable[[str], T]:
    """One of the domain's parsers as an argparse type."""

    def convert(text: str) -> T:
        try:
            return parse(text)
        except BadInput as error:
            raise ArgumentTypeError(str(error)) from None

    return convert


def add_reading(parser: ArgumentParser) -> None:
    name = checked(fields.name)
    parser.add_argument("paths", metavar="PATH", nargs="+", type=Path, help="a file or a folder")
    parser.add_argument("--workflow", metavar="NAME", type=name, help="the workflow of a framework's files")
    parser.add_argument("--run", metavar="NAME", type=name, help="the name of the one run in a framework's files")
    parser.add_argument(
        "--workflow-key", metavar="KEY", type=name, help="the key in a thread's metadata that names its workflow"
    )
    parser.add_argument(
        "--workflow-prefix",
        metavar="PREFIX=NAME",
        type=checked(parse_prefix),
        action="append",
        help="the workflow of the threads whose ids start like this; may be repeated",
    )
    parser.add_argument(
        "--since", metavar="DATE", type=checked(parse_since), help="leave out the runs that were last active earlier"
    )


def choices_in(given: Mapping[str, Any]) -> Choices:
    prefixes = dict(given["workflow_prefix"] or ())
    return Choices(given["workflow"], given["run"], given["workflow_key"], prefixes, given["since"])


def add_reporting(parser: ArgumentParser) -> None:
    parser.add_argument("--at", metavar="TIME", type=checked(parse_time), help="judge as of this time (default: now)")
    parser.add_argument("--json", action="store_true", help="print the full report as JSON")
