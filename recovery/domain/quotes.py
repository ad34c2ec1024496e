"""The sentences that quote a run's content, and how they read for someone who may not see arguments.

Reasons are joined, stored and passed on as text, so the quotations are found again by their wording.
"""

import re

from recovery.domain.values import Json, as_text

_EXCEPTION = r"([\w.]{0,99}[A-Z]\w{0,99})(?:: |\().*"  # Its type, and then its message.
_CHANGED = r"\1 is not what the checkpoint relies on"
_QUOTATIONS = [
    (re.compile(pattern, re.DOTALL), instead)
    for pattern, instead in (
        # Each reaches as far as it can, so that no value can end it early.
        (r"\A(?>(.*?) is now ).*, and the checkpoint relies on (?:.*(?=; refresh the run)|.*)", _CHANGED),
        (r"\A(?>(It is blocked by .*?evidence: .*?) is now ).*", _CHANGED),  # A failed claim's, if it was cut short.
        (r"\A(?>(It is blocked: .*?) is ).*", _CHANGED + "."),  # A claim by hand.
        (r"(an exception is unresolved): .*?(?= \(attested by [^()]*\)\Z|\Z)", r"\1"),
        (rf"( stopped: | raised ){_EXCEPTION}", r"\1\2"),
    )
]


def changed_value(name: str, found: Json, expected: Json, verb: str = "is now") -> str:
    return f"{name} {verb} {as_text(found)}, and the checkpoint relies on {as_text(expected)}"


def unresolved(error: str) -> str:
    return f"an exception is unresolved: {error}"


def unquoted(value: Json) -> Json:
    """A reason, or any lists and objects of them. An exception keeps its type, since its message quotes requests."""
    if isinstance(value, dict):
        return {name: unquoted(each) for name, each in value.items()}
    if isinstance(value, list):
        return [unquoted(each) for each in value]
    for pattern, instead in _QUOTATIONS if isinstance(value, str) else ():
        value = pattern.sub(instead, value)
    return value


def stop_unquoted(reason: str) -> str:
    """A worker's own reason for stopping, which is often an exception."""
    found = re.fullmatch(_EXCEPTION, reason, re.DOTALL)
    return found[1] if found else reason


def reason_shown(value: Json, with_arguments: bool) -> Json:
    return value if with_arguments else unquoted(value)
