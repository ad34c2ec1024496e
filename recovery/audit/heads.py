"""Signed tree heads: C2SP checkpoints in signed notes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from recovery.audit.errors import Broken
from recovery.audit.keys import ID_BYTES, PrivateKey, PublicKey, from_base64, to_base64
from recovery.audit.tree import HASH_BYTES

MAX_NOTE_LENGTH = 64 * 1024

_CHECKPOINT = re.compile(r"([^\n]+)\n(0|[1-9][0-9]{0,17})\n(\S+)\n(?:[^\n]+\n)*")
_SIGNATURE = re.compile(r"\u2014 ([^\s+]+) (\S+)")
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\ud800-\udfff]")


@dataclass(frozen=True)
class SignedHead:
    """What a note says. Nothing about it is known to be true until `signer` has returned."""

    origin: str
    size: int
    root: bytes
    text: str  # The part that is signed.
    note: str

    @classmethod
    def sign(cls, origin: str, size: int, root: bytes, key: PrivateKey) -> Self:
        text = f"{origin}\n{size}\n{to_base64(root)}\n"
        signature = to_base64(key.public.id + key.sign(text.encode()))
        return cls(origin, size, root, text, f"{text}\n\u2014 {key.name} {signature}\n")

    @classmethod
    def parse(cls, note: str, what: str = "the head") -> Self:
        text = note.rpartition("\n\n")[0] + "\n"
        fits = len(note) <= MAX_NOTE_LENGTH and note.endswith("\n") and not _CONTROL.search(note)
        found = _CHECKPOINT.fullmatch(text) if fits else None
        if not found or len(root := from_base64(found[3])) != HASH_BYTES:
            raise Broken(f"{what} is not a signed tree head")
        return cls(found[1], int(found[2]), root, text, note)

    def signer(self, keys: Sequence[PublicKey], what: str = "the head") -> PublicKey:
        """The first of these keys that signed it. Others' signatures are passed over."""
        known = {(key.name, key.id): key for key in keys}
        signers, strangers = [], []
        for line in self.note[len(self.text) + 1 : -1].split("\n"):
            found = _SIGNATURE.fullmatch(line)
            if not found or len(signature := from_base64(found[2])) <= ID_BYTES:
                raise Broken(f"{what} has a signature that cannot be read")
            if not (key := known.get((found[1], signature[:ID_BYTES]))):
                strangers.append(f"{found[1]}+{signature[:ID_BYTES].hex()}")
            elif key.signed(self.text.encode(), signature[ID_BYTES:]):
                signers.append(key)
            else:
                raise Broken(f"{what} was changed: the signature of key {key.label} does not match it")
        if not signers:
            given = ", ".join(key.label for key in keys)
            raise Broken(f"{what} is signed by another key, {strangers[0]}, and not by {given}")
        return signers[0]
