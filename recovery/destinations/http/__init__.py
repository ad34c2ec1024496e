"""Any JSON service that can be searched with GET."""

import re
from base64 import b64encode
from collections.abc import Sequence
from typing import TYPE_CHECKING

from recovery.destinations.base import Access, Account, ScanningKind, expectation
from recovery.destinations.http.paging import check_paging
from recovery.destinations.http.settings import TRANSPORT, base_url, require_https
from recovery.destinations.http.templates import CREDENTIAL_NAME, check_fixed_path, check_template, placeholders
from recovery.destinations.plans import Plan
from recovery.domain import fields as f
from recovery.domain.errors import BadInput
from recovery.domain.lookups import Check, Question, Reading
from recovery.domain.policy import Destination
from recovery.domain.values import Json, JsonObject

if TYPE_CHECKING:
    from recovery.destinations.http.client import Client


def _token(value: Json) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]+", f.name(value)):
        raise BadInput("may hold only letters, digits, - and _")
    return str(value)


def _headers(value: Json) -> JsonObject:
    for name in f.table(value):
        f.within("a header's name", _token, name)
        if CREDENTIAL_NAME.search(name):
            raise BadInput(f"`{name}` looks like a credential; use `secret_env` or `secret_file`, and `auth_header`")
        if name.lower() == "host" or "method" in name.lower():
            raise BadInput(f"`{name}` cannot be set: a look-up is a GET to the host in `url`")
    return dict(f.mapping_of(f.name)(value))


def _missing_status(value: Json) -> int:
    if value not in (200, 404):
        raise BadInput("must be 404 or 200")
    return int(value)


_LOOKUP: f.Shape = {
    "by_stamp?": check_template,
    "by_fields?": check_template,
    "items?": f.name,
    "paging?": check_paging,
    "missing?": f.shaped({"status": _missing_status, "expect": expectation}, closed=True),
}


class Http(ScanningKind):
    SETTINGS = TRANSPORT | {
        "url": base_url,
        "headers?": _headers,
        "auth_header?": _token,
        "auth_user?": f.name,
        "max_pages?": f.position,
        "control?": f.shaped({"path": check_fixed_path, "expect": expectation}, closed=True),
        "promise?": f.shaped({"by": f.name, "covers_server_errors?": f.boolean}, closed=True),
    }

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        require_https(self.settings)
        auth = [key for key in ("auth_header", "auth_user") if key in self.settings]
        if len(auth) > 1:
            raise BadInput("give `auth_header` or `auth_user`, not both")
        if auth and not (self.credential.variable or self.credential.file):
            raise BadInput(f"`{auth[0]}` needs `secret_env` or `secret_file`")
        for key in ("control", "retention"):
            if "promise" in self.settings and key not in self.settings:
                raise BadInput(f"`promise` needs `{key}`")

    def plan(self, lookup: JsonObject) -> Plan:
        plan = Plan.parse(lookup, _LOOKUP)
        for pair in (("by_stamp", "stamp"), ("by_fields", "business_fields"), ("items", "paging")):
            plan.needs(*pair)
            plan.needs(*reversed(pair))
        if "stamp" in placeholders(plan.table.get("by_fields", "")):
            raise BadInput("`by_fields`: cannot use {stamp}, since it is for actions that have none")
        return plan

    def shares_scans(self, plan: Plan) -> bool:
        names = placeholders(plan.table.get("by_stamp") or plan.table["by_fields"])
        return not any(name == "stamp" or name.startswith("arguments.") for name in names)

    def read_many(self, plan: Plan, questions: Sequence[Question], access: Access) -> list[Reading | Exception]:
        from recovery.destinations.http.search import Search

        with self.connect(access) as client:
            return Search(client, self.settings, plan).read(questions, self.blank_reading())

    def account(self, access: Access) -> Account:
        from recovery.destinations.http.client import refusal
        from recovery.destinations.http.search import read_control

        with self.connect(access) as client:
            if "control" in self.settings:
                return read_control(client, self.settings)
            if (response := client.fetch(self.settings["url"])).status not in (200, 204, 404, 405):
                raise refusal(response)
        return Account("", Check("assumed", "the host answers, but policy gives no `control` to show the account"))

    def connect(self, access: Access) -> "Client":
        from recovery.destinations.http.client import Client

        return Client(self.settings, self._authorization(access.secret), self.timeout_seconds, access.pace)

    def forms_of(self, secret: str) -> list[str]:
        return [secret, self._basic(secret)]

    def _basic(self, secret: str) -> str:
        return b64encode(f"{self.settings.get('auth_user', '')}:{secret}".encode()).decode()

    def _authorization(self, secret: str | None) -> dict[str, str]:
        if secret is None:
            return {}
        if "auth_header" in self.settings:
            return {self.settings["auth_header"]: secret}
        return {"Authorization": f"Basic {self._basic(secret)}" if "auth_user" in self.settings else f"Bearer {secret}"}
