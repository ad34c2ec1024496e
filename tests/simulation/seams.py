"""Where the simulation meets the product: its store, its clock, its threads, its randomness and its wires."""

import logging
import os
import random
import secrets
import sqlite3
import sys
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from unittest import mock

from django.core.management import call_command
from django.db import connections
from django.db.backends.sqlite3.base import DatabaseWrapper
from django.test import override_settings

from recovery.destinations import kinds
from recovery.models import Role, Token
from recovery.services import accounts, lanes, sealing, tokens, waking
from recovery_client import disk, gate, shutdown, spool, transport, waiting, worker
from tests.simulation.bank import BankKind
from tests.simulation.people import NAMES
from tests.simulation.scheduler import threading_module, time_module
from tests.support.world import PASSWORD

# A history's time goes on requests, and a poll that learns nothing is one.
_SLOWER = [
    (gate, "FIRST_POLL_SECONDS", 3.0),
    (gate, "LONGEST_POLL_SECONDS", 6.0),
    (waiting, "_GLANCE_SECONDS", 1.0),
    (worker, "_GLANCE_SECONDS", 1.0),
]


@dataclass(frozen=True)
class Installation:
    actors: list
    token: str
    _empty: sqlite3.Connection

    def reset(self):
        self._empty.backup(connections["default"].connection)


@contextmanager
def installation():
    """A console in memory, in place of the usual store. Its transactions really commit."""
    usual = connections["default"]
    connections["default"] = store = DatabaseWrapper({**usual.settings_dict, "NAME": ":memory:"})
    try:
        with closing(sqlite3.connect(":memory:")) as empty, override_settings(RECOVERY_API_RATE=10**9):
            call_command("migrate", verbosity=0)
            given = {"actor": accounts.COMMAND_LINE, "password": PASSWORD, "roles": [Role.OPERATOR, Role.APPROVER]}
            actors = [accounts.add_user(name=name, **given).actor for name in NAMES]
            token = tokens.add_token(actor=accounts.COMMAND_LINE, name="agents", kind=Token.Kind.WORKER)
            store.connection.backup(empty)
            yield Installation(actors, token, empty)
    finally:
        connections["default"] = usual
        if store.connection:
            store.connection.close()


@contextmanager
def joined(world, network, broker, bank):
    fakes = {time: time_module(world.scheduler), threading: threading_module(world.scheduler)}
    client = [module for name, module in list(sys.modules.items()) if name.startswith("recovery_client.")]
    patches = [
        *(
            (each, real.__name__, fakes[real])
            for each in client
            for real in fakes
            if vars(each).get(real.__name__) is real
        ),
        *_SLOWER,
        (transport.Transport, "_connect", _connect_to(network)),
        (shutdown, "install", lambda: None),
        (shutdown, "open_runs", set()),
        (spool, "LineFile", _files_of(world.scheduler)),
        (spool, "sync_path", lambda path: None),
        (waking, "_send", broker.send),
        (lanes, "start", broker.start_lane),
        (sealing, "seal", lambda: None),  # No rule reads the tree, so a history is sealed at its end.
        (BankKind, "bank", bank),
        (secrets, "token_bytes", random.Random(world.random.random()).randbytes),
        (logging.getLogger("recovery"), "handlers", [_Errors(world)]),
        (logging.getLogger("recovery"), "propagate", False),
        (logging.getLogger("recovery_client"), "handlers", [_Errors(world)]),
        (logging.getLogger("recovery_client"), "propagate", False),
    ]
    with ExitStack() as stack:
        for patch in patches:
            stack.enter_context(mock.patch.object(*patch))
        stack.enter_context(mock.patch.dict(kinds.BUILT_IN, bank=f"{BankKind.__module__}:BankKind"))
        stack.callback(random.setstate, random.getstate())
        random.seed(world.random.random())
        stack.callback(world.scheduler.close)
        stack.callback(setattr, world, "over", True)
        yield


def _connect_to(network):
    def connect(self):
        self._pid, self._http = os.getpid(), network

    return connect


def _files_of(scheduler):
    class File(disk.LineFile):
        """The system closes a dead process's files. No machine loses power here, so nothing is synced."""

        def __init__(self, *args, **options):
            super().__init__(*args, **options)
            scheduler.process.files.append(self)

        def sync(self):
            pass

        def close(self):
            if self._fd >= 0:
                super().close()
                self._fd = -1

    return File


class _Errors(logging.Handler):
    """The sweep and the worker loop log what they did not expect, and go on. Here it fails the history."""

    def __init__(self, world):
        super().__init__(logging.ERROR)
        self._world = world

    def emit(self, record):
        if not self._world.over:
            self._world.note("error", self.format(record))
