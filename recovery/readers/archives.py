"""Unpacks zip, tar and gzip into a scratch folder, within the limits and never outside it."""

import lzma
import stat
import tarfile
import weakref
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO, Any

from recovery.domain.errors import BadInput
from recovery.readers import limits
from recovery.readers.base import Warn
from recovery.readers.scratch import scratch_folder
from recovery.readers.text import CHUNK_BYTES, GZIP_START, read_chunks

SUFFIXES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")

_ZIP_STARTS = (b"PK\x03\x04", b"PK\x05\x06")
_COMPRESSED_TAR_STARTS = (b"BZh", b"\xfd7zXZ\x00")
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, ValueError, OverflowError)
_TAR_HEADERS = (b"L", b"K", b"x", b"X", b"g")
_MAX_HEADER_BYTES = 16 * limits.MIB
_MAX_PATH_PARTS = 100


def is_litter(name: str) -> bool:
    """What macOS, Windows and git leave in a folder."""
    return name.startswith("._") or name in {"__MACOSX", ".DS_Store", ".Trashes", "Thumbs.db", "desktop.ini", ".git"}


def is_archive(path: Path) -> bool:
    start = next(read_chunks(path), b"")
    return start.startswith(_ZIP_STARTS + _COMPRESSED_TAR_STARTS) or start[257:262] == b"ustar"


def is_gzip(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(2) == GZIP_START
    return False


class _TarMember(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        # This is tarfile's hook for subclasses. It reads a long name or an extended header into memory whole.
        if self.type in _TAR_HEADERS and self.size > _MAX_HEADER_BYTES:
            raise limits.too_large("a header in the archive", _MAX_HEADER_BYTES)
        return super()._proc_member(archive)  # type: ignore[misc]


class Scratch:
    """A temporary folder that lasts while anything refers to it, as batches are read later than they are listed."""

    def __init__(self) -> None:
        stack = ExitStack()
        self.folder = stack.enter_context(scratch_folder())
        self._members = 0
        self._size = 0
        weakref.finalize(self, stack.close)

    def unpack(self, archive: Path, warn: Warn) -> None:
        try:
            with archive.open("rb") as file:
                unpack = self._unzip if file.read(4) in _ZIP_STARTS else self._untar
                file.seek(0)
                unpack(file, warn)
        except BadInput:
            raise
        except (*_DAMAGE, NotImplementedError, RecursionError) as error:
            raise BadInput(f"the archive is damaged, cut short or of an unusual kind: {error}") from None
        except OSError as error:
            raise BadInput(f"the archive cannot be unpacked: {error.strerror or error}") from None

    def gunzip(self, path: Path, name: str) -> None:
        try:
            self._write(self.folder / name, read_chunks(path))
        except (BadInput, OSError) as error:
            (self.folder / name).unlink(missing_ok=True)
            raise error if isinstance(error, BadInput) else BadInput(f"cannot be unpacked: {error.strerror}") from None

    def _unzip(self, file: IO[bytes], warn: Warn) -> None:
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            _check_totals(len(members), sum(member.file_size for member in members))
            for member in members:
                target = self._target(member.filename)
                if target is None or member.filename.endswith(("/", "\\")):
                    continue
                if member.flag_bits & 1:
                    raise BadInput("the archive is encrypted; unpack it first")
                if stat.S_ISLNK(member.external_attr >> 16):
                    warn(f"{member.filename} is not a plain file; passed over")
                    continue
                with archive.open(member) as content:
                    self._write(target, _chunks(content))

    def _untar(self, file: IO[bytes], warn: Warn) -> None:
        with tarfile.open(fileobj=file, mode="r:*", tarinfo=_TarMember) as archive:
            declared = 0
            for member in archive:
                self._members += 1
                declared += member.size
                _check_totals(self._members, declared)
                target = self._target(member.name)
                if target is None or member.isdir():
                    continue
                if member.isreg() and (content := archive.extractfile(member)):
                    self._write(target, _chunks(content))
                else:
                    warn(f"{member.name} is not a plain file; passed over")
            # tarfile takes a missing or damaged header for the end, which would silently lose the files after it.
            archive.fileobj.seek(archive.offset)
            if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                raise EOFError("its end is missing")

    def _target(self, name: str) -> Path | None:
        path = PurePosixPath(name.replace("\\", "/"))
        if path.is_absolute() or PureWindowsPath(name).drive or ".." in path.parts:
            raise BadInput(f"the path {name[:200]!r} leads out of the archive's folder")
        if len(path.parts) > _MAX_PATH_PARTS:
            raise BadInput(f"a path in the archive is deeper than the limit of {_MAX_PATH_PARTS} folders")
        return None if not path.parts or any(map(is_litter, path.parts)) else self.folder / path

    def _write(self, target: Path, chunks: Iterable[bytes]) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists():
            raise BadInput(f"the archive holds {str(target.relative_to(self.folder))!r} twice; unpack it first")
        with target.open("xb") as file:
            for chunk in chunks:
                self._size += len(chunk)
                _check_totals(self._members, self._size)
                file.write(chunk)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, CHUNK_BYTES), b"")


def _check_totals(members: int, size: int) -> None:
    if members > limits.MAX_ARCHIVE_MEMBERS:
        raise BadInput(f"the archive has more members than the limit of {limits.MAX_ARCHIVE_MEMBERS}")
    if size > limits.MAX_EXPANDED_BYTES:
        raise limits.too_large("the expanded archive", limits.MAX_EXPANDED_BYTES)
