"""Paths to batches of records. Formats are told by content."""

import os
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, groupby
from pathlib import Path

from recovery.domain.errors import BadInput
from recovery.domain.records import Record
from recovery.readers import archives, limits
from recovery.readers.base import Batch, ReadOptions, Warn
from recovery.readers.folders import Place, files_in, first_visit, is_file, is_folder, walk
from recovery.readers.framework_files import read_group
from recovery.readers.frameworks import FRAMEWORKS
from recovery.readers.journal import is_journal, read_journal
from recovery.readers.redaction import mask_error, mask_text
from recovery.readers.text import unreadable

_COMPANIONS = ("-wal", "-shm", "-journal")
_NOTHING = "nothing to read: found no journal, and no files of a known framework"


def read_paths(paths: Sequence[Path], options: ReadOptions, warn: Warn) -> Iterator[Batch]:
    """A batch for each journal or group of a framework's files. Whatever is wrong is raised by a batch's `records`."""
    return _Reading(options, warn).paths(paths)


def read_changes(changed: list[Path], beside: list[Path], options: ReadOptions, warn: Warn) -> Iterator[Batch]:
    """Some files of one folder, with those of the files `beside` them that a framework reads together with them."""
    return _Reading(options, warn).files(changed, Place(options.base), named=False, beside=beside)


def total_bytes(paths: Sequence[Path]) -> int:
    """What `ReadOptions.progress` adds up to."""
    seen: set[str] = set()
    total = 0
    for path in paths:
        folders = walk(path, seen, lambda _: None, lambda *_: None) if is_folder(path) else [[path]]
        total += sum(_size(file) for files in folders for file in files if first_visit(file, seen))
    return total


class _Reading:
    def __init__(self, options: ReadOptions, warn: Warn) -> None:
        self.options = options
        self.warn = warn
        self.seen: set[str] = set()  # Real paths that were read, so that none is read twice.
        self.reported: dict[str, int] = {}

    def paths(self, paths: Sequence[Path]) -> Iterator[Batch]:
        place = Place(self.options.base)
        any_read = False
        # Files of one folder are taken together, so that a shell's `*` does not search that folder once for each.
        for parent, group in groupby(paths, key=lambda path: path.parent if is_file(path) else None):
            if parent:
                batches = self.files(list(dict.fromkeys(group)), place, named=True)
            else:
                batches = (batch for path in group for batch in self.not_a_file(path, place))
            for batch in batches:
                any_read = True
                yield batch
        if not any_read:
            yield _refused(", ".join(map(place.name, paths)), BadInput(_NOTHING))

    def not_a_file(self, path: Path, place: Place) -> Iterator[Batch]:
        try:
            mode = path.stat().st_mode
        except OSError as error:
            missing = isinstance(error, FileNotFoundError)
            yield _refused(place.name(path), BadInput("no such file or folder") if missing else unreadable(error))
            return
        if stat.S_ISDIR(mode):
            yield from self.folder(path, place)
        else:
            yield _refused(place.name(path), BadInput("is not a plain file or a folder; save its content to a file"))

    def folder(self, folder: Path, place: Place) -> Iterator[Batch]:
        refused: list[Batch] = []
        for files in walk(
            folder,
            self.seen,
            lambda path: self.warn(f"{place.name(path)}: not a plain file; passed over"),
            lambda path, error: refused.append(_refused(place.name(path), unreadable(error))),
        ):
            yield from self.files(files, place, named=False)
        yield from refused

    def files(self, files: list[Path], place: Place, *, named: bool, beside: Sequence[Path] = ()) -> Iterator[Batch]:
        """Files of one folder."""
        others = []
        for path in self.unread(files):
            try:
                if not is_journal(path):
                    others.append(path)
                elif first_visit(path, self.seen):
                    progress = partial(self.report, path, place)
                    yield self.batch([path], place, partial(read_journal, path, self.options, progress=progress))
            except BadInput as error:
                self.report(path, place)
                yield _refused(place.name(path), error)
        yield from self.frameworks(others, place, named=named, beside=beside)
        compressed = []
        for path in self.unread(others):
            first_visit(path, self.seen)
            # An archive inside an archive is left alone, and so is a document that happens to be a zip.
            if not place.scratch and (named or path.name.lower().endswith(archives.SUFFIXES)) and _is_archive(path):
                yield from self.archive(path, place, named=named)
            elif not place.scratch and archives.is_gzip(path):
                compressed.append(path)
            elif named and not _is_companion(path):
                yield _refused(place.name(path), _unknown(path))
            elif path.suffix.lower() != ".toml" and not _is_companion(path):
                self.warn(f"{place.name(path)}: {_unknown(path).cause}; passed over")
            self.report(path, place)
        if compressed:
            logs = [path.with_name(f"{path.stem}-wal{path.suffix}") for path in compressed] if named else []
            compressed += filter(_is_a_gzipped_companion, self.unread([*beside, *filter(is_file, logs)]))
            yield from self.compressed(compressed, place, named=named)

    def frameworks(self, files: list[Path], place: Place, *, named: bool, beside: Sequence[Path]) -> Iterator[Batch]:
        candidates = sorted({*files, *beside}) if beside else files
        if named and files:
            with suppress(OSError):
                candidates = sorted({*files, *files_in(files[0].parent)})
        for framework in FRAMEWORKS.values():
            wanted = set(self.unread(files))
            if not wanted:
                return
            try:
                groups = framework.claim(self.unread(candidates))
            except (BadInput, OSError) as error:
                yield _refused(place.name(files[0] if named else files[0].parent), _placed(error, place))
                continue
            for group in groups:
                if not wanted.isdisjoint(group):
                    self.seen.update(map(os.path.realpath, group))
                    yield self.batch(group, place, partial(read_group, framework, group, self.options))

    def archive(self, path: Path, place: Place, *, named: bool) -> Iterator[Batch]:
        name, scratch = place.name(path), archives.Scratch()
        inside = Place(scratch.folder, name, scratch)
        try:
            scratch.unpack(path, lambda text: self.warn(f"{name}: {inside.rename(text)}"))
        except BadInput as error:
            yield _refused(name, _placed(error, inside))
        else:
            batches = self.folder(scratch.folder, inside)
            if first := next(batches, None):
                yield from chain([first], batches)
            elif named:
                yield _refused(name, BadInput(_NOTHING))

    def compressed(self, files: list[Path], place: Place, *, named: bool) -> Iterator[Batch]:
        """A framework's gzipped files are unpacked side by side, as they may belong together."""
        scratch, unpacked = archives.Scratch(), []
        for path in files:
            name = path.stem if path.suffix.lower() == ".gz" else path.name
            try:
                scratch.gunzip(path, name)
                if _is_log_of_gzipped(wal := path.with_name(f"{name}-wal")):
                    scratch.gunzip(wal, wal.name)
                unpacked.append(scratch.folder / name)
            except BadInput as error:
                yield _refused(place.name(path), error)
        yield from self.files(unpacked, Place(scratch.folder, place.name(files[0].parent), scratch), named=named)

    def batch(self, files: list[Path], place: Place, read: Callable[[Warn], Iterator[Record]]) -> Batch:
        name = place.name(files[0])
        warnings: list[str] = []

        def warn(text: str) -> None:
            text = mask_text(place.rename(text))
            warnings.append(text if any(text.startswith(place.name(path)) for path in files) else f"{name}: {text}")

        def records() -> Iterator[Record]:
            try:
                for path in files:
                    if _size(path) > limits.MAX_FILE_BYTES:
                        raise limits.too_large("the file", limits.MAX_FILE_BYTES).at(file=str(path))
                yield from read(warn)
            except (BadInput, OSError) as error:
                raise _placed(error, place, files).at(file=name) from None
            finally:
                for path in files:
                    self.report(path, place)

        return Batch(name, records(), warnings)

    def unread(self, files: list[Path]) -> list[Path]:
        return [path for path in files if os.path.realpath(path) not in self.seen]

    def report(self, path: Path, place: Place, position: int | None = None) -> None:
        """Reports the bytes of a file up to `position`, or all of them, that were not yet reported."""
        if self.options.progress and not place.scratch:
            position = _size(path) if position is None else position
            if (more := position - self.reported.get(str(path), 0)) > 0:
                self.reported[str(path)] = position
                self.options.progress(more)


def _refused(name: str, error: BadInput) -> Batch:
    def records() -> Iterator[Record]:
        yield from ()
        raise error.at(file=name)

    return Batch(name, records())


def _placed(error: BadInput | OSError, place: Place, files: Sequence[Path] = ()) -> BadInput:
    """The error as the user may see it: with their own paths, and no secret."""
    error = unreadable(error) if isinstance(error, OSError) else error
    file = error.file and next((path for path in files if path.name == error.file), Path(error.file))
    return mask_error(BadInput(place.rename(error.cause), file=place.name(file) if file else None, line=error.line))


def _unknown(path: Path) -> BadInput:
    if path.name.endswith(_COMPANIONS):
        return BadInput("this belongs to a SQLite database that is not beside it")
    if not _size(path):
        return BadInput("the file is empty")
    if path.suffix.lower() == ".toml":
        return BadInput("this looks like a policy; give it with --policy, or to `policy apply`")
    if path.name.lower().endswith(archives.SUFFIXES) and _is_archive(path):
        return BadInput("an archive inside an archive is not opened")
    return BadInput("not a journal, nor a framework's file of a known format")


def _is_archive(path: Path) -> bool:
    with suppress(BadInput):
        return archives.is_archive(path)
    return False


def _is_a_gzipped_companion(path: Path) -> bool:
    with suppress(BadInput):
        return archives.is_gzip(path) and not _is_archive(path) and not is_journal(path)
    return False


def _is_companion(path: Path) -> bool:
    return path.name.endswith(_COMPANIONS) and (is_file(_database_of(path)) or _is_log_of_gzipped(path))


def _database_of(companion: Path) -> str:
    return str(companion).rpartition("-")[0]


def _is_log_of_gzipped(path: Path) -> bool:
    """Gzipping a database leaves its `-wal` as it was. A link is not followed: a source has not checked this one."""
    database = _database_of(path)
    is_plain = path.name.endswith("-wal") and is_file(path) and not path.is_symlink()
    return is_plain and is_file(f"{database}.gz") and not is_file(database) and not is_file(f"{path}.gz")


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0
