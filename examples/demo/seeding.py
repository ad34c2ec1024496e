"""Fills a new console through its own services. Django must have started before this is imported."""

import secrets
from pathlib import Path

from examples.demo import policy
from recovery.models import Actor, Role, Token
from recovery.services import accounts, imports, tokens
from recovery.services.policy import apply_policy

_DEMO = Actor.system("the demo", Role.ADMIN, Role.OPERATOR)


def add_people() -> dict[str, str]:
    """One user for each role, named after it. Gives their passwords."""
    passwords = {role.value: "-".join(secrets.token_hex(2) for _ in range(4)) for role in Role}
    for name, password in passwords.items():
        accounts.add_user(actor=accounts.COMMAND_LINE, name=name, password=password, roles=[Role(name)])
    return passwords


def add_token(kind: Token.Kind, workflow: str) -> str:
    return tokens.add_token(actor=_DEMO, name=f"{workflow}-{kind.value}", kind=kind, workflows=[workflow])


def add_runs(payments_url: str, office: Path, *folders: Path) -> None:
    apply_policy(actor=_DEMO, text=policy.first_policy(payments_url) + policy.monthly_report(office))
    import_runs(*folders)
    apply_policy(actor=_DEMO, text=policy.REVOCATION)


def import_runs(*folders: Path) -> None:
    for file in imports.import_paths(actor=_DEMO, paths=folders).files:
        if file.error:
            raise file.error
