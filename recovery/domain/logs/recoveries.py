"""How work went on: from which checkpoint, under which test, in which sandbox and with which permissions."""

from collections.abc import Iterator

from recovery.domain.checkpoints import Checkpoint
from recovery.domain.checks import CHECKS
from recovery.domain.grants import Grant, GrantKind
from recovery.domain.logs.content import references, time_of
from recovery.domain.logs.lineage import Lineage
from recovery.domain.quotes import reason_shown
from recovery.domain.records import Origin, Record
from recovery.domain.runs import Run
from recovery.domain.values import JsonObject

_CLAIMED = "grant.claimed"


def checkpoints(lineage: Lineage) -> Iterator[JsonObject]:
    """Those that were reviewed or resumed from. A run with none of these gives its last."""
    for run in lineage.runs:
        used = [_reviewed(lineage, run, grant) for grant in run.grants if grant.kind != GrantKind.NEW_RUN]
        used += [_saved(run, lineage.checkpoint_before(run, opening)) for opening in lineage.openings(run)]
        distinct = {each.digest: each for each in used if each}
        oldest_first = sorted(distinct.values(), key=lambda each: each.at)
        yield from (_checkpoint(run, saved, resumed_from=True) for saved in oldest_first)
        if not distinct:
            yield _checkpoint(run, run.checkpoint, resumed_from=False)


def _checkpoint(run: Run, saved: Checkpoint | None, *, resumed_from: bool) -> JsonObject:
    if not saved:
        versions = [epoch.version for _, epoch in sorted(run.facts.epochs.items()) if epoch.version]
        return {"run": run.name, "checkpoint": None, "workflow_version": next(reversed(versions), None)}
    state, following = saved.get("state") or {}, saved.get("next_action") or {}
    return {
        "run": run.name,
        "checkpoint": saved.name,
        "workflow_version": saved.version,
        "at": time_of(saved.at),
        "recovered_from": resumed_from,
        "completed_steps": saved.get("completed_steps"),
        "next_action": {name: following[name] for name in ("step", "action") if name in following},
        "expires_at": saved.get("expires_at"),
        "evidence": references(saved.get("evidence")),
        "artifacts": references(saved.get("artifacts")),
        "state": {name: state[name] for name in ("framework", "schema", "ref") if name in state},
    }


def _saved(run: Run, record: Record | None) -> Checkpoint | None:
    return Checkpoint.of(record, run.facts) if record else None


def _reviewed(lineage: Lineage, run: Run, grant: Grant) -> Checkpoint | None:
    """The checkpoint that the decision's maker saw. A new run's is that of the run it replaced."""
    if grant.kind == GrantKind.NEW_RUN:
        return run.parent.checkpoint if run.parent else None
    digest = grant.issued.get("checkpoint")
    if seen := next((each for each in run.facts.snapshots if each.digest == digest), None):
        return Checkpoint.from_files(seen)
    return _saved(run, lineage.records[run.name].get(digest))


def _entries(lineage: Lineage, grant: Grant) -> tuple[JsonObject | None, JsonObject | None]:
    """The entries of its decision and of its claim, which hold the test as it stood."""
    tested = [each for each in lineage.entries if each["detail"].get("grant") == grant.id and "test" in each["detail"]]
    decided = (each for each in tested if each["kind"] != _CLAIMED and not each["refused"])
    # A claim that was turned away without using the grant up is not the claim.
    claims = [each for each in tested if each["kind"] == _CLAIMED]
    final = (each for each in claims if not each["refused"] or each["detail"].get("code") == "claim_failed")
    return next(decided, None), next(final, None)


def resume_tests(lineage: Lineage, *, with_arguments: bool) -> Iterator[JsonObject]:
    for run in lineage.runs:
        for grant in run.grants:
            decided, claimed = _entries(lineage, grant)
            yield {
                "run": run.name,
                "grant": grant.id,
                "kind": grant.kind.value,
                "status": grant.status.value,
                "failure": grant.failure and reason_shown(grant.failure.get("reason"), with_arguments),
                "at_the_decision": decided and _test(decided),
                "at_the_claim": claimed and _test(claimed),
            }


def _test(entry: JsonObject) -> JsonObject:
    detail, checks = entry["detail"], entry["detail"]["test"]["checks"]
    return {
        **{name: entry[name] for name in ("entry", "at", "by", "policy_version")},
        "verdict": detail["test"]["verdict"],
        "checks": {name: checks[name] for name in CHECKS if name in checks},
        "supplied_by_hand": detail.get("supplied", []),
        "attested_by_hand": detail.get("attested", []),
    }


def sandboxes(lineage: Lineage) -> Iterator[JsonObject]:
    for run in lineage.runs:
        claims = {grant.id: grant.claim for grant in run.grants if grant.claim}
        reports = lineage.of_type(run, "environment.reported")
        for opening in lineage.openings(run):
            claim = claims.get(opening.get("grant"))
            own = [each for each in reports if each["sandbox"] == opening.get("sandbox") and each.at <= opening.at]
            yield {
                "run": run.name,
                "epoch": opening.epoch,
                "sandbox": opening.get("sandbox"),
                "workflow_version": opening.get("workflow_version"),
                "at": time_of(opening.at),
                "grant": claim and claim["grant"],
                "claimed_by": claim and claim["by"],
                "tested": opening.origin == Origin.CONSOLE,
                "permissions": own[-1].get("permissions") if own else None,
                "files": own[-1].get("files", {}) if own else {},
            }
        for claim in (each for each in claims.values() if each.get("handed_off")):
            told = {"at": time_of(claim.at), "grant": claim["grant"], "claimed_by": claim["by"]}
            yield {"run": run.name, "sandbox": None, **told, "handed_off": True}


def permissions(lineage: Lineage) -> Iterator[JsonObject]:
    """`then` is what the checkpoint says the worker held. None stands for what is not on record."""
    for run in lineage.runs:
        for grant in run.grants:
            saved = _reviewed(lineage, run, grant)
            then = saved.get("permissions") if saved else None
            decided = (_entries(lineage, grant)[0] or {"detail": {}})["detail"].get("permissions")
            claimed = grant.claim.get("permissions", _handed(lineage, grant)) if grant.claim else None
            rebuilt = set(decided or () if claimed is None else claimed)
            yield {
                "run": run.name,
                "grant": grant.id,
                "then": then,
                "at_the_decision": decided,
                "at_the_claim": claimed,
                "dropped": sorted(set(then or ()) - rebuilt),
                "added": sorted(rebuilt - set(then)) if then is not None else [],
            }
    if not any(run.grants for run in lineage.runs):
        for run in lineage.runs:
            yield {"run": run.name, "grant": None, "then": run.checkpoint and run.checkpoint.get("permissions")}


def _handed(lineage: Lineage, grant: Grant) -> list[str] | None:
    claimed = _entries(lineage, grant)[1]
    return claimed["detail"].get("permissions") if claimed else None
