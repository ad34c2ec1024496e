"""`recovery-console backup`, `restore` and `fence`."""

import os
import shutil
import sqlite3
import tempfile
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from django.db import connection

from console import sqlite_files
from console.management import django_started
from console.schema import disconnect, migrate_if_needed
from recovery.domain.errors import BadInput, Refused
from recovery.management.report import counted, printable

AFTER_A_RESTORE = """\
Their workers are fenced, their grants and approvals are taken back, and everyone is signed out.
Whatever was done after the backup is forgotten. Revoke again the tokens, users and permissions that were revoked
since, and place again the legal holds that were placed since, before retention next runs. Then run
`recovery-console audit check`, and have an operator go through the stuck runs."""


def backup_main(argv: list[str]) -> int:
    parser = ArgumentParser(
        prog="recovery-console backup", description="Copy the embedded store into one new file, even while it serves."
    )
    parser.add_argument("file", metavar="FILE", type=Path)
    target = parser.parse_args(argv).file
    with django_started():
        store = _embedded_store("back it up with pg_dump")
        if target.exists():
            raise BadInput(f"{target} exists already; name a new file")
        sqlite_files.require_store(store)
        sqlite_files.share(store)
        with _draft_beside(target) as draft:
            with closing(sqlite3.connect(store)) as source:
                source.execute("VACUUM INTO ?", [str(draft)])
            sqlite_files.require_store(draft, whole=True, called=store)
            sqlite_files.mark_as_copy(draft)
            _put_in_place(draft, target)
    print(f"Backed up to {printable(str(target))}. It holds no key: keep the secret key and the audit key apart.")
    return 0


def restore_main(argv: list[str]) -> int:
    parser = ArgumentParser(
        prog="recovery-console restore",
        description="Replace the embedded store by a backup, and put every unfinished run in doubt. "
        "The console must be stopped. The store that is replaced is kept beside the new one.",
    )
    parser.add_argument("file", metavar="FILE", type=Path)
    backup = parser.parse_args(argv).file
    with django_started():
        store = _embedded_store("restore it with pg_restore")
        sqlite_files.require_store(backup)
        if Path(f"{backup}-wal").exists():
            raise BadInput(f"{backup} has a -wal file, so it is not whole by itself; restore a file that `backup` made")
        with sqlite_files.alone(store), _draft_beside(store) as draft:
            shutil.copyfile(backup, draft)
            sqlite_files.require_store(draft, whole=True, called=backup)
            count = _fence_draft(draft)
            kept = _set_aside(store)
            _put_in_place(draft, store)
    print(f"Restored {printable(str(backup))}." + (f" The store before is kept as {kept}." if kept else ""))
    return _report(count)


def fence_main(argv: list[str]) -> int:
    ArgumentParser(
        prog="recovery-console fence",
        description="Say that the database was restored from a backup. Every unfinished run is put in doubt, its "
        "worker is fenced, its grant and approvals are taken back, and everyone is signed out. It cannot be undone.",
    ).parse_args(argv)
    with django_started():
        return _report(_fence())


def _fence() -> int:
    from recovery.services.restores import declare_restore  # Models can be imported only once Django has started.

    migrate_if_needed()
    return declare_restore()


def _report(count: int) -> int:
    print(f"{counted(count, 'unfinished run')} put in doubt.\n{AFTER_A_RESTORE}")
    return 0


def _embedded_store(otherwise: str) -> Path:
    if connection.vendor != "sqlite":
        raise Refused("not_embedded", f"DATABASE_URL names PostgreSQL: {otherwise}, as docs/backups.md describes")
    return Path(connection.settings_dict["NAME"])


def _fence_draft(draft: Path) -> int:
    """Before it is in place, so that no crash leaves a restored store unfenced."""
    store, connection.settings_dict["NAME"] = connection.settings_dict["NAME"], str(draft)
    try:
        return _fence()
    finally:
        disconnect()
        connection.settings_dict["NAME"] = store


@contextmanager
def _draft_beside(target: Path) -> Iterator[Path]:
    try:
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=target.absolute().parent) as folder:
            draft = Path(folder, "store")
            draft.touch(mode=0o600)
            yield draft
    except (OSError, sqlite3.Error) as error:
        raise Refused("cannot_write", f"cannot make {target}: {getattr(error, 'strerror', error)}") from error


def _set_aside(store: Path) -> Path | None:
    if not store.exists():
        kept = None
    else:
        # Closing folds the log into the file, unless the store is damaged.
        with suppress(sqlite3.Error), closing(sqlite3.connect(store)) as old:
            old.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        kept = store.with_name(f"{store.name}.before-{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}")
        os.link(store, kept)
        with suppress(FileNotFoundError):
            os.link(f"{store}-wal", f"{kept}-wal")
    for suffix in ("-wal", "-shm"):
        Path(f"{store}{suffix}").unlink(missing_ok=True)
    return kept


def _put_in_place(draft: Path, target: Path) -> None:
    _sync(draft)
    draft.replace(target)
    _sync(target.absolute().parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
