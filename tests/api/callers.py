"""Clients of the API, one for each member of the cast."""

import json
from functools import cached_property
from itertools import count

from django.test import Client

from recovery.models import Token
from recovery.services.accounts import COMMAND_LINE
from recovery.services.tokens import add_token

PROCESS = "process-0123456789abcdef"


class Caller:
    def __init__(self, secret=None, **headers):
        self.secret = secret
        signed = {"Authorization": f"Bearer {secret}"} if secret else {}
        self.client = Client(headers=signed | headers, enforce_csrf_checks=True)

    def get(self, path, **query):
        return self.client.get(f"/api/v1/{path}", query)

    def post(self, path, body=None, content_type="application/json", **headers):
        data = body if isinstance(body, str | bytes) else json.dumps(body)
        return self.client.generic("POST", f"/api/v1/{path}", data, content_type, headers=headers)

    def read(self, path, **query):
        return ok(self.get(path, **query))

    def send(self, path, body=None):
        return ok(self.post(path, body))

    def decide(self, run, what, **fields):
        """On the run as it stands."""
        version = self.read(f"runs/{run.pk}")["version"]
        return self.post(f"runs/{run.pk}/{what}", {"version": version, **fields})


class Callers:
    def __init__(self, world):
        self.world, self.numbers = world, count(1)

    def token(self, kind, **options):
        return add_token(actor=COMMAND_LINE, name=f"{kind}-{next(self.numbers)}", kind=Token.Kind(kind), **options)

    def new_worker(self, process=PROCESS, **options):
        return Caller(self.token("worker", **options), **{"Recovery-Process": process})

    def person(self, actor, **options):
        return Caller(self.token("user", user=actor.name, **options))

    @cached_property
    def worker(self):
        return self.new_worker(workflows=["refunds"])

    @cached_property
    def monitor(self):
        return Caller(self.token("monitor"))

    @cached_property
    def operator(self):
        return self.person(self.world.operator)

    @cached_property
    def approver(self):
        return self.person(self.world.approver)

    @cached_property
    def auditor(self):
        return self.person(self.world.auditor)

    @cached_property
    def admin(self):
        return self.person(self.world.admin)

    @cached_property
    def outsider(self):
        return self.person(self.world.outsider)


def ok(response):
    assert response.status_code == 200, response.content
    return response.json()


def refusal(response):
    """The status and code of an error, which must have the one shape."""
    assert response["Content-Type"] == "application/problem+json", response.content
    body = response.json()
    assert body.keys() - {"line"} == {"type", "title", "status", "detail", "code"}
    assert body["status"] == response.status_code
    return body["status"], body["code"]
