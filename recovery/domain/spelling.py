"""Tells another way of writing a known key from a slip of the finger, and both from a field of the user's own."""

import re
import unicodedata

_SEPARATORS = re.compile(r"[\s._\-\u200b\ufeff]+")
_EDGES = " \t\r\n\xa0\u2009\u202f\u3000\u200b\u2060\ufeff"

# Other words for a key. Each is named in an error, and never guessed at.
_OTHER_WORDS = {
    "expires_at": {"expires", "expire", "expiry", "expiration", "expiresafter", "validuntil"},
    "at": {"time", "timestamp", "ts", "date", "createdat"},
    "seq": {"sequence", "seqno"},
    "type": {"event", "kind"},
    "arguments": {"args"},
}
# One slip from a key, but likely to be meant as they stand.
_WORDS = frozenset({"score", "stage", "stats", "stop", "epochs", "steps", "tools", "token", "patent", "patch", "cast"})


def normal(text: str) -> str:
    """A name without the differences that nobody can see: spaces around it, and how its accents are composed."""
    return unicodedata.normalize("NFC", text.strip(_EDGES))


def fold(key: str) -> str:
    """The same for `expires_at`, `ExpiresAt` and `expires-at`."""
    return _SEPARATORS.sub("", unicodedata.normalize("NFKC", key)).lower()


def is_slip(given: str, key: str) -> bool:
    """Whether `given` is so close to `key` that it is unlikely to be a field of its own."""
    word, meant = fold(given), fold(key)
    if key == "expires_at" and word in _OTHER_WORDS[key]:
        return True
    if len(meant) < 4 or word in _WORDS or (len(meant) < 5 and word[:1] != meant[:1]):
        return False
    return _within(word, meant, 2 if len(meant) >= 9 else 1)


def resembles(given: str, key: str) -> bool:
    """A looser test, for naming a stand-in once a required key is known to be missing."""
    word, meant = fold(given), fold(key)
    others = {f"{meant}id", f"{meant}name", *_OTHER_WORDS.get(key, ())}
    return word in others or _within(word, meant, 2 if len(meant) >= 6 else 1)


def _within(left: str, right: str, slips: int) -> bool:
    """A slip adds, drops or changes a letter, or swaps two."""
    if left == right:
        return True
    if not slips or abs(len(left) - len(right)) > slips:
        return False
    while left[:1] == right[:1]:
        left, right = left[1:], right[1:]
    rests = [(left[1:], right), (left, right[1:]), (left[1:], right[1:])]
    if left[:2] == right[:2][::-1]:
        rests.append((left[2:], right[2:]))
    return any(_within(*rest, slips - 1) for rest in rests)
