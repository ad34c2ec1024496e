"""The worker loop: waits for grants, claims them, and hands each to the application."""

import asyncio
import contextvars
import inspect
import logging
import os
import random
import socket
import threading
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from recovery_client import shutdown
from recovery_client.checkpoints import State
from recovery_client.console import Console, Folder, claimed
from recovery_client.errors import ConsoleError, RunStopped, Unreachable, UsageError
from recovery_client.grants import Credentials, Grant, Offer
from recovery_client.live import new_process
from recovery_client.runs import Run
from recovery_client.values import JsonObject, checked_name, given, hash_file, to_json
from recovery_client.waiting import off_loop

log = logging.getLogger("recovery_client")

T = TypeVar("T")
Callback = Callable[[Offer], T | Awaitable[T]]

SET_ASIDE_SECONDS = 30.0
_GLANCE_SECONDS = 0.05


class _NotYet(Exception):
    """The claim came too early, and the grant still waits."""


class Worker:
    """Each callback may be plain or async. All but `resume` and `refresh` run before the claim, which may be lost.

    resume       goes on with the run, inside `with console.run(grant.workflow, grant.run, ...)`
    refresh      reads the inputs again and writes a checkpoint; by default `resume`, up to its first checkpoint
    credentials  builds credentials for `offer.permissions`, and says what they really carry
    facts        the present value of each of `offer.fact_names`
    state        the `ref` and `sha256` of the framework's saved state as it is now
    workspace    the folder that holds `offer.artifacts`
    files        their hashes, where they are not in a local folder
    """

    def __init__(
        self,
        console: Console,
        workflows: str | Sequence[str],
        *,
        version: str,
        resume: Callable[[Grant], object],
        credentials: Callback[Credentials],
        refresh: Callable[[Grant], object] | None = None,
        facts: Callback[Mapping[str, object]] | None = None,
        state: Callback[State | None] | None = None,
        workspace: Folder | Callback[Folder] = ".",
        files: Callback[Mapping[str, str]] | None = None,
        sandbox: str | None = None,
        concurrency: int = 1,
        poll_every: float = 2.0,
    ) -> None:
        if concurrency < 1 or poll_every <= 0:
            raise UsageError("a worker's concurrency and poll_every must be above zero")
        self._console, self._transport = console, console.transport
        self._workflows = [workflows] if isinstance(workflows, str) else list(workflows)
        self._drill = console.drill
        self._version = checked_name(version, "a version")
        self._resume, self._refresh, self._credentials = resume, refresh or resume, credentials
        self._facts, self._state, self._workspace, self._files = facts, state, workspace, files
        self._sandbox = sandbox or f"{socket.gethostname()}-{os.getpid()}"
        self._concurrency, self._poll_every = concurrency, poll_every
        self._loop: asyncio.AbstractEventLoop | None = None
        self._stopping = False
        self._jobs: dict[str, Run | None] = {}  # By grant. None until it is claimed.
        self._set_aside: dict[str, float] = {}
        self._claims = 0
        self._counting = threading.Lock()

    def serve(self, *, grants: int | None = None) -> None:
        """Work until SIGTERM or `stop()`, or until that many `grants` have been claimed and dealt with."""
        shutdown.install()
        with shutdown.listening(self.stop):
            try:
                self._work(grants)
            except BaseException:
                self.stop()
                raise
            finally:
                self._wait_for_jobs()

    async def aserve(self, *, grants: int | None = None) -> None:
        """The same, with async callbacks running on the caller's event loop."""
        shutdown.install()
        self._loop = asyncio.get_running_loop()
        try:
            await off_loop(lambda _: self.serve(grants=grants))
        except asyncio.CancelledError:
            self.stop()
            raise

    def stop(self) -> None:
        """Claim no more. Runs in hand finish their present calls and report a clean stop."""
        self._stopping = True
        for run in filter(None, list(self._jobs.values())):
            run.lifetime.interrupt()

    def _work(self, grants: int | None) -> None:
        while not self._stopping and (grants is None or self._claims < grants):
            with self._counting:
                unclaimed = list(self._jobs.values()).count(None)
                room = self._concurrency - len(self._jobs)
                room = room if grants is None else min(room, grants - self._claims - unclaimed)
            if room <= 0:
                time.sleep(_GLANCE_SECONDS)
            elif offers := self._offers():
                # Every worker sees the same list, so each picks at random.
                for offer in random.sample(offers, min(room, len(offers))):
                    self._jobs[offer.id] = None
                    job = contextvars.copy_context().run
                    threading.Thread(target=job, args=(self._job, offer), name="recovery-run", daemon=True).start()
            else:
                self._rest(self._poll_every * random.uniform(0.75, 1.25))

    def _offers(self) -> list[Offer]:
        now = time.monotonic()
        self._console.sweep_spool()
        try:
            waiting = self._waiting()
        except Unreachable as error:
            log.warning("Cannot ask for grants: %s", error)
            return []
        for id, until in list(self._set_aside.items()):
            if until <= now:
                del self._set_aside[id]
        return [
            Offer.read(each)
            for each in waiting
            if not (each["grant"] in self._jobs or each["grant"] in self._set_aside)
        ]

    def _waiting(self) -> list[JsonObject]:
        drill = self._drill
        if drill and drill.workflow not in self._workflows:
            return []
        query = {"workflow": [drill.trial_workflow] if drill else self._workflows, "version": self._version}
        waiting: list[JsonObject] = self._transport.request("/grants", query=query, patience=0)["grants"]
        return [{**each, "workflow": drill.workflow} for each in waiting] if drill else waiting

    def _rest(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not self._stopping and time.monotonic() < deadline:
            time.sleep(_GLANCE_SECONDS)

    def _wait_for_jobs(self) -> None:
        while self._jobs and not self._stopping:
            time.sleep(_GLANCE_SECONDS)
        # After a stop the application's own code may go on for long, but it can no longer act.
        while any(not (run and run.lifetime.ended.is_set()) for run in list(self._jobs.values())):
            shutdown.wind_down([run.lifetime for run in list(self._jobs.values()) if run])
            time.sleep(_GLANCE_SECONDS)

    def _job(self, offer: Offer) -> None:
        rest, dealt_with = SET_ASIDE_SECONDS, True
        try:
            run = self._claim(offer)
            if run and run.grant:
                with claimed(run):
                    run.check()
                    self._invoke(self._refresh if run.refreshing else self._resume, run.grant)
        except _NotYet as wait:
            log.info("Run %s waits for the console to read its facts: %s", offer.run, wait)
            rest, dealt_with = self._poll_every, False
        except RunStopped as stop:
            log.warning("Run %s stopped: %s", offer.run, stop)
        except BaseException:
            log.exception("Run %s failed.", offer.run)
        finally:
            self._set_aside[offer.id] = time.monotonic() + rest
            del self._jobs[offer.id]
            if self._drill and dealt_with:  # A drill gives each grant a new process.
                self._drill.note("worked")
                self._stopping = True

    def _claim(self, offer: Offer) -> Run | None:
        credentials = self._invoke(self._credentials, offer)
        if not isinstance(credentials, Credentials) or isinstance(credentials.permissions, str):
            raise UsageError("the `credentials` callback must return Credentials([the permissions really held], value)")
        workspace = Path(self._invoke(self._workspace, offer) if callable(self._workspace) else self._workspace)
        report, process = self._report(offer, workspace, credentials), new_process()
        link = self._console.link(process, offer.workflow, offer.run)
        if self._drill:
            held = {"permissions": report["permissions"], "granted": offer.permissions, "inputs": report["facts"]}
            self._drill.note("claim", run=offer.run, kind=offer.kind, **held)
        try:
            self._check()
            reply = self._transport.request(f"/grants/{offer.id}/claim", report, process=process, check=self._check)
        except ConsoleError as error:
            if error.status != 409:
                raise
            if error.code == "probing":
                raise _NotYet(error.detail) from None
            level = logging.INFO if error.code in ("already_claimed", "no_grant") else logging.WARNING
            log.log(level, "Run %s was not claimed (%s): %s", offer.run, error.code, error.detail)
            return None
        link.take_up(reply["hold"])
        grant = Grant.read(reply, workflow=offer.workflow, credentials=credentials.value)
        run = self._console.hold(link, self._version, workspace, grant)
        with self._counting:
            self._jobs[offer.id] = run
            self._claims += 1
        if self._stopping:
            run.lifetime.interrupt()
        return run

    def _check(self) -> None:
        if self._stopping:
            raise RunStopped("terminated", "the worker is stopping")

    def _report(self, offer: Offer, workspace: Path, credentials: Credentials) -> JsonObject:
        """What this process has seen for itself. What it cannot show is left out, and the console says so."""
        if self._files:
            files = self._invoke(self._files, offer)
        else:
            files = {path: hash_file(workspace / path) for path in offer.artifacts if (workspace / path).is_file()}
        state = self._invoke(self._state, offer) if self._state and offer.checkpoint else None
        report = given(
            sandbox=self._sandbox,
            workflow_version=self._version,
            files=files,
            permissions=sorted(credentials.permissions),
            facts=self._invoke(self._facts, offer) if self._facts and offer.fact_names else {},
            state=given(ref=state.get("ref"), sha256=state.get("sha256")) if state else None,
        )
        return dict(to_json(report, "the claim"))

    def _invoke(self, callback: Callable[[Any], object], argument: Offer) -> Any:
        result = callback(argument)
        if not inspect.isawaitable(result):
            return result
        if self._loop:
            return asyncio.run_coroutine_threadsafe(_awaited(result), self._loop).result()
        return asyncio.run(_awaited(result))


async def _awaited(result: Awaitable[T]) -> T:
    return await result
