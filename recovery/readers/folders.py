"""Finds the plain files under a path, and says what to call them."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from recovery.readers.archives import Scratch, is_litter


@dataclass(frozen=True)
class Place:
    """Shows the paths under `root` as paths under `shown`: an upload's own names, or an archive's members."""

    root: Path | None = None
    shown: str = ""
    scratch: Scratch | None = None  # Keeps unpacked files on disk.

    def name(self, path: Path) -> str:
        if self.root and path.is_relative_to(self.root):
            path = self.shown / path.relative_to(self.root)
        return printable(str(path))

    def rename(self, text: str) -> str:
        """The same for the paths in a message."""
        if self.root and self.root.is_absolute():
            text = text.replace(f"{self.root}{os.sep}", f"{self.shown}{os.sep}" if self.shown else "")
            text = text.replace(str(self.root), self.shown or ".")
        return printable(text)


def printable(text: str) -> str:
    """A file's name can hold control characters, and bytes that are not text."""
    return text if text.isprintable() else "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def files_in(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.iterdir()) if not is_litter(path.name) and os.path.isfile(path)]  # noqa: PTH113


def walk(
    top: Path, seen: set[str], on_other: Callable[[Path], None], on_error: Callable[[Path, OSError], None]
) -> Iterator[list[Path]]:
    """The plain files of each folder, parents first. `seen` holds real paths, so that links cannot loop."""
    folders = [top]
    while folders:
        folder = folders.pop()
        if not first_visit(folder, seen):
            continue
        files, children = [], []
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            on_error(folder, error)
            continue
        for path in (folder / entry.name for entry in entries if not is_litter(entry.name)):
            # Unlike Path's methods, these answer for a link that loops or may not be followed.
            if os.path.isdir(path):  # noqa: PTH112
                children.append(path)
            elif os.path.isfile(path):  # noqa: PTH113
                files.append(path)
            else:
                on_other(path)
        yield files
        folders += reversed(children)


def first_visit(path: Path, seen: set[str]) -> bool:
    real = os.path.realpath(path)
    is_first = real not in seen
    seen.add(real)
    return is_first
