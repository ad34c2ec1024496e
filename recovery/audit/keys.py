"""Ed25519 keys, written as C2SP's signed notes and Go's `sumdb/note` write them."""

import base64
import secrets
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from recovery.domain.errors import BadInput

ED25519 = b"\x01"
KEY_BYTES = 32
ID_BYTES = 4
PRIVATE = "PRIVATE+KEY+"


def to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def from_base64(text: str) -> bytes:
    """Nothing, unless the text is the one way to write some bytes."""
    try:
        data = base64.b64decode(text, validate=True)
    except ValueError:
        return b""
    return data if to_base64(data) == text else b""


@dataclass(frozen=True)
class PublicKey:
    name: str
    material: bytes

    @classmethod
    def parse(cls, text: str) -> Self:
        if text.startswith(PRIVATE):
            raise BadInput("this is a private key; give the public one, which `recovery-console audit key` prints")
        name, id, material = _fields(text, "a public key looks like NAME+1a2b3c4d+BASE64")
        key = cls(name, material)
        if key.id.hex() != id:
            raise BadInput("the key does not match its own checksum; copy it again")
        return key

    @cached_property
    def id(self) -> bytes:
        return sha256(self.name.encode() + b"\n" + ED25519 + self.material).digest()[:ID_BYTES]

    @property
    def label(self) -> str:
        return f"{self.name}+{self.id.hex()}"

    def __str__(self) -> str:
        return f"{self.label}+{to_base64(ED25519 + self.material)}"

    def signed(self, message: bytes, signature: bytes) -> bool:
        try:
            Ed25519PublicKey.from_public_bytes(self.material).verify(signature, message)
        except InvalidSignature:
            return False
        return True


@dataclass(frozen=True)
class PrivateKey:
    name: str
    seed: bytes = field(repr=False)

    @classmethod
    def new(cls, name: str = "") -> Self:
        return cls(name or f"recovery-console/{secrets.token_hex(6)}", secrets.token_bytes(KEY_BYTES))

    @classmethod
    def parse(cls, text: str) -> Self:
        shape = f"a private key looks like {PRIVATE}NAME+1a2b3c4d+BASE64"
        name, id, seed = _fields(text.removeprefix(PRIVATE), shape)
        key = cls(name, seed)
        if not text.startswith(PRIVATE) or key.public.id.hex() != id:
            raise BadInput(shape)
        return key

    @cached_property
    def _signer(self) -> Ed25519PrivateKey:
        return Ed25519PrivateKey.from_private_bytes(self.seed)

    @cached_property
    def public(self) -> PublicKey:
        return PublicKey(self.name, self._signer.public_key().public_bytes_raw())

    @property
    def text(self) -> str:
        return f"{PRIVATE}{self.public.label}+{to_base64(ED25519 + self.seed)}"

    def sign(self, message: bytes) -> bytes:
        return self._signer.sign(message)


def is_name(text: str) -> bool:
    return bool(text) and text.isprintable() and not {" ", "+"} & set(text)


def _fields(text: str, shape: str) -> tuple[str, str, bytes]:
    """No error repeats the text, which may be a secret."""
    name, id, encoded, *_ = [*text.split("+", 2), "", ""]
    material = from_base64(encoded)
    if not is_name(name) or material[:1] != ED25519 or len(material) != 1 + KEY_BYTES:
        raise BadInput(shape)
    return name, id, material[1:]
