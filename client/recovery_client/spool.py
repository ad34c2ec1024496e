"""The spool: for each epoch, a journal file of the records that the console has not yet acknowledged."""

import json
import logging
import os
import secrets
from pathlib import Path

from recovery_client.batches import first_batch, send_batch
from recovery_client.disk import LineFile, sync_path
from recovery_client.errors import ConsoleError, UsageError
from recovery_client.transport import Transport
from recovery_client.values import JsonObject, describe, encode, timestamp

log = logging.getLogger("recovery_client")


def default_folder() -> Path:
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(state, "recovery-client", "spool")


def prepare(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot keep receipts in {folder}: {error.strerror}; set RECOVERY_SPOOL") from None
    if not os.access(folder, os.W_OK | os.X_OK):
        raise UsageError(f"cannot keep receipts in {folder}: it is not writable; set RECOVERY_SPOOL")


class Spool:
    """The epoch's secret is in a `.holder` file beside the journal, so that an import does not store it."""

    def __init__(self, folder: Path, url: str, process: str) -> None:
        self.file = LineFile(folder / f"{secrets.token_hex(12)}.jsonl")
        self._holder = self.file.path.with_suffix(".holder")
        self._holder.touch(mode=0o600)
        self._holder.write_bytes(encode({"url": url, "process": process}))
        self._holder_synced = False

    def sync(self) -> None:
        if not self._holder_synced:
            sync_path(self._holder)
            self._holder_synced = True
        self.file.sync()

    def close(self, *, delivered: bool) -> None:
        if delivered:
            _remove(self.file.path)
        self.file.close()


def deliver_orphans(folder: Path, transport: Transport, patience: float | None) -> int:
    """Send the files that no process holds. Returns how many records were new to the console."""
    stored = 0
    for holder in sorted(folder.glob("*.holder")):
        try:
            file = LineFile(holder.with_suffix(".jsonl"), create=False)
        except OSError:
            continue
        try:
            sender = json.loads(holder.read_bytes())
            if sender["url"] == transport.url:
                stored += _deliver(list(file.read()), transport, sender["process"], patience)
                _remove(file.path)
        except FileNotFoundError:
            pass  # Another process has just delivered it.
        except (ConsoleError, UsageError, OSError, ValueError, KeyError) as error:
            log.warning("%s was not delivered and can be imported instead: %s", file.path, describe(error))
        finally:
            file.close()
    return stored


def _deliver(records: list[JsonObject], transport: Transport, process: str, patience: float | None) -> int:
    def post(batch: list[JsonObject]) -> JsonObject:
        return transport.request("/records", batch, process=process, patience=patience)

    ended = any(record["type"] in ("run.stopped", "run.completed") for record in records)
    stored = 0
    holds: list[JsonObject] = []
    while batch := first_batch(records):
        for reply in send_batch(
            batch, post, refused=lambda error: log.error("A spooled record was refused: %s", error)
        ):
            stored, holds = stored + reply["stored"], reply["runs"] or holds
        del records[: len(batch)]
    hold = holds[0] if holds else {}
    if (stored or hold.get("stirring")) and not ended and (last_seq := hold.get("last_seq")):
        # The late records count as signs of life. The file's lock was free, which shows that their writer is gone.
        place = {field: hold[field] for field in ("workflow", "run", "epoch")} | {"seq": last_seq + 1}
        reason = "its process ended, and another delivered its last records"
        post([place | {"type": "run.stopped", "at": timestamp(), "reason": reason}])
    return stored


def _remove(path: Path) -> None:
    path.with_suffix(".holder").unlink(missing_ok=True)
    path.unlink(missing_ok=True)
