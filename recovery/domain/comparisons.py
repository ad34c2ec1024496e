"""What differs between a run's checkpoints, between its authority then and now, and between its inputs."""

from dataclasses import dataclass

from recovery.domain.assessment import Assessment
from recovery.domain.observations import expectations, facts_since
from recovery.domain.runs import Run
from recovery.domain.values import Json, JsonObject, as_text, canonical


@dataclass(frozen=True)
class Difference:
    field: str
    removed: list[Json]
    added: list[Json]


@dataclass(frozen=True)
class Permission:
    name: str
    held: bool  # At the checkpoint.
    allowed: bool | None  # By today's policy. None if that lists no permissions.
    given: bool  # To a worker that resumes the run.


def checkpoint_differences(before: JsonObject, after: JsonObject) -> list[Difference]:
    """Lists are compared by their items, and anything else as a whole."""
    found = []
    for field in dict.fromkeys([*before, *after]):
        old, new = _items(before.get(field)), _items(after.get(field))
        if field != "checkpoint" and old.keys() != new.keys():
            removed, added = [old[key] for key in old if key not in new], [new[key] for key in new if key not in old]
            found.append(Difference(field, removed, added))
    return found


def _items(value: Json) -> dict[bytes, Json]:
    return {canonical(item): item for item in (value if isinstance(value, list) else [value]) if item is not None}


def permissions_then_and_now(assessment: Assessment) -> list[Permission]:
    run, given = assessment.run, set(assessment.verdict.permissions)
    held, allowed = set(run.checkpoint.get("permissions", []) if run.checkpoint else []), run.policy.permissions
    return [
        Permission(name, name in held, None if allowed is None else name in allowed, name in given)
        for name in sorted({*held, *(allowed or ()), *given})
    ]


def unverified_inputs(run: Run) -> list[str]:
    """How the inputs of its accepted output differ from the checkpoint's evidence. Nothing, if it names none."""
    accepted = run.facts.accepted
    if not accepted or accepted.get("inputs") is None:
        return []
    used = versions_used(accepted["inputs"])
    evidence = {each.name: each for each in expectations(run.checkpoint) if each.is_version}
    found = [f"it used `{name}`, which is not among the checkpoint's evidence" for name in used if name not in evidence]
    for name, expected in evidence.items():
        if name not in used:
            found.append(f"it did not use `{name}`, which the checkpoint relies on")
        elif used[name] is not None and not expected.is_met_by(used[name]):
            found.append(f"it used version {as_text(used[name])} of `{name}`, and the checkpoint has {expected.value}")
        elif changed := [fact for fact in facts_since(run, name) if not expected.is_met_by(fact["value"])]:
            found.append(f"`{name}` has since been seen at version {as_text(changed[0]['value'])}")
    return found


def versions_used(given: Json) -> dict[str, Json]:
    """Versions by name, from names, from items like those of `evidence`, or from an object of versions."""
    if isinstance(given, dict) and "name" not in given:
        return given
    items = (each if isinstance(each, dict) else {"name": each} for each in _items(given).values())
    return {as_text(each.get("name", each)): each.get("version") for each in items}
