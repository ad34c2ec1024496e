"""Starting, resuming and refreshing a run whose state a framework saves."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar, Unpack, cast

from recovery_client.checkpoints import CheckpointFields, State
from recovery_client.console import Console, Folder
from recovery_client.errors import RunExists, RunStopped, UsageError
from recovery_client.grants import Grant, Offer
from recovery_client.holding import Holding
from recovery_client.journal import read_decision
from recovery_client.runs import Run
from recovery_client.values import hash_file
from recovery_client.waiting import off_loop
from recovery_client.worker import Worker

Result = TypeVar("Result")


class BaseRecovery(ABC, Generic[Result]):
    """A state is saved first and named in a checkpoint second, and nothing acts until the console has that.

    So a resume starts from the state that was reviewed, and passes over a later one that only its own worker saved.
    """

    def __init__(
        self,
        console: Console,
        workflow: str,
        version: str,
        permissions: Sequence[str],
        limits: Mapping[str, float] | None,
        workspace: Folder,
        finished: Callable[[Run, Result], object] | None,
    ) -> None:
        self.console, self.workflow, self.version = console, workflow, version
        self._permissions, self._limits, self._workspace = permissions, limits, Path(workspace).absolute()
        self._finished = finished

    @abstractmethod
    async def _first_state(self, name: str, input: Any) -> State:
        """Saves the input. The run may turn out to exist, so this must leave that run's states as they are."""

    @abstractmethod
    async def _discard(self, name: str, first: State) -> None: ...

    @abstractmethod
    async def _successor_state(self, name: str, parent: str) -> State: ...

    @abstractmethod
    async def state(self, offer: Offer) -> State | None:
        """What a claim shows: the reviewed state, or what someone else has made of it. None if it is gone."""

    @abstractmethod
    async def _go_on(self, run: Run, state: State) -> Result: ...

    async def run(
        self, name: str, input: Any, *, owner: str | None = None, **checkpoint: Unpack[CheckpointFields]
    ) -> Result:
        """Starts the run and takes it to its end, waiting for approvers on the way."""
        first = await self._first_state(name, input)
        fields: CheckpointFields = {"permissions": self._permissions, **checkpoint, "state": first}
        entered = False
        try:
            async with self._hold(name, owner, fields) as run:
                entered = True
                if not run.grant or run.grant.kind == "new_run":
                    return await self._finish(run, first)
                await self._discard(name, first)  # A restart with a journal file, which needs no grant.
                return await self._finish(run, await self._reviewed(run.grant))
        except RunExists:
            if not entered:
                await self._discard(name, first)
            raise

    async def resume(self, grant: Grant) -> Result:
        """Inside a grant of any kind. A new run starts from its parent's input."""
        if grant.kind == "refresh":
            await self.refresh(grant)
        if grant.kind == "new_run":
            state = await self._successor_state(grant.run, grant.parent or grant.run)
        else:
            state = await self._reviewed(grant)
        async with self._hold(grant.run, None, {"state": state}) as run:
            return await self._finish(run, state)

    async def refresh(self, grant: Grant, **checkpoint: Unpack[CheckpointFields]) -> None:
        """Renews the checkpoint of the same state, with these fields, such as `evidence`. That ends the epoch."""
        fields: CheckpointFields = {**checkpoint, "state": await self._reviewed(grant)}
        async with self._hold(grant.run, None, {}) as run:
            await run.acheckpoint(**fields)

    def worker(self, **options: Any) -> Worker:
        """A `Worker` with these options, of which `credentials` is required."""
        usual = {"resume": self.resume, "refresh": self.refresh, "state": self.state, "workspace": self._workspace}
        options = {**usual, **options}
        return Worker(self.console, self.workflow, version=self.version, **options)

    async def apply(self, decision_file: Folder) -> Result | None:
        """With a journal file, goes on as the console's JSON decision file says. None after a refresh."""
        decided = read_decision(Path(decision_file))
        if decided.workflow != self.workflow:
            raise UsageError(f"{decision_file} is for workflow {decided.workflow}, not {self.workflow}")
        try:  # Before the journal records it, so that a refusal does not use it up.
            if decided.kind != "new_run":
                await self._reviewed(decided)
        except RunStopped as error:
            raise UsageError(f"{decision_file} does not fit. Either it was applied already, or {error}") from None
        with self.console.apply_decision(decision_file, version=self.version, workspace=self._workspace) as grant:
            return await self.resume(grant)
        return None

    async def _finish(self, run: Run, state: State) -> Result:
        result = await self._go_on(run, state)
        if finished := self._finished:
            await off_loop(lambda _: finished(run, result))
        return result

    def _hold(self, name: str, owner: str | None, fields: CheckpointFields) -> Holding:
        return self.console.run(
            self.workflow,
            name,
            version=self.version,
            owner=owner,
            limits=self._limits,
            workspace=self._workspace,
            **fields,
        )

    async def _reviewed(self, offer: Offer) -> State:
        """The claim's test of the state, for the ways in that have no claim to make it."""
        found: Mapping[str, object] | None = await self.state(offer) if offer.state else None
        if not found:
            raise RunStopped("state_lost", f"the saved state of {offer.run} is not here; start a new run")
        if any(found.get(field) != offer.state.get(field) for field in ("ref", "sha256")):
            why = f"someone else has moved the state of {offer.run}; find out what they did, then start a new run"
            raise RunStopped("state_moved", why)
        for artifact in (offer.checkpoint or {}).get("artifacts", []) if offer.kind == "resume" else []:
            path = self._workspace / artifact["path"]
            if not path.is_file() or hash_file(path) != artifact["sha256"]:
                raise RunStopped("workspace", f"{path} is missing, or is not the file that the checkpoint names")
        return cast(State, offer.state)
