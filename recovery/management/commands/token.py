from typing import Any

from django.core.management import BaseCommand, CommandParser

from recovery.domain.times import parse_duration, show_time
from recovery.management.arguments import checked
from recovery.models import Token
from recovery.services.accounts import COMMAND_LINE
from recovery.services.tokens import add_token, list_tokens, revoke_token


class Command(BaseCommand):
    help = "Add, list or revoke the tokens that the API accepts."

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        add = verbs.add_parser("add", help="print a new token, which is not shown again")
        add.add_argument("name", metavar="NAME")
        add.add_argument("--kind", required=True, choices=Token.Kind.values)
        add.add_argument("--workflow", metavar="NAME", action="append", default=[], help="default: all workflows")
        add.add_argument("--expires", metavar="DURATION", type=checked(parse_duration), help="such as 90d")
        add.add_argument("--user", default="", help="for whom a user token acts (default: the user called NAME)")
        verbs.add_parser("list", help="list the tokens, newest first")
        verbs.add_parser("revoke", help="refuse a token from now on").add_argument("name", metavar="NAME")

    def handle(self, *args: Any, **given: Any) -> None:
        match given["verb"]:
            case "add":
                options = {"workflows": given["workflow"], "lifetime": given["expires"], "user": given["user"]}
                print(add_token(actor=COMMAND_LINE, name=given["name"], kind=Token.Kind(given["kind"]), **options))
            case "revoke":
                revoke_token(actor=COMMAND_LINE, name=given["name"])
                print(f"Revoked {given['name']}.")
            case _:
                print(_table([_row(token) for token in list_tokens(actor=COMMAND_LINE)]))


def _row(token: Token) -> list[str]:
    expires = show_time(token.expires_at) if token.expires_at else "never"
    return [token.name, token.kind, str(token.user or "-"), token.status, expires, ", ".join(token.workflows) or "all"]


def _table(rows: list[list[str]]) -> str:
    if not rows:
        return "There are no tokens."
    rows = [["NAME", "KIND", "USER", "STATUS", "EXPIRES", "WORKFLOWS"], *rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
