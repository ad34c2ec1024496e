"""Where the secrets are in a piece of text.

Each pattern starts at a literal or at a word's edge, and is possessive or bounded, so the cost is linear.
"""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from urllib.parse import quote, quote_plus, unquote, unquote_plus

from recovery.domain.values import MASK
from recovery.readers.secret_names import is_secret_name

Span = tuple[int, int]

MASK_START = MASK.removesuffix("]")

_KEY_SHAPES = re.compile(
    r"""(?<![A-Za-z0-9])(?:
        sk-(?=[\w-]{0,80}[0-9A-Z])[\w-]{16,}+ | [sr]k_(?:live|test)_[\w-]{8,}+ | whsec_[\w+/=-]{8,}+
      | gh[pousr]_\w{16,}+ | github_pat_\w{16,}+ | glpat-[\w-]{16,}+ | (?:xox[a-z]|xapp)-[\w-]{10,}+
      | (?:AKIA|ASIA)[A-Z0-9]{16}\b | AIza[\w-]{30,}+ | ya29\.[\w.-]{20,}+ | GOCSPX-[\w-]{16,}+
      | (?:hf|npm|gsk|shpat|rcon)_[A-Za-z0-9]{30,}+ | lsv2_\w{20,}+ | pypi-Ag[\w-]{30,}+
      | SG\.[\w-]{16,64}+\.[\w-]{16,}+
      | (?<![_-])eyJ[\w-]{6,}+\.[\w-]{6,}+\.[\w-]*+
      | (?<=hooks\.slack\.com/services/)[\w/]{16,}+
    ) | -----BEGIN[A-Z ]{0,30}PRIVATE\ KEY[A-Z ]{0,10}-----(?s:.*?)(?:-----END[A-Z ]{0,60}-----|\Z)""",
    re.VERBOSE | re.ASCII,
)
_URL_PASSWORD = re.compile(
    r"""://(?:[^\s/:"]{0,256}+:(?:([^\s/"]{1,2048})|(?!\d+[/?#])([^\s@"]{1,256}+))|([\w-]{20,256}+))@"""
)
_URL_SIGNATURE = re.compile(r"[?&](?:key|sig|[\w-]{0,20}signature)=([^\s&#\"'<>]{8,}+)", re.IGNORECASE)
_SCHEME = re.compile(r"\b(bearer|basic)(?: {1,8}|%20)([\w.~+/=-]{4,}+)", re.IGNORECASE)
_SPOKEN = re.compile(r"\b(?:password|passphrase|token|api key|secret) is ['\"]?([^\s'\"]{4,}+)", re.IGNORECASE)
_PAIR = re.compile(r"""["'](?:name|key)["']: ?["']([\w.-]{1,80}+)["'], ?["']value["']: ?""", re.IGNORECASE)
_TAG = re.compile(r"<([\w:.-]{1,80}+)>([^<]++)</")
_NAMED = re.compile(
    r"""(?<![\w.-])(?:
        (?P<option>--[\w-]++)\ (?!-)
      | (?P<name>(?:(?i:api|secret|private|access|card)\ )?[\w.-]++)
        (?P<quote>\\{0,7}+["'])?\]?[ \t]{0,8}+(?P<sign>=>|=|:(?!//))(?(quote)\s{0,80}+|[ \t]{0,8}+)
    )""",
    re.VERBOSE,
)
_VALUE = re.compile(
    r"""(?:SecretStr\(|b(?=["']))?(?:
        "((?:[^"\\]|\\.)*+) | '((?:[^'\\]|\\.)*+) | \\++"((?:[^"\\]|\\++(?!"))*+)
      | (?:(?i:bearer|basic|token|bot|apikey|negotiate)\ ++)?(?P<bare>\d{4}(?:\ \d{3,6}){2,4}\b|[^\s&;"'<]++)
    )""",
    re.VERBOSE,
)
_COOKIES = re.compile(r"""[^\s;="']{1,128}+=[^\s;"']*+(?:; ?[^\s;="']{1,128}+=[^\s;"']*+)*+""")
_BRACKETS = re.compile(r""""(?:[^"\\]|\\.)*+"?|[\[\]{}]""")
_NO_VALUE = frozenset({"", "true", "false", "null", "none"})

_CARD = re.compile(r"(?<![\w.+-])[2-6]\d{3}([ -]?)(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{4,5})(?![\w]|[.-]\d)", re.ASCII)
_ISSUER = re.compile(r"(?:4\d|5[1-5]|2[2-7]|35|6[0245])\d{14}|3[47]\d{13}|3[068]\d{12}")
_REFERENCE = re.compile(
    r"(?:order|invoice|tracking|ticket|transaction|reference|receipt|(?<![a-z])(?:ref|id)|(?-i:[a-z]I[dD]))s?"
    r"[ _-]?(?:number|no|id)?\W{0,4}$",
    re.IGNORECASE,
)

# Most text has none of these, and needs no closer look.
_HINT = re.compile(
    r"[:=<]|--|\d{4}[ -]?\d{4}|[Bb](?:earer|asic)|B(?:EARER|ASIC)| is |[\w./-]{14}",
    re.ASCII,
)


def secret_spans(text: str, *, is_name: bool = False, under: str = "") -> list[Span]:
    """`under` is the key that holds the text. In a name, `token:refresh` is two words and not an assignment."""
    if not _HINT.search(text):
        return []
    spans = [match.span() for match in _KEY_SHAPES.finditer(text)]
    spans += _cards(text, under)
    if "://" in text:
        spans += (match.span(match.lastindex or 0) for match in _URL_PASSWORD.finditer(text))
    if "=" in text:
        spans += (match.span(1) for match in _URL_SIGNATURE.finditer(text))
    if "</" in text:
        spans += (match.span(2) for match in _TAG.finditer(text) if is_secret_name(match[1]))
    if " " in text or "%20" in text:
        spans += (_trimmed(text, match.span(2)) for match in _SCHEME.finditer(text) if _is_credential(*match.groups()))
        spans += (_trimmed(text, match.span(1)) for match in _SPOKEN.finditer(text) if re.search(r"\d", match[1]))
    if ":" in text or "=" in text or "--" in text:
        spans += _assigned(text, is_name)
        spans += _paired(text)
    return [(start, end) for start, end in spans if start < end and not text.startswith(MASK_START, start)]


@lru_cache(maxsize=4096)
def is_plain_name(name: str) -> bool:
    """Cached, since most of a journal is the same few names again and again."""
    return not secret_spans(name, is_name=True)


def _assigned(text: str, is_name: bool) -> Iterator[Span]:
    position = 0
    while match := _NAMED.search(text, position):
        position = match.end()
        name = match["name"] or match["option"]
        if (is_name and match["sign"] == ":" and not match["quote"]) or not is_secret_name(name):
            continue
        cookies = name.lower().endswith("cookie") and _COOKIES.match(text, position)
        if span := cookies.span() if cookies else _value_at(text, position):
            yield span
            position = span[1]


def _paired(text: str) -> Iterator[Span]:
    position = 0
    while match := _PAIR.search(text, position):
        position = match.end()
        if is_secret_name(match[1]) and (span := _value_at(text, position)):
            yield span
            position = span[1]


def _value_at(text: str, start: int) -> Span | None:
    if text.startswith(("{", "["), start):
        return start, _closing(text, start)
    match = _VALUE.match(text, start)
    if not match:
        return None
    start, end = _trimmed(text, match.span("bare")) if match["bare"] else match.span(match.lastindex or 0)
    return (start, start) if text[start:end].lower() in _NO_VALUE else (start, end)


def _closing(text: str, start: int) -> int:
    depth = 0
    for token in _BRACKETS.finditer(text, start):
        depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
        if not depth:
            return token.end()
    return len(text)


def _trimmed(text: str, span: Span) -> Span:
    """Without the punctuation of the sentence around it."""
    start, end = span
    return start, start + len(text[start:end].rstrip(".,)]}\\"))


def _is_credential(scheme: str, word: str) -> bool:
    """Tells a header from "bearer bonds" and "basic plan"."""
    word = word.rstrip(".")
    if scheme.lower() == "basic":
        return bool(_basic_password(word))
    return len(word) >= 16 or not (word.isalpha() and word[1:].islower())


def _basic_password(word: str) -> str:
    try:
        login = base64.b64decode(word + "=" * (-len(word) % 4), validate=True).decode()
    except ValueError:
        return ""
    user, colon, password = login.partition(":")
    return (password or user) if colon and login.isprintable() else ""


def _cards(text: str, under: str) -> Iterator[Span]:
    for match in _CARD.finditer(text):
        digits = match[0].replace(" ", "").replace("-", "")
        before = text[max(0, match.start() - 30) : match.start()] or under[-30:]
        is_reference = _REFERENCE.search(before) and "card" not in before.lower()
        if _ISSUER.fullmatch(digits) and _passes_luhn(digits) and not is_reference:
            yield match.span()


def _passes_luhn(digits: str) -> bool:
    doubled = (sum(divmod(int(digit) * 2, 10)) for digit in digits[-2::-2])
    return (sum(map(int, digits[::-2])) + sum(doubled)) % 10 == 0


def spellings(secret: str) -> set[str]:
    """The ways in which the same secret, or the part of it that matters, can be written somewhere else."""
    scheme, _, credential = secret.partition(" ")
    forms = {secret, secret.strip(), unquote(secret), unquote_plus(secret)}
    if scheme.lower() in ("bearer", "basic", "token", "bot", "apikey"):
        forms.add(credential)
    forms |= {_basic_password(form) for form in forms if len(form) >= 8}
    if _CARD.fullmatch(secret):
        forms.add(secret.replace(" ", "").replace("-", ""))
    if _COOKIES.fullmatch(secret):
        forms |= {value for cookie in secret.split(";") if len(value := cookie.partition("=")[2]) >= 8}
    if "\\" in secret:
        with suppress(ValueError):
            forms.add(json.loads(f'"{secret}"'))
    for form in [form for form in forms if not (form.isascii() and form.isalnum())]:
        data = form.encode(errors="replace")
        encoded = {quote(data), quote(data, safe=""), quote_plus(data)}
        forms |= encoded | {re.sub("%..", lambda escape: escape[0].lower(), each) for each in encoded}
        forms |= {json.dumps(form)[1:-1], json.dumps(form, ensure_ascii=False)[1:-1]}
    return forms
