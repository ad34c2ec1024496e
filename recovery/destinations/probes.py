"""Probes: reading one value from a destination, with the access and the limits of its look-ups."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from recovery.destinations.base import Access, Pace, unpaced
from recovery.destinations.credentials import masker
from recovery.destinations.errors import Unaskable, Unreadable
from recovery.destinations.kinds import kind_of
from recovery.destinations.probe_reads import READS
from recovery.domain import fields as f
from recovery.domain.errors import BadInput
from recovery.domain.policy import Destination, Orchestrator, Policy, Probe
from recovery.domain.values import Json, JsonObject, as_text, did_you_mean

MAX_VALUE_LENGTH = 2000

_FACT_PLACEHOLDERS = ("workflow", "run", "name")
_TASK_PLACEHOLDERS = ("workflow", "run", "task")


@dataclass(frozen=True)
class Probed:
    value: Json = None
    error: str = ""
    fault: str = ""
    retry_after: float | None = None


def check_probes(policy: Policy) -> None:
    """Raise BadInput for any probe that is written wrongly. Reads no credential, calls nobody."""
    for name, workflow in policy.workflows.items():
        for fact, probe in workflow.probes.items():
            allowed = (*_FACT_PLACEHOLDERS, *(["match"] if "*" in fact else []))
            _check(f"workflows.{name}.probes.{fact}", policy, probe, allowed, READS)
        if task := workflow.orchestrator:
            _check(f"workflows.{name}.orchestrator", policy, task, _TASK_PLACEHOLDERS, ["http"])


def _check(
    table: str, policy: Policy, probe: Probe | Orchestrator, placeholders: Collection[str], kinds: Collection[str]
) -> None:
    try:
        if not (destination := policy.destinations.get(probe.destination)):
            hint = did_you_mean(probe.destination, policy.destinations)
            raise BadInput(f"there is no [destinations.{probe.destination}] table{hint}")
        kind = f.within(f"`destination`: the kind of {probe.destination}", f.one_of(*kinds), destination.kind)
        f.shaped(READS[kind].shape(placeholders), closed=True)(probe.read)
    except BadInput as error:
        raise BadInput(f"[{table}]: {error.cause}") from None


def probe(destination: Destination, read: JsonObject, values: Mapping[str, str], *, pace: Pace = unpaced) -> Probed:
    """Never raises: whatever goes wrong is an error, and an error is never a value."""
    secrets: list[str] = []
    try:
        kind, how = kind_of(destination), READS[f.one_of(*READS)(destination.kind)]
        if secret := kind.credential.read():
            secrets = kind.forms_of(secret)
        value = how.read(kind, f.shaped(how.shape(values), closed=True)(read), values, Access(secret, pace))
        if len(as_text(value)) > MAX_VALUE_LENGTH:
            raise Unreadable(f"the value is longer than the limit of {MAX_VALUE_LENGTH} characters")
        return Probed(masker(secrets)(value))
    except Unreadable as error:
        return Probed(error=masker(secrets)(str(error)), fault=error.fault, retry_after=error.retry_after)
    except (Unaskable, BadInput) as error:
        return Probed(error=masker(secrets)(str(error)))
    except Exception as error:
        # Only the type: the text of an error that nobody foresaw may hold anything.
        return Probed(error=f"unexpected {type(error).__name__}")
