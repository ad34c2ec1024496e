import sys
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandParser

from recovery.audit.errors import Broken
from recovery.audit.given import read_head
from recovery.audit.keys import PrivateKey, is_name
from recovery.domain.errors import BadInput
from recovery.domain.times import show_time
from recovery.management.report import counted, printable
from recovery.selectors.sealed_log import log_status
from recovery.services.accounts import COMMAND_LINE
from recovery.services.checking import check_log
from recovery.services.log_keys import restart_log, rotate_key
from recovery.services.sealing import seal_all
from recovery.services.signing import give_out, the_log, why_not_sign


class Command(BaseCommand):
    help = "Check the sealed log, print its key or its head, or change its key."

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        key = verbs.add_parser("key", help="print the public key, and below it any earlier ones")
        key.add_argument("--current", action="store_true", help="leave out the earlier ones")
        verbs.add_parser("head", help="seal, and print the signed head, to keep somewhere else")
        verbs.add_parser("status", help="show the log's size, and how far sealing lags; exits 1 if it cannot go on")
        check = verbs.add_parser("check", help="verify the live store; exits 1 if anything is wrong")
        check.add_argument("--since-head", metavar="FILE", type=Path, help="a head that was kept somewhere else")
        verbs.add_parser("rotate", help="sign with a new key from now on")
        new = verbs.add_parser("new-key", help="print a new private key for RECOVERY_AUDIT_KEY; changes nothing")
        new.add_argument("--name", default="", help="such as console.example.com/audit")
        restart = verbs.add_parser("restart", help="go on after a restore has made the log fork")
        restart.add_argument("--reason", required=True)

    def handle(self, *args: Any, **given: Any) -> None:
        match given["verb"]:
            case "key":
                print(*the_log().keys[: 1 if given["current"] else None], sep="\n")
            case "head":
                give_out(head := seal_all().head)
                sys.stdout.buffer.write(head.note.encode())
            case "status":
                _status()
            case "check":
                _check(given["since_head"])
            case "rotate":
                print(rotate_key(actor=COMMAND_LINE))
            case "new-key":
                if given["name"] and not is_name(given["name"]):
                    raise BadInput("a key's name may hold no space, plus sign or control character")
                print(PrivateKey.new(given["name"]).text)
            case "restart":
                origin = restart_log(actor=COMMAND_LINE, reason=given["reason"])
                print(f"The log goes on as {origin}. Tell your auditors: heads from after the backup no longer match.")


def _status() -> None:
    refusal, status = why_not_sign(), log_status()
    print(printable(f"log        {status.origin}"))
    print(f"sealed     {status.size:,}")
    print(f"unsealed   {status.unsealed:,}" + (f", for {status.lag.total_seconds():.0f} s" if status.unsealed else ""))
    print(f"last head  {show_time(status.head.at) if status.head else 'none'}")
    if refusal:
        print(printable(refusal.reason))
        raise SystemExit(1)


def _check(since: Path | None) -> None:
    try:
        checked = check_log(earlier=read_head(since) if since else None)
    except Broken as error:
        print(printable(f"NOT VERIFIED: {error}"), file=sys.stderr)
        raise SystemExit(1) from None
    print(f"Verified. Entries: {checked.entries:,}. Heads: {checked.heads:,}. Journal records: {checked.records:,}.")
    if checked.unsealed_records:
        print(
            f"Not proved: {counted(checked.unsealed_records, 'more journal record')} came after a run's last "
            "entry, so a change to one would not show. Exporting a bundle seals those of its runs."
        )
