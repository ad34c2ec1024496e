"""Keeps secrets out of what a drill prints and reports, also those that only a variable's name gives away."""

from collections.abc import Mapping

import msgspec

from recovery.domain.drills.report import Report
from recovery.domain.values import Json
from recovery.readers.masker import Masker
from recovery.readers.redaction import mask_text

# Only these are searched for the variables' secrets. A test password is often a word such as the workflow's name.
_FREE_TEXT = ("text", "evidence", "reason", "what", "inputs", "receipts")


def masked(text: str, env: Mapping[str, str]) -> str:
    return mask_text(text, state=_searchable(env))


def masked_report(report: Report, env: Mapping[str, str]) -> Report:
    knowing = Masker()
    knowing.search(_searchable(env))
    knowing.seek()

    def mask(value: Json, name: str = "") -> Json:
        """Text by text, since the report's own names, such as `tokens`, look like those of secrets."""
        if name in _FREE_TEXT:
            return [knowing.data(each) for each in value] if isinstance(value, list) else knowing.data(value)
        if isinstance(value, dict):
            return {key: mask(each, key) for key, each in value.items()}
        return [mask(each) for each in value] if isinstance(value, list) else Masker().data(value)

    return msgspec.convert(mask(msgspec.to_builtins(report)), Report)


def _searchable(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if name not in ("PWD", "OLDPWD")}
