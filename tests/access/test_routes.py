"""Every route, by every method, as every kind of caller."""

import copy
import re
from contextlib import contextmanager
from itertools import product

import pytest
from django.db import connection, transaction
from django.urls import get_resolver

from console.health import PROBES
from recovery.domain.values import digest
from recovery.models import AuditEntry, Role
from recovery.web.queues import QUEUES
from tests.access import routes
from tests.access.routes import ANYONE, PEOPLE, TABLE
from tests.access.scene import ARGUMENTS, OURS, text_of
from tests.web.visitors import Visitor

SEE_ARGUMENTS = routes.OPERATOR | routes.APPROVER | routes.AGENT
STRANGERS = ANYONE - routes.READERS - routes.AGENT - routes.MONITOR
THE_LOG = {"recovery_auditentry", "recovery_unsealed"}
GROUPS = {
    "pages": [pattern for pattern in TABLE if not pattern.startswith("api/")],
    "api": [pattern for pattern in TABLE if pattern.startswith("api/")],
}

_WRITE = re.compile(r'\b(?:INSERT (?:OR \w+ )?INTO|(?<!FOR )(?<!DO )(?<!KEY )UPDATE|DELETE FROM) "?(\w+)')


def patterns_of(resolver, prefix=""):
    for each in resolver.url_patterns:
        pattern = f"{prefix}{each.pattern}"
        yield from patterns_of(each, pattern) if hasattr(each, "url_patterns") else [pattern]


def test_the_table_has_every_route():
    """A new route needs a line in tests/access/routes.py."""
    assert {*patterns_of(get_resolver()), *(path.removeprefix("/") for path in PROBES)} == set(TABLE)


@contextmanager
def undone(client):
    """Gives the tables that the block writes to, and then puts the store and the client's cookies back."""
    written, cookies = set(), copy.deepcopy(client.cookies)

    def note(execute, sql, *rest):
        written.update(_WRITE.findall(sql))
        return execute(sql, *rest)

    block = transaction.atomic()
    block._from_testcase = True  # As Django marks its own, within which a durable block may run.
    with block, connection.execute_wrapper(note):
        waiting = len(connection.run_on_commit)
        yield written
        written.update(["a message to a worker"] * (len(connection.run_on_commit) - waiting))
        transaction.set_rollback(True)
    client.cookies = cookies


def faults_of(scene, pattern, method, name, signs_by, client, **headers):
    route, is_page = TABLE[pattern], pattern in routes.PAGES
    allowed = {"GET": route.get, "POST": route.post}.get(method, set())
    may = allowed == ANYONE or (name in allowed and not (is_page and signs_by != "session"))
    with undone(client) as written:
        newest = AuditEntry.objects.latest("pk")
        response = scene.request(client, method, pattern, **headers)
        status, text = response.status_code, text_of(response)
        refusals = AuditEntry.objects.filter(pk__gt=newest.pk, refused=True).count() if written else 0
    let_in = status not in (401, 403, 404, 405) and not response.get("Location", "").startswith("/login/?next=")
    checks = {
        "fails": status >= 500,
        "is let in": let_in and not may,
        "is kept out": may and not let_in,
        "learns that it exists": (name, method, route.get) == ("outsider", "GET", routes.READERS) and status == 403,
        "gets no page": may and method == "GET" and status >= 400,
        f"writes to {sorted(written)}": written if method == "GET" else not may and written - THE_LOG,
        "is not logged": route.logged and method == "POST" and status == 403 and name in PEOPLE and not refusals,
        "sees arguments": "PRIVATE" in text and name not in SEE_ARGUMENTS,
        "sees their digest": digest(ARGUMENTS) in text and name not in SEE_ARGUMENTS,
        "sees another workflow's run": OURS in text and name in STRANGERS,
    }
    return [
        f"{method} {scene.address(pattern)} as {name} by {signs_by}: {status}, {what}"
        for what, found in checks.items()
        if found
    ]


@pytest.mark.slow
@pytest.mark.parametrize("group", GROUPS)
def test_each_route_lets_in_only_whom_the_table_names_and_no_get_changes_anything(scene, group):
    cast = scene.cast()
    assert {name for name, _, _ in cast} == ANYONE
    walk = [(pattern, method, *caller) for pattern in GROUPS[group] for method in ("GET", "POST") for caller in cast]
    everyone = ("operator", "session", Visitor(scene.world.user("all", *Role).actor).client)
    walk += [(pattern, method, *everyone) for pattern in GROUPS[group] for method in ("PUT", "PATCH", "DELETE")]
    faults = [fault for step in walk for fault in faults_of(scene, *step)]
    assert not faults, "\n".join(faults)


@pytest.mark.slow
def test_every_queue_and_every_fragment_keeps_to_the_table_too(scene):
    cast = [caller for caller in scene.cast() if caller[1] == "session"]
    fragment = {"HX-Request": "true", "HX-Target": "item"}
    pages = [pattern for pattern, route in routes.PAGES.items() if route.get and not route.logged]
    faults = [f for page in pages for caller in cast for f in faults_of(scene, page, "GET", *caller, **fragment)]
    for queue, caller, headers in product(QUEUES, cast, ({}, fragment)):
        scene.rows["queues"] = queue
        faults += faults_of(scene, "queues/<slug:name>/", "GET", *caller, **headers)
    assert not faults, "\n".join(faults)


def test_a_session_posts_nothing_without_the_forms_token(scene):
    client = Visitor(scene.world.user("all", *Role).actor).client
    client.handler.enforce_csrf_checks = True
    posts = [pattern for pattern, route in TABLE.items() if route.post & PEOPLE]
    with undone(client) as written:
        statuses = {pattern: scene.request(client, "POST", pattern).status_code for pattern in posts}
    assert (statuses, written) == (dict.fromkeys(posts, 403), set())


def test_the_walk_notices_a_write_and_a_wrong_line(scene, monkeypatch):
    auditor = ("auditor", "session", Visitor(scene.world.auditor).client)
    monkeypatch.setitem(TABLE, "runs/<int:pk>/export/", routes.Route(post=routes.ADMIN))
    found = " ".join(faults_of(scene, "runs/<int:pk>/export/", "POST", *auditor))
    with undone(auditor[2]) as written:
        scene.request(auditor[2], "POST", "logout/")
    assert ("is let in" in found, "django_session" in written) == (True, True)
