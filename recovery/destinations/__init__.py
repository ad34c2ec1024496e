"""Asking a destination, read-only, whether an action's effect is there."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from recovery.destinations.base import Access, Kind, Pace, unpaced
from recovery.destinations.credentials import masker, scrub
from recovery.destinations.errors import Unaskable, Unreadable
from recovery.destinations.kinds import is_kind, kind_of
from recovery.destinations.probes import check_probes
from recovery.domain.errors import BadInput
from recovery.domain.lookups import Evidence, Finding, Question, Reading, judge
from recovery.domain.policy import Destination, Policy, Tool
from recovery.domain.values import did_you_mean

Held = Callable[[str], bool]  # Whether another action already has that receipt.

_NOTHING_TO_SEARCH_BY = Unaskable("the action has no stamp, and policy names no business fields")


@dataclass(frozen=True)
class Connection:
    ok: bool
    account: str  # What the credential sees, even if that is the wrong account; "" if that is not known.
    detail: str


def check_policy(policy: Policy) -> None:
    """Raise BadInput for any destination or look-up that is written wrongly. Reads no credential, calls nobody."""
    kinds = {}
    for name, destination in policy.destinations.items():
        with _table(f"destinations.{name}"):
            kinds[name] = kind_of(destination)
    for workflow_name, workflow in policy.workflows.items():
        for tool_name, tool in workflow.tools.items():
            if tool.lookup is None:
                continue
            with _table(f"workflows.{workflow_name}.tools.{tool_name}.lookup"):
                if tool.destination is None:
                    raise BadInput("the tool names no `destination` to ask")
                if tool.destination not in kinds:
                    hint = did_you_mean(tool.destination, kinds)
                    raise BadInput(f"there is no [destinations.{tool.destination}] table{hint}")
                kinds[tool.destination].plan(tool.lookup)
    check_probes(policy)


def can_look_up(destination: Destination | None, tool: Tool) -> bool:
    return destination is not None and is_kind(destination.kind) and tool.lookup is not None


def shares_scans(destination: Destination, tool: Tool) -> bool:
    """Whether `look_up_many` costs about as much for many of this tool's actions as for one."""
    try:
        kind = kind_of(destination)
        return kind.shares_scans(kind.plan(tool.lookup or {}))
    except BadInput:
        return False


def have_separate_ids(tool: Tool, other: Tool) -> bool:
    """Whether one id can name an effect of each: every table of a database numbers its rows for itself."""
    tables = {str((each.lookup or {}).get("table", "")).rpartition(".")[2].lower() for each in (tool, other)}
    return len(tables) == 2 and all(tables)


def look_up(destination: Destination, tool: Tool, question: Question, held: Held, *, pace: Pace = unpaced) -> Evidence:
    """Read the destination and judge what it shows. Never raises: whatever goes wrong is UNKNOWN."""
    return look_up_many(destination, tool, [(question, held)], pace=pace)[0]


def look_up_many(
    destination: Destination, tool: Tool, asks: Sequence[tuple[Question, Held]], *, pace: Pace = unpaced
) -> list[Evidence]:
    """Evidence for each, in order. Never raises.

    `pace` is called before each request, and its waiting does not count against the timeout. It may raise Unreadable
    to give up. After a fault of the whole destination nothing more is sent, and the rest get that same fault.
    """
    secrets: list[str] = []
    readings: dict[int, Reading | Exception] = {}
    try:
        kind = kind_of(destination)
        plan = kind.plan(tool.lookup or {})
        askable = {index: ask[0] for index, ask in enumerate(asks) if plan.by_stamp(ask[0]) or plan.business_fields}
        readings = {index: _NOTHING_TO_SEARCH_BY for index in range(len(asks)) if index not in askable}
        if askable:
            access = _access(kind, pace, secrets)
            readings |= dict(zip(askable, kind.read_many(plan, list(askable.values()), access), strict=True))
    except Exception as error:
        readings = dict.fromkeys(range(len(asks)), error) | readings
    return [scrub(_evidence(*ask, readings[index]), secrets) for index, ask in enumerate(asks)]


def try_connection(destination: Destination) -> Connection:
    """Make the control read alone. Never raises."""
    secrets: list[str] = []
    try:
        kind = kind_of(destination)
        account = kind.account(_access(kind, unpaced, secrets))
        ok, seen, detail = account.control.state != "not_met", account.name, account.control.note
    except Exception as error:
        ok, seen, detail = False, "", _cause(error)
    mask = masker(secrets)
    return Connection(ok, mask(seen), mask(detail))


def _access(kind: Kind, pace: Pace, secrets: list[str]) -> Access:
    if secret := kind.credential.read():
        secrets += kind.forms_of(secret)
    return Access(secret, pace)


def _evidence(question: Question, held: Held, reading: Reading | Exception) -> Evidence:
    try:
        return _failure(reading) if isinstance(reading, Exception) else judge(question, reading, held)
    except Exception as error:
        return _failure(error)


def _failure(error: Exception) -> Evidence:
    if isinstance(error, Unaskable):
        return Evidence(Finding.UNKNOWN, f"not asked: {error}", final=True)
    summary = f"could not be read: {_cause(error)}"
    if isinstance(error, Unreadable):
        return Evidence(Finding.UNKNOWN, summary, error=True, fault=error.fault, retry_after=error.retry_after)
    return Evidence(Finding.UNKNOWN, summary, error=True)


def _cause(error: Exception) -> str:
    # Only the type: the text of an error that nobody foresaw may hold anything.
    return str(error) if isinstance(error, Unreadable | BadInput) else f"unexpected {type(error).__name__}"


@contextmanager
def _table(name: str) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise BadInput(f"[{name}]: {error.cause}") from None
