"""The OpenAPI document is valid and complete, and the server keeps to it whatever it is sent."""

import os
import re
from contextlib import contextmanager
from itertools import product

import schemathesis
from django.core import signals
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections, transaction
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from recovery.api import urls
from recovery.domain.attempts import Disposition
from recovery.domain.dispositions import Choice
from recovery.models import Role
from recovery.selectors.runs import view_of
from recovery.services import runs, settling
from tests.api.callers import PROCESS, Caller
from tests.support.journals import KEY, Journal, interrupted

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 3))
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]


def test_the_document_is_valid_and_names_every_route(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yml")
    routes = {"/api/v1/" + re.sub(r"<\w+:(\w+)>", r"{\1}", str(each.pattern)) for each in urls.urlpatterns}
    assert routes - Caller().read("schema")["paths"].keys() == {"/api/v1/", "/api/v1/docs", "/api/v1/schema"}


def test_the_docs_page_works_under_the_content_security_policy(live_server, page):
    complaints, addresses = [], []
    page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    page.on("request", lambda request: addresses.append(request.url))
    page.goto(f"{live_server.url}/api/v1/docs")
    page.get_by_text("Ask for leave to act").click()
    expect(page.get_by_text("Recovery-Process").first).to_be_visible()
    assert complaints == []
    assert all(each.startswith((live_server.url, "data:")) for each in addresses)


@contextmanager
def served_in_this_transaction():
    """As under Django's own test client, a request leaves the database connection open."""
    for signal in (signals.request_started, signals.request_finished):
        signal.disconnect(close_old_connections)
    try:
        yield
    finally:
        for signal in (signals.request_started, signals.request_finished):
            signal.connect(close_old_connections)


@served_in_this_transaction()
def fuzz(secret, real_values, *, for_workers):
    """Each operation gets good and bad requests. Half carry real values, so that they reach the services."""
    schema, answered = schemathesis.openapi.from_wsgi("/api/v1/schema", get_wsgi_application()), set()
    for operation in (each.ok() for each in schema.get_all_operations()):
        if ("Workers" in operation.tags) != for_workers:
            continue
        for mode, real in product(GenerationMode, (True, False)):

            @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
            @given(case=operation.as_strategy(generation_mode=mode), real=st.just(real))
            def send(case, real):
                if real:
                    put_in(case, real_values(case.path))
                undone = transaction.atomic()
                undone._from_testcase = True  # As the test's own, so that a durable block may run inside it.
                with undone:
                    response = case.call_and_validate(headers={"Authorization": f"Bearer {secret}"}, checks=CHECKS)
                    transaction.set_rollback(True)
                if response.status_code == 200:
                    answered.add(case.path)

            if mode == GenerationMode.POSITIVE or operation.body or operation.query or operation.path_parameters:
                send()
    return answered


def put_in(case, values):
    bodies = case.body if isinstance(case.body, list) else [case.body]
    for part in (case.path_parameters, case.headers, *bodies):
        if hasattr(part, "keys"):
            part.update({name: value for name, value in values.items() if name in part})


def test_a_worker_gets_only_documented_answers(api, world):
    world.do(runs.resume, world.load(interrupted("granted")), objective_applies=True)
    api.worker.send("records", interrupted().planned().raw)
    real = {
        **Journal().dispatched(seq=4, epoch=1).raw[0],
        "grant": api.worker.read("grants")["grants"][0]["grant"],
        "Recovery-Process": PROCESS,
        "workflow_version": "3",
        "permissions": ["payments.refund"],
    }
    answered = fuzz(api.worker.secret, lambda path: real, for_workers=True)
    assert answered >= {"/api/v1/heartbeats", "/api/v1/approvals", "/api/v1/grants", "/api/v1/grants/{grant}/claim"}


def test_a_user_gets_only_documented_answers(api, world):
    world.policy(tool="approval = true")
    run = world.load(interrupted().dispatched().planned("next", arguments={}).add("usage", turns=1, seq=9))
    proposal = world.do(settling.dispose, run, key=KEY, choice=Choice(Disposition.SKIP))
    ids = {"runs": run.pk, "actions": run.actions.get(key="next").pk, "proposals": proposal.pk}
    version = view_of(run).version

    def real(path):
        return {"id": ids.get(path.split("/")[3]), "version": version, "action": "next" if "approval" in path else KEY}

    secret = api.token("user", user=world.user("everyone", *Role).username)
    answered = fuzz(secret, real, for_workers=False)
    assert answered >= {"/api/v1/runs/{id}", "/api/v1/actions/{id}", "/api/v1/runs/{id}/approval/grant"}
