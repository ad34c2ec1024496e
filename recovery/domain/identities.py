"""What an OpenID Connect provider's claims say of a person, and what their groups let them do."""

import json
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from recovery.domain import fields
from recovery.domain.errors import BadInput, Refused
from recovery.domain.values import JsonObject

ROLES = ("operator", "approver", "auditor", "admin")
ARGUMENTS = "arguments"
MAX_NAME_LENGTH = 150

_EXAMPLE = '{"sre": ["operator"], "finance": ["approver:refunds"], "audit": ["auditor", "arguments"]}'

Right = tuple[str, str]  # A role or ARGUMENTS, with its workflow, or "" for all.


@dataclass(frozen=True)
class Provider:
    title: str
    groups: Mapping[str, frozenset[Right]]
    groups_claim: str = "groups"
    name_claim: str = "preferred_username"
    trusts_email: bool = False


@dataclass(frozen=True)
class Identity:
    key: str  # The issuer and the subject: the one thing that a person cannot change at the provider.
    name: str
    email: str  # Empty unless the provider vouches for it.
    groups: tuple[str, ...]  # Only those that give a right.
    rights: frozenset[Right]

    @property
    def user_name(self) -> str:
        return re.sub(r"[^\w.@+-]", "_", unicodedata.normalize("NFKC", self.name))[:MAX_NAME_LENGTH]

    @property
    def roles(self) -> dict[str, list[str]]:
        """Each with its workflows, where none stands for all."""
        held = {role: sorted(where for right, where in self.rights if right == role) for role in ROLES}
        return {role: [] if "" in workflows else workflows for role, workflows in held.items() if workflows}

    @property
    def sees_arguments(self) -> bool:
        return any(right in (ARGUMENTS, "operator", "approver") for right, _ in self.rights)


def parse_groups(text: str) -> dict[str, frozenset[Right]]:
    try:
        given = json.loads(text, object_pairs_hook=_each_once)
    except (json.JSONDecodeError, RecursionError):
        given = None
    if not (isinstance(given, dict) and given):
        raise BadInput(f"it must be JSON that gives each group its roles, such as {_EXAMPLE}")
    return {
        group: frozenset(_right(group, each) for each in (rights if isinstance(rights, list) else [rights]))
        for group, rights in given.items()
    }


def _each_once(pairs: list[tuple[str, Any]]) -> JsonObject:
    names = [name for name, _ in pairs]
    if twice := [name for name in names if names.count(name) > 1]:
        raise BadInput(f"the group {twice[0]!r} is listed twice")
    return dict(pairs)


def _right(group: str, given: object) -> Right:
    right, colon, workflow = (part.strip() for part in str(given).partition(":"))
    if right not in (*ROLES, ARGUMENTS):
        raise BadInput(f"the group {group!r} is given {given!r}; choose from {', '.join(ROLES)} and {ARGUMENTS}")
    if colon and right in ("admin", ARGUMENTS):
        raise BadInput(f"the group {group!r} is given {given!r}, but {right} cannot be held for one workflow")
    return right, fields.within(f"the workflow of the group {group!r}", fields.name, workflow) if colon else ""


def identity_of(provider: Provider, id_token: JsonObject, userinfo: JsonObject) -> Identity:
    issuer, subject = _text(id_token.get("iss")), _text(id_token.get("sub"))
    if not (issuer and subject) or userinfo.get("sub", id_token["sub"]) != id_token["sub"]:
        raise Refused("provider_failed", "The provider did not say who you are in an ID token.")
    claims = id_token | userinfo
    # One answer's `email_verified` says nothing of the other's address.
    emails = (
        _text(each.get("email"))
        for each in (userinfo, id_token)
        if provider.trusts_email or str(each.get("email_verified")).lower() == "true"
    )
    email = next(filter(None, emails), "")
    named = _claim(claims, provider.groups_claim)
    listed = {each for each in (named if isinstance(named, list) else [named]) if isinstance(each, str)}
    groups = tuple(sorted(listed & provider.groups.keys()))
    return Identity(
        key=f"{issuer} {id_token['sub']}",
        name=_text(_claim(claims, provider.name_claim)) or email,
        email=email,
        groups=groups,
        rights=frozenset(right for group in groups for right in provider.groups[group]),
    )


def _claim(claims: JsonObject, name: str) -> object:
    """A name may hold dots itself, as a URL does, or lead into objects, as `realm_access.roles` does."""
    if name in claims:
        return claims[name]
    found: object = claims
    for part in name.split("."):
        found = found.get(part) if isinstance(found, dict) else None
    return found


def _text(value: object) -> str:
    return value.strip() if isinstance(value, str) and value.isprintable() else ""
