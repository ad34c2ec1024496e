import sys
from argparse import BooleanOptionalAction
from collections.abc import Callable
from getpass import getpass
from typing import Any

from django.core.management import BaseCommand, CommandParser

from recovery.domain.errors import BadInput
from recovery.models import Role
from recovery.services import authenticators, identities, sign_ins
from recovery.services.accounts import COMMAND_LINE, add_user, deactivate, reactivate, set_password

# Each with its help, its service, and what is said once it is done.
CHANGES: dict[str, tuple[str, Callable[..., object], str]] = {
    "unlock": ("end a lock-out", sign_ins.unlock, "Unlocked {}."),
    "reset-totp": ("remove a lost authenticator", authenticators.reset, "Removed the authenticator of {}."),
    "deactivate": ("end a user's sessions and tokens, and keep them out", deactivate, "Deactivated {}."),
    "reactivate": ("let a deactivated user sign in again", reactivate, "Reactivated {}."),
    "move-to-sso": (
        "give an account to whoever signs in through the provider with its email address",
        identities.move_to_provider,
        "Moved {} to single sign-on.",
    ),
    "make-local": ("take an account back from the provider", identities.make_local, "Made {} local. Set a password."),
}


class Command(BaseCommand):
    help = "Add, unlock or deactivate a user, or change how they sign in."

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        add = verbs.add_parser("add", help="add a user")
        for verb in (add, verbs.add_parser("password", help="change a user's password")):
            verb.add_argument("name", metavar="NAME")
            verb.add_argument("--password-stdin", action="store_true", help="read the password from standard input")
        add.add_argument("--role", required=True, nargs="+", action="extend", choices=Role.values)
        add.add_argument("--workflow", metavar="NAME", action="append", default=[], help="hold the roles only here")
        add.add_argument("--email", default="", help="also matched against a run's owner")
        arguments = "may see arguments and results (default: operators and approvers do)"
        add.add_argument("--see-arguments", action=BooleanOptionalAction, help=arguments)
        for name, (summary, _, _) in CHANGES.items():
            verbs.add_parser(name, help=summary).add_argument("name", metavar="NAME")

    def handle(self, *args: Any, **given: Any) -> None:
        if given["verb"] in CHANGES:
            _, change, done = CHANGES[given["verb"]]
            change(actor=COMMAND_LINE, name=given["name"])
            print(done.format(given["name"].strip()))
            return
        password = _password(from_stdin=given["password_stdin"])
        if given["verb"] == "password":
            print(f"Changed the password of {set_password(actor=COMMAND_LINE, name=given['name'], password=password)}.")
            return
        user = add_user(
            actor=COMMAND_LINE,
            name=given["name"],
            password=password,
            roles=map(Role, given["role"]),
            email=given["email"],
            workflows=given["workflow"],
            sees_arguments=given["see_arguments"],
        )
        print(f"Added {user} as {' and '.join(dict.fromkeys(given['role']))}.")


def _password(*, from_stdin: bool) -> str:
    # Without a terminal there is nobody to prompt, so a piped password is read either way.
    if from_stdin or not sys.stdin.isatty():
        password = sys.stdin.readline().removeprefix("\ufeff").rstrip("\r\n")
        if not password:
            raise BadInput("no password on standard input; pipe one in, or run this in a terminal to be asked")
        return password
    try:
        password = getpass("Password: ")
        if password != getpass("Again: "):
            raise BadInput("the two passwords differ")
    except EOFError:
        raise BadInput("no password was given") from None
    return password
