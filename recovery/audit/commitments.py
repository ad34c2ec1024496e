"""Salted commitments to journal records. Without the salt, one says nothing about what the records hold."""

from hashlib import sha256

from recovery.audit.tree import HASH_BYTES

SALT_BYTES = 32
# A record's two hashes: as it was stored, and as it would be without a read-only tool's result.
PAIR_BYTES = 2 * HASH_BYTES


def salted(salt: bytes, data: bytes) -> bytes:
    return sha256(salt + data).digest()


def commitment(pairs: bytes) -> str:
    return sha256(pairs).hexdigest()


def pair_at(pairs: bytes, position: int) -> tuple[bytes, bytes]:
    start = position * PAIR_BYTES
    return pairs[start : start + HASH_BYTES], pairs[start + HASH_BYTES : start + PAIR_BYTES]
