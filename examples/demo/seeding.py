"""Fills a new console through its own services. Django must have started before this is imported."""

import secrets
from pathlib import Path

from examples.demo import policy
from recovery.models import Actor, Role
from recovery.services import accounts, imports
from recovery.services.policy import apply_policy


def add_people() -> dict[str, str]:
    """One user for each role, named after it. Gives their passwords."""
    passwords = {role.value: "-".join(secrets.token_hex(2) for _ in range(4)) for role in Role}
    for name, password in passwords.items():
        accounts.add_user(actor=accounts.COMMAND_LINE, name=name, password=password, roles=[Role(name)])
    return passwords


def add_runs(payments_url: str, *folders: Path) -> None:
    admin = Actor.system("the demo", Role.ADMIN, Role.OPERATOR)
    apply_policy(actor=admin, text=policy.first_policy(payments_url))
    for file in imports.import_paths(actor=admin, paths=folders).files:
        if file.error:
            raise file.error
    apply_policy(actor=admin, text=policy.REVOCATION)
