"""`recovery-console verify`: check an export, with no database or network and without loading Django."""

import hashlib
import re
import sys
from argparse import ArgumentParser
from functools import partial
from pathlib import Path

import msgspec

from recovery.audit.errors import Broken
from recovery.audit.given import read_head, read_keys
from recovery.audit.lines import Document
from recovery.audit.verdict import proved_lines, unproved_lines
from recovery.audit.verifier import Proved, verify
from recovery.domain.errors import BadInput
from recovery.readers.text import printable


def main(argv: list[str]) -> int:
    parser = ArgumentParser(
        prog="recovery-console verify", description="Check a bundle or a feed. Exits 1 if anything in it is wrong."
    )
    parser.add_argument("export", metavar="FILE", type=Path)
    parser.add_argument("--key", required=True, action="append", help="a public key, or a file of them")
    parser.add_argument("--since-head", metavar="FILE", type=Path, help="a head, or an export, that you kept earlier")
    parser.add_argument("--file", type=Path, action="append", default=[], help="a file that the export vouches for")
    parser.add_argument("--extract", metavar="FOLDER", type=Path, help="write each signed document to a file there")
    given = parser.parse_args(argv)

    keys = [key for each in given.key for key in read_keys(each)]
    earlier = given.since_head and read_head(given.since_head)
    try:
        with given.export.open("rb") as file:
            proved = verify(file, keys, earlier=earlier, on_document=given.extract and partial(_save, given.extract))
        for path in given.file:
            _check_file(path, proved)
    except OSError as error:
        raise BadInput(error.strerror or str(error), file=str(error.filename or given.export)) from None
    except Broken as error:
        print(printable(f"NOT VERIFIED: {given.export}: {error}"), file=sys.stderr)
        return 1
    print(printable(f"Verified: {given.export}"))
    files = [path.name for path in given.file]
    for title, told in (("Proved", proved_lines), ("Not proved", unproved_lines)):
        lines = told(proved, earlier, files)
        print(f"\n{title}:", *(f"  - {printable(line)}" for line in lines), sep="\n")
    return 0


def _check_file(path: Path, proved: Proved) -> None:
    vouched = proved.statements.get("files")
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if not isinstance(vouched, dict) or digest not in vouched.values():
        raise Broken(f"the file {path} was changed, or is not one that this export vouches for")


def _save(folder: Path, document: Document) -> None:
    """Whatever its name, it lands in the folder, and over no other file."""
    content = bytes(document.content)
    text = msgspec.json.decode(content).encode() if content.startswith(b'"') else msgspec.json.format(content) + b"\n"
    name = re.sub(r"[^\w.-]+", "-", document.name).lstrip(".-").encode()[-200:].decode(errors="ignore") or "document"
    folder.mkdir(parents=True, exist_ok=True)
    path, copies = folder / name, 1
    while path.exists() and path.read_bytes() != text:
        copies += 1
        path = folder / f"{copies}-{name}"
    path.write_bytes(text)
