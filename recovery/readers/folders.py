"""Finds the plain files under a path, and says what to call them."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from recovery.readers.archives import Scratch, is_litter
from recovery.readers.redaction import mask_name
from recovery.readers.text import printable


@dataclass(frozen=True)
class Place:
    """Shows the paths under `root` as paths under `shown`: an upload's own names, or an archive's members."""

    root: Path | None = None
    shown: str = ""
    scratch: Scratch | None = None  # Keeps unpacked files on disk.

    def name(self, path: Path) -> str:
        if self.root and path.is_relative_to(self.root):
            path = self.shown / path.relative_to(self.root)
        return mask_name(printable(str(path)))

    def rename(self, text: str) -> str:
        """The same for the paths in a message."""
        if self.root and self.root.is_absolute():
            text = text.replace(f"{self.root}{os.sep}", f"{self.shown}{os.sep}" if self.shown else "")
            text = text.replace(str(self.root), self.shown or ".")
        return printable(text)


# Unlike Path's methods, these also answer for a path that may not be looked at.
is_file = os.path.isfile
is_folder = os.path.isdir


def files_in(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.iterdir()) if not is_litter(path.name) and is_file(path)]


def walk(
    top: Path,
    seen: set[str],
    on_other: Callable[[Path], None],
    on_error: Callable[[Path, OSError], None],
    allowed: Callable[[Path], bool] = lambda _: True,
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
        for path in filter(allowed, (folder / entry.name for entry in entries if not is_litter(entry.name))):
            if is_folder(path):
                children.append(path)
            elif is_file(path):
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
