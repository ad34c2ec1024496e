"""Which names say that their value is a secret."""

import re
from functools import lru_cache
from typing import Any

_LONGEST_NAME = 120
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Matched against the name without its separators, so that PGPASSWORD and apiKey need no splitting.
_ENDING = re.compile(
    r"(?:passw(?:or)?ds?|passphrase|passcode|secrets?|token|authori[sz]ation|cookies?|credentials?|mnemonic"
    r"|(?:api|secret|private|access|signing|encryption|master|licen[sc]e|auth|account|subscription|ssh|app)keys?"
    r"|(?:api|access|refresh|auth|bearer)tokens"
    r"|card(?:number|num|no)|ccnum(?:ber)?|creditcard|(?:security|pin|otp|recovery)codes?|seedphrase)$"
)
_LAST_WORDS = _set("pwd pw pin cvv cvc otp totp auth jwt bearer creds ssn")
_OWNERS_OF_A_PASS = _set("db smtp mail email imap ftp sftp user admin root proxy redis mysql pg ldap auth login")
_ANYWHERE = _set("password passwd passphrase secret")
# `api_key_b64` holds the key, while `secret_name` only says something about one.
_FORMS = _set("value val b base hex header headers string str raw plain text pem json hash old new prod live test")
_FACTS = _set(
    "id ids name names arn ref path file url uri type kind count length policy version at date time expiry ttl days "
    "status state required enabled env field label manager santa reset changed updated expires attempts strength"
)
_NO_CREDENTIAL = re.compile(
    r"(?:idempotency|clientrequest|page|next|continuation|pagination|sync|max|per|[be]os)token$"
)

_PAIR_NAMES = ("name", "key", "Name", "Key", "header", "field")
_PAIR_VALUES = ("value", "Value", "values", "equals")


def is_secret_name(name: object) -> bool:
    return isinstance(name, str) and _is_secret(name[-_LONGEST_NAME:])


@lru_cache(maxsize=8192)
def _is_secret(name: str) -> bool:
    words = [word.lower() for word in _WORD.findall(name)]
    while len(words) > 1 and words[-1] in _FORMS:
        words.pop()
    joined = "".join(words)
    if not words or _NO_CREDENTIAL.search(joined):
        return False
    if words[-1] == "pass":
        return len(words) == 1 or words[-2] in _OWNERS_OF_A_PASS
    if words[-1] in _LAST_WORDS or _ENDING.search(joined):
        return True
    return words[-1] not in _FACTS and not _ANYWHERE.isdisjoint(words)


def secret_keys(table: dict[Any, Any]) -> list[Any]:
    """The keys that hold secrets: by their own name, or as in `{"name": "password", "value": ...}`."""
    keys = [key for key in table if is_secret_name(key)]
    values = [key for key in _PAIR_VALUES if key in table]
    if values and any(is_secret_name(table.get(key)) for key in _PAIR_NAMES):
        keys += values
    return keys


def secret_indexes(items: list[Any] | tuple[Any, ...], *, in_list: bool) -> set[int]:
    """The items that hold secrets: after `--password` in a command, or in a list of `[header, value]` pairs."""
    if in_list and len(items) == 2 and is_secret_name(items[0]):
        return {1}
    return {index for index, item in enumerate(items[:-1], 1) if _is_secret_option(item)}


def _is_secret_option(item: object) -> bool:
    return isinstance(item, str) and item.startswith("--") and "=" not in item and is_secret_name(item)
