"""What the console keeps outside its database: its private keys, and the heads that it has signed."""

import fcntl
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from recovery.audit.given import read_head, small_text
from recovery.audit.heads import SignedHead
from recovery.audit.keys import PrivateKey
from recovery.domain.errors import BadInput, Refused

LAST_HEAD = "last-head"


@dataclass(frozen=True)
class KeyRing:
    """The keys in a variable, or else in a file. There are two only while one takes over from the other."""

    text: str
    path: Path

    def __str__(self) -> str:
        return "RECOVERY_AUDIT_KEY" if self.text else str(self.path)

    def read(self) -> list[PrivateKey]:
        with _usable("audit_key", f"the signing key in {self}"):
            text = self.text or (small_text(self.path) if self.path.exists() else "")
            return [PrivateKey.parse(word) for word in text.split()]

    def first_key(self) -> PrivateKey:
        """Made if there is none. Processes that race agree on one."""
        if not self.read():
            with _usable("audit_key", f"the signing key in {self}"), suppress(FileExistsError):
                _write(self.path, f"{PrivateKey.new().text}\n", replace=False)
        if not (keys := self.read()):
            raise Refused("audit_key", f"There is no signing key in {self}. Delete it to have one made.")
        return keys[0]

    def keep(self, keys: Sequence[PrivateKey]) -> None:
        with _usable("audit_key", f"the signing key in {self}"):
            _write(self.path, "".join(f"{key.text}\n" for key in keys))


@dataclass(frozen=True)
class Witness:
    """A folder that a restore of the database does not take back in time."""

    folder: Path

    def last(self) -> SignedHead | None:
        with self._usable():
            return read_head(self.folder / LAST_HEAD) if (self.folder / LAST_HEAD).exists() else None

    @contextmanager
    def held(self) -> Iterator[None]:
        """So that a slow signer cannot put an older head over a newer one."""
        with self._usable():
            self.folder.mkdir(parents=True, exist_ok=True)
            lock = (self.folder / ".lock").open("a")
        with lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def keep(self, head: SignedHead, name: str = LAST_HEAD) -> None:
        with self._usable():
            _write(self.folder / name, head.note, mode=0o644)

    @contextmanager
    def _usable(self) -> Iterator[None]:
        with _usable("audit_heads", f"the folder of signed heads, {self.folder}"):
            yield


@contextmanager
def _usable(code: str, what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refused(code, f"Cannot use {what}: {error.strerror}.") from None
    except BadInput as error:
        raise Refused(code, f"Cannot use {what}: {error}.") from None


def _write(path: Path, text: str, *, replace: bool = True, mode: int = 0o600) -> None:
    """Whole or not at all, and on the disk before it returns."""
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=".draft-")
    try:
        with os.fdopen(handle, "wb") as file:
            os.fchmod(handle, mode)
            file.write(text.encode())
            file.flush()
            os.fsync(handle)
        (os.replace if replace else os.link)(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
