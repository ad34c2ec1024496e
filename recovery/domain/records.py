"""The record: one fact about a run, from a worker, an observer, a framework's files or the console itself."""

from datetime import datetime
from enum import StrEnum

import msgspec

from recovery.domain.times import format_time, parse_time
from recovery.domain.values import Json, JsonObject, digest


class Origin(StrEnum):
    IMPORT = "import"
    LIVE = "live"  # Sent to the API, and timed by the console's clock.
    HOLDER = "holder"  # The same, by the process that holds its epoch.
    CONSOLE = "console"


class Own(StrEnum):
    """The types that only the console writes. A journal that names one is refused."""

    SNAPSHOT = "snapshot"
    TORN = "import.torn"
    WHOLE = "import.whole"
    MOVED = "source.moved"  # A source saw the framework's files change, which is their only sign of life.
    DISPOSED = "action.disposed"
    LOOKED_UP = "action.looked_up"
    WINDOW = "action.window"
    PERMIT = "action.permit"
    ACKNOWLEDGED = "flag.acknowledged"
    REPAIRED = "history.repaired"
    ATTESTED = "check.attested"
    FENCED = "run.fenced"
    RESTORED = "store.restored"
    ABANDONED = "run.abandoned"
    CREATED = "run.created"
    GRANT_ISSUED = "grant.issued"
    GRANT_CLAIMED = "grant.claimed"
    GRANT_FAILED = "grant.failed"
    PROBES_ASKED = "probes.requested"
    PROBE_FAILED = "probe.failed"
    TASK_READ = "orchestrator.read"


RESULTS = frozenset({"action.completed", "action.failed", "action.uncertain", "action.not_sent"})
APPROVALS = frozenset({"approval.requested", "approval.granted", "approval.denied", "approval.revoked"})
PLANS = frozenset({"action.planned", "action.dispatched"})
ABOUT_AN_ACTION = RESULTS | APPROVALS | PLANS | {Own.DISPOSED, Own.LOOKED_UP, Own.WINDOW, Own.PERMIT, Own.ACKNOWLEDGED}


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    """`digest`, `arguments_digest` and `receipt_digest` are taken before secrets are masked in `body`."""

    workflow: str
    run: str
    type: str
    at: datetime
    digest: str
    body: JsonObject
    epoch: int = 0  # 0 unless it is a worker record or a heartbeat.
    seq: int = 0  # 0 unless it is a worker record.
    number: int = 0  # Orders the console's own records, which can share a time.
    origin: Origin = Origin.IMPORT
    arguments_digest: str = ""
    receipt_digest: str = ""
    masked: tuple[str, ...] = ()  # The fields of `body` that were masked or left out.

    def __getitem__(self, field: str) -> Json:
        return self.body[field]

    def get(self, field: str, default: Json = None) -> Json:
        return self.body.get(field, default)

    def time(self, field: str) -> datetime | None:
        return parse_time(self.body[field]) if field in self.body else None

    @property
    def action(self) -> str:
        """The key of the action that it is about, or nothing."""
        return self.body["action"] if self.type in ABOUT_AN_ACTION else ""

    @property
    def position(self) -> tuple[int, int, str]:
        """Journal order. The digest settles conflicting records the same way whichever came first."""
        return self.epoch, self.seq, self.digest

    @property
    def moment(self) -> tuple[datetime, int, str]:
        """The order of the console's own records."""
        return self.at, self.number, self.digest


def own_record(workflow: str, run: str, type: str, body: JsonObject, *, at: datetime, number: int) -> Record:
    """A decision, or anything else that the console itself has to say about a run."""
    body = {
        name: format_time(value) if isinstance(value, datetime) else value
        for name, value in body.items()
        if value is not None
    }
    identity = digest([type, format_time(at), number, body])
    return Record(workflow, run, str(type), at, identity, body, number=number, origin=Origin.CONSOLE)


def ending_record(workflow: str, run: str, *, torn: bool, records: int, ends: dict[int, int], at: datetime) -> Record:
    """How a journal file ended: after how many whole `records`, and at which `seq` in each of this run's epochs."""
    type = Own.TORN if torn else Own.WHOLE
    body = {"records": records, "ends": sorted([epoch, seq] for epoch, seq in ends.items())}
    return Record(workflow, run, str(type), at, digest([type, body]), body)
