"""An epoch's link to a console: its queue of records, its spool and its heartbeats."""

import logging
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from recovery_client.batches import blames_records, first_batch, send_batch, stand_in
from recovery_client.errors import ConsoleError, RunExists, Unreachable
from recovery_client.link import RESULTS, Approval, Link, Permit
from recovery_client.spool import Spool
from recovery_client.transport import Transport
from recovery_client.values import JsonObject
from recovery_client.waiting import Check, carry_on

log = logging.getLogger("recovery_client")

LINGER_SECONDS = 0.05  # Lets a receipt travel with the next permit's request.
RETRY_SECONDS = 0.5
SPOOL_SPARE_BYTES = 256 * 1024  # Emptying the file costs as much as a sync, so a permit leaves it to a quiet moment.
HURRIED_SECONDS = 5.0


def new_process() -> str:
    return secrets.token_urlsafe(24)


class LiveLink(Link):
    def __init__(self, transport: Transport, folder: Path, process: str, workflow: str, run: str) -> None:
        super().__init__(workflow, run, epoch=1, seq=0)
        self._transport, self._folder, self._process = transport, folder, process
        self._lock = threading.Lock()  # Guards the queue and the spool. Never held over the network.
        self._sending = threading.Lock()  # Records leave in order, one request at a time.
        self._queue: list[JsonObject] = []
        self._asking: JsonObject | None = None  # The dispatch whose answer is awaited, until it is spooled.
        self._spool: Spool | None = None
        self._refused: ConsoleError | None = None
        self._heartbeat_every = 0.0
        self._wake, self._closing = threading.Event(), threading.Event()
        self._pump = threading.Thread(target=self._keep_in_touch, name="recovery-heartbeat", daemon=True)

    def start(self, fields: JsonObject, check: Check) -> None:
        try:
            reply = self._post("/records", [self._record("run.started", fields)], check=check)
        except ConsoleError as error:
            if error.code not in ("run_exists", "not_holder"):
                raise
            raise RunExists(
                f"run {self.run} of {self.workflow} was begun by another process. Resume it in the console, and let "
                "a Worker claim the grant; or give new work a name of its own"
            ) from None
        self.take_up(reply["runs"][0])

    def take_up(self, hold: JsonObject) -> None:
        """Go on from the epoch's first record."""
        self.epoch, self._seq = hold["epoch"], 1
        self._note(hold)
        self._pump.start()

    def add(self, type: str, fields: JsonObject) -> None:
        with self._lock:
            self._enqueue(self._record(type, fields))
        self._wake.set()
        if self._closing.is_set() and type in RESULTS:
            threading.Thread(target=self._finish, args=(HURRIED_SECONDS,), name="recovery-late-result").start()

    def _enqueue(self, record: JsonObject) -> None:
        self._queue.append(record)
        try:
            self._spool = self._spool or Spool(self._folder, self._transport.url, self._process)
            # A dispatch that never arrived would be taken for a sent one, so it is spooled only to prevent a gap.
            if self._asking:
                self._spool.file.append(self._asking)
                self._asking = None
            self._spool.file.append(record)
            if record["type"] in RESULTS:
                self._spool.sync()
        except OSError as error:
            log.error("A record of run %s is only in memory until it is delivered: %s", self.run, error)

    def flush(self, check: Check) -> None:
        with self._turn(check):
            self._drain(None, check)
        self._raise_refusal()

    def permit(self, dispatch: JsonObject, check: Check) -> Permit:
        with self._turn(check):
            self._raise_refusal()
            while not (batch := self._queue_last(dispatch)):
                self._drain(None, check)
            record, asked_at, repeated = batch[-1], time.monotonic(), threading.Event()

            def before_a_repeat() -> None:
                repeated.set()
                check()

            try:
                reply = self._ask(batch, before_a_repeat)
            except BaseException as error:
                self._unanswered(record, error)
                raise
            self._acknowledge(batch, spare_bytes=SPOOL_SPARE_BYTES)
        self._note(reply["hold"])
        if reply["answer"] == "refused" and repeated.is_set():  # The answer that was lost may have been "go".
            self._not_sent(record)
        known = ("answer", "code", "reason", "stamp", "receipt", "result", "result_whole")
        fields = {name: reply[name] for name in known if reply.get(name) is not None}
        return Permit(**fields, dispatch=record["seq"], send_by=asked_at + (reply.get("send_within") or 0))

    def _queue_last(self, dispatch: JsonObject) -> list[JsonObject]:
        """The queue with the dispatch at its end, or nothing if the queue must first be made shorter."""
        with self._lock:
            if len(first_batch(self._queue)) < len(self._queue):
                return []
            self._asking = self._record("action.dispatched", dispatch)
            self._queue.append(self._asking)
            return self._queue[:]

    def _ask(self, batch: list[JsonObject], check: Check) -> JsonObject:
        try:
            return self._post("/permits", batch, check=check)
        except ConsoleError as error:
            if len(batch) == 1 or not blames_records(error):
                raise
        self._send(batch[:-1], None, check)
        return self._post("/permits", batch[-1:], check=check)

    def _unanswered(self, dispatch: JsonObject, error: BaseException) -> None:
        if not (isinstance(error, ConsoleError) and blames_records(error)):
            self._not_sent(dispatch)
            return
        with self._lock:
            note = stand_in(dispatch, error)
            dispatch.clear()
            dispatch.update(note)
        self._wake.set()

    def _not_sent(self, dispatch: JsonObject) -> None:
        self.add("action.not_sent", {"action": dispatch["action"], "dispatch": dispatch["seq"]})

    def approval(self, action: str, check: Check) -> Approval:
        self.flush(check)
        reply = self._post("/approvals", self._place() | {"action": action}, check=check)
        self._note(reply["hold"])
        return Approval(reply["status"], reply.get("approval"), reply.get("reason") or "")

    def close(self, type: str, fields: JsonObject, *, hurry: bool) -> None:
        # A heartbeat that arrived after the last record would look like a worker that has not really stopped.
        self._closing.set()
        self._wake.set()
        self._pump.join(HURRIED_SECONDS if hurry else None)
        self.add(type, fields)
        self._finish(min(HURRIED_SECONDS, self._transport.patience) if hurry else None)

    def _finish(self, patience: float | None) -> None:
        with self._sending:
            try:
                self._drain(patience, carry_on)
            except (Unreachable, ConsoleError) as error:
                log.warning("The last records of run %s wait in %s: %s", self.run, self._folder, error)
            finally:
                self._release_spool()

    def _release_spool(self) -> None:
        with self._lock:
            spool, self._spool = self._spool, None
            if spool and self._queue:
                spool.sync()
            if spool:
                spool.close(delivered=not self._queue)

    def _keep_in_touch(self) -> None:
        # Until its first heartbeat an epoch has a longer grace, so that one comes early.
        beat_at = time.monotonic() + min(self._heartbeat_every, 1)
        while not self._closing.is_set():
            if self._wake.wait(None if self.fenced else max(beat_at - time.monotonic(), 0)):
                self._closing.wait(LINGER_SECONDS)
                self._wake.clear()
            if self._closing.is_set():
                return
            try:
                if not self.fenced and time.monotonic() >= beat_at:
                    self._note(self._post("/heartbeats", self._place(), patience=0))
                    beat_at = time.monotonic() + self._heartbeat_every
                self._drain_if_idle()
            except (Unreachable, ConsoleError) as error:
                log.debug("Run %s is out of touch: %s", self.run, error)
                self._closing.wait(min(RETRY_SECONDS, self._heartbeat_every))
            if self._queue:
                self._wake.set()

    def _drain_if_idle(self) -> None:
        if self._sending.acquire(blocking=False):
            try:
                self._drain(0, carry_on)
            finally:
                self._sending.release()

    @contextmanager
    def _turn(self, check: Check) -> Iterator[None]:
        while not self._sending.acquire(timeout=0.1):
            check()
        try:
            check()
            yield
        finally:
            self._sending.release()

    def _drain(self, patience: float | None, check: Check) -> None:
        """Send what is queued now. What other threads add meanwhile is not waited for."""
        with self._lock:
            records = self._queue[:]
        while batch := first_batch(records):
            self._send(batch, patience, check)
            del records[: len(batch)]

    def _send(self, batch: list[JsonObject], patience: float | None, check: Check) -> None:
        def post(records: list[JsonObject]) -> JsonObject:
            return self._post("/records", records, patience=patience, check=check)

        for reply in send_batch(batch, post, self._note_refusal):
            for hold in reply["runs"]:
                self._note(hold)
        self._acknowledge(batch)

    def _acknowledge(self, batch: list[JsonObject], *, spare_bytes: int = 0) -> None:
        done = set(map(id, batch))
        with self._lock:
            self._queue = [record for record in self._queue if id(record) not in done]
            if id(self._asking) in done:
                self._asking = None
            if self._spool and not self._queue:
                with suppress(OSError):  # Sending them again would change nothing.
                    if self._spool.file.size > spare_bytes:
                        self._spool.file.clear()

    def _note_refusal(self, error: ConsoleError) -> None:
        log.error("A record of run %s was refused: %s", self.run, error)
        self._refused = error

    def _raise_refusal(self) -> None:
        error, self._refused = self._refused, None
        if error:
            raise error

    def _note(self, hold: JsonObject) -> None:
        if hold["epoch"] == self.epoch:
            self.permissions, self.read_only_tools = hold["permissions"], hold["read_only_tools"]
            self._heartbeat_every = hold["heartbeat_every"]
        if hold["fenced"] and not self.fenced:
            self.fenced = True
            if not self._closing.is_set():
                self.on_fenced()

    def _place(self) -> JsonObject:
        return {"workflow": self.filed_under, "run": self.run, "epoch": self.epoch}

    def _post(self, path: str, body: object, *, patience: float | None = None, check: Check = carry_on) -> JsonObject:
        return self._transport.request(path, body, process=self._process, patience=patience, check=check)
