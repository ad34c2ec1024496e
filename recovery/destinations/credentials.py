"""Credentials: policy only names them, and evidence never holds them."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, quote_plus

from msgspec.structs import replace

from recovery.destinations.errors import Unreadable
from recovery.domain import fields as f
from recovery.domain.errors import BadInput
from recovery.domain.lookups import Difference, Evidence
from recovery.domain.values import MASK, Json, JsonObject

PREFIX = "RECOVERY_SECRET_"
FOLDER_VARIABLE = "RECOVERY_SECRETS_DIR"
CONSOLE_KEY = "RECOVERY_SECRET_KEY"
MAX_SECRET_LENGTH = 16_384


def _variable(value: Json) -> str:
    if not isinstance(value, str) or not re.fullmatch(PREFIX + "[A-Z0-9_]+", value):
        raise BadInput(f"must be the name of an environment variable, in capitals, that starts with {PREFIX}")
    if value == CONSOLE_KEY:
        raise BadInput(f"{CONSOLE_KEY} is reserved for the console itself")
    return value


def _file(value: Json) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", value):
        raise BadInput(f"must be the bare name of a file in the folder that {FOLDER_VARIABLE} names")
    return value


CREDENTIAL: f.Shape = {"secret_env?": _variable, "secret_file?": _file}


@dataclass(frozen=True)
class Credential:
    variable: str | None
    file: str | None

    @classmethod
    def named_in(cls, settings: JsonObject) -> "Credential":
        if "secret_env" in settings and "secret_file" in settings:
            raise BadInput("give `secret_env` or `secret_file`, not both")
        return cls(settings.get("secret_env"), settings.get("secret_file"))

    def read(self) -> str | None:
        """Read for each look-up, so that a rotated credential needs no restart."""
        if self.variable:
            secret = os.environ.get(self.variable, "").strip()
        elif self.file:
            secret = _read_file(self.file).strip()
        else:
            return None
        if not secret:
            raise Unreadable(f"the credential {self.variable or self.file} is not set", fault="credential")
        if len(secret) > MAX_SECRET_LENGTH or not secret.isprintable():
            raise Unreadable(f"the credential {self.variable or self.file} is not one line of text", fault="credential")
        return secret


def _read_file(name: str) -> str:
    if not (folder := os.environ.get(FOLDER_VARIABLE)):
        raise Unreadable(f"{FOLDER_VARIABLE} is not set", fault="credential")
    path = (Path(folder) / name).resolve()
    if not path.is_relative_to(Path(folder).resolve()):
        raise Unreadable(f"the credential {name} is a link that leaves {FOLDER_VARIABLE}", fault="credential")
    try:
        with path.open(encoding="utf-8") as file:
            return file.read(2 * MAX_SECRET_LENGTH)
    except (OSError, UnicodeError):
        raise Unreadable(
            f"the credential {name} is not a readable text file in {FOLDER_VARIABLE}", fault="credential"
        ) from None


def masker(secrets: list[str]) -> Callable[[Json], Json]:
    """Gives a value without these secrets, and without NUL, which PostgreSQL cannot store."""
    spellings = {
        spelling
        for secret in secrets
        for spelling in (secret, quote(secret, safe=""), quote_plus(secret), json.dumps(secret)[1:-1])
    }
    longest_first = sorted(spellings, key=len, reverse=True)

    def clean(value: Json) -> Json:
        if isinstance(value, dict):
            return {clean(key): clean(item) for key, item in value.items()}
        if isinstance(value, list):
            return [clean(item) for item in value]
        if not isinstance(value, str):
            return MASK if str(value) in spellings else value
        for spelling in longest_first:
            value = value.replace(spelling, MASK)
        return value.replace("\0", "\ufffd")

    return clean


def scrub(evidence: Evidence, secrets: list[str]) -> Evidence:
    clean = masker(secrets)
    return replace(
        evidence,
        summary=clean(evidence.summary),
        receipt=clean(evidence.receipt),
        result=clean(evidence.result),
        receipts=clean(evidence.receipts),
        differences=[Difference(d.argument, clean(d.expected), clean(d.found)) for d in evidence.differences],
        conditions={name: replace(check, note=clean(check.note)) for name, check in evidence.conditions.items()},
    )
