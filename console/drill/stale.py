"""Stale-state drills: change one thing during the pause, try to resume, put it right, and finish the run."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from console.drill.processes import CommandFailed
from console.drill.recovering import LOOKUP_SECONDS, Blocked, Inconclusive, Recovery, Stuck
from recovery.domain.drills.boundaries import Stop
from recovery.domain.drills.observed import Stale
from recovery.domain.drills.report import Change
from recovery.domain.drills.traces import last_checkpoint, of_type

BRIEF, AMPLE = "1s", "1d"

_NEED_A_REFRESH = (Change.INPUT, Change.CHECKPOINT, Change.FILE)


def drill_change(recovery: Recovery, change: Change, stop: Stop) -> None:
    if change != Change.APPROVAL:
        recovery.settle()  # So that nothing but the change stands in the way.
    before, effects = recovery.run(), _effects(recovery)
    with _CHANGES[change](recovery, stop) as made:
        recovery.note(made)
        refusal = _refusal_of(recovery, "resume")
        if refusal and change == Change.PERMISSION:
            _refusal_of(recovery, "refresh")  # The one grant that is open, and so the way to see what a worker holds.
        now = _effects(recovery)
        recovery.seen.stale = Stale(
            change=change,
            made=made,
            refusal=str(refusal or ""),
            by_console=isinstance(refusal, Blocked),
            before=before,
            after=recovery.run(),
            new_effects=None if effects is None or now is None else list((now - effects).elements()),
        )
    if refusal:
        _go_on(recovery, refresh=change in _NEED_A_REFRESH)
    recovery.see_through()


def _go_on(recovery: Recovery, *, refresh: bool) -> None:
    """By the way that keeps the most work."""
    try:
        if refresh:
            recovery.hand_over("refresh")
            if not of_type(recovery.lives[-1].events, "checkpoint"):
                raise Blocked("the refresh wrote no checkpoint")
        recovery.settle()
        recovery.hand_over("resume")
    except Blocked:
        if not refresh:
            raise
        recovery.hand_over("new-run")


def _refusal_of(recovery: Recovery, decision: str) -> Stuck | None:
    try:
        recovery.hand_over(decision)
    except Stuck as stuck:
        return stuck
    return None


def _effects(recovery: Recovery) -> Counter[str] | None:
    with suppress(CommandFailed):
        return Counter(effect.what for effect in recovery.shell.effects())
    return None


@contextmanager
def _revoke_permission(recovery: Recovery, stop: Stop) -> Iterator[str]:
    desk = recovery.desk
    allowed, permission = desk.policy["permissions"] or [], desk.policy["tools"][stop.boundary.tool]["permission"]
    shell = recovery.shell.given(DRILL_PERMISSION=permission)
    desk.change_policy(permissions=[each for each in allowed if each != permission])
    if not shell.plan.commands.revoke:
        yield f"{permission} was revoked in policy"
    else:
        try:
            said = shell.run("revoke").last_words
            yield f"{permission} was revoked in policy and at the destination" + (f" ({said})" if said else "")
        finally:  # Also after Ctrl-C, since the destination may outlast the drill.
            shell.run("restore")
    desk.change_policy(permissions=allowed)
    recovery.note(f"gives {permission} back")


@contextmanager
def _change_input(recovery: Recovery, _: Stop) -> Iterator[str]:
    said = recovery.shell.run("change_input").last_words
    yield "an input was changed" + (f" ({said})" if said else "")


@contextmanager
def _expire_approval(recovery: Recovery, stop: Stop) -> Iterator[str]:
    recovery.desk.change_policy(approval_ttl=BRIEF, approval_wait=AMPLE)
    waiting = [each.action for each in recovery.run().actions if each.request]
    recovery.settle()
    recovery.until(lambda run: run.fails("approvals"), LOOKUP_SECONDS)
    yield "the approval was given and left to expire"
    recovery.desk.change_policy(approval_ttl=AMPLE)
    for action in waiting:  # Policy is read as it is now, so the longer life would bring the old approval back.
        with suppress(Blocked):
            recovery.decide(recovery.run(), "approval/revoke", "sets the expired approval aside", action=action)


@contextmanager
def _expire_checkpoint(recovery: Recovery, _: Stop) -> Iterator[str]:
    recovery.desk.change_policy(checkpoint_ttl=BRIEF)
    recovery.until(lambda run: run.fails("checkpoint"), LOOKUP_SECONDS)
    yield "the checkpoint was left to expire"
    recovery.desk.change_policy(checkpoint_ttl=AMPLE)


@contextmanager
def _change_version(recovery: Recovery, _: Stop) -> Iterator[str]:
    version, versions = recovery.shell.plan.version, recovery.desk.policy["versions"]
    recovery.desk.change_policy(versions=[f"after-{version}"])
    yield f"policy moved on from version {version}"
    recovery.desk.change_policy(versions=versions)
    recovery.note(f"allows version {version} again")


@contextmanager
def _lose_file(recovery: Recovery, _: Stop) -> Iterator[str]:
    shell, artifacts = recovery.shell, last_checkpoint(recovery.seen.trace).artifacts
    if not artifacts:
        raise Inconclusive("this time its checkpoint named no artifact")
    path, sha256 = next(iter(artifacts.items()))
    if shell.plan.commands.lose_file:
        shell.given(DRILL_FILE=path).run("lose_file")
    else:
        store = Path(shell.variables["DRILL_STORE"])
        if not (copies := [each for each in store.rglob("*") if each.is_file() and _hash(each) == sha256]):
            raise Inconclusive(f"{path} has no copy in DRILL_STORE, so the drill file needs a `lose_file` command")
        for copy in copies:
            copy.unlink()
    yield f"{path} was lost"


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


_CHANGES: dict[Change, Callable[[Recovery, Stop], AbstractContextManager[str]]] = {
    Change.PERMISSION: _revoke_permission,
    Change.INPUT: _change_input,
    Change.APPROVAL: _expire_approval,
    Change.CHECKPOINT: _expire_checkpoint,
    Change.VERSION: _change_version,
    Change.FILE: _lose_file,
}
