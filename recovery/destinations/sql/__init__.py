"""A table in PostgreSQL or SQLite."""

import re
from contextlib import AbstractContextManager
from urllib.parse import SplitResult, parse_qsl

from recovery.destinations.base import Access, Account, Kind, expectation, split_url
from recovery.destinations.plans import Plan
from recovery.destinations.sql.search import Database, read_control, read_table
from recovery.domain import fields as f
from recovery.domain.errors import BadInput
from recovery.domain.lookups import Check, Question, Reading
from recovery.domain.policy import Destination
from recovery.domain.values import Json, JsonObject

_IDENTIFIER = r"[A-Za-z_][A-Za-z0-9_]{0,62}"
_URL_OPTIONS = ("host", "port", "sslmode", "sslrootcert")


def _url(value: Json) -> SplitResult:
    url = split_url(value)
    if url.scheme == "sqlite":
        if url.netloc or url.query or url.fragment or not url.path.startswith("//"):
            raise BadInput("must give an absolute path and nothing else, like sqlite:////var/lib/shop.db")
        return url
    if url.scheme not in ("postgresql", "postgres"):
        raise BadInput("must start with postgresql:// or sqlite://")
    options = dict(parse_qsl(url.query, keep_blank_values=True))
    if options.keys() - set(_URL_OPTIONS):
        allowed = ", ".join(_URL_OPTIONS)
        raise BadInput(f"may set only {allowed}; name a password with `secret_env` or `secret_file`")
    if not (url.hostname or options.get("host")) or not url.path.strip("/") or url.fragment:
        raise BadInput("must name a host and a database, like postgresql://reader@db.example.com/shop")
    return url


def check_column(value: Json) -> str:
    if not re.fullmatch(_IDENTIFIER, f.name(value)):
        raise BadInput("must be the name of a column: letters, digits and _")
    return str(value)


def check_table(value: Json) -> str:
    if not re.fullmatch(rf"({_IDENTIFIER}\.)?{_IDENTIFIER}", f.name(value)):
        raise BadInput("must be a table or schema.table: letters, digits and _")
    return str(value)


def check_row(value: Json) -> JsonObject:
    return {f.within(f"`{name}`", check_column, name): each for name, each in expectation(value).items()}


class Sql(Kind):
    SETTINGS = {"url": _url, "control?": f.shaped({"table": check_table, "expect": check_row}, closed=True)}

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        if self.settings["url"].scheme == "sqlite" and (self.credential.variable or self.credential.file):
            raise BadInput("SQLite takes no credential")

    def plan(self, lookup: JsonObject) -> Plan:
        return Plan.parse(lookup, {"table": check_table, "result?": f.list_of(check_column)}, check_column)

    def read(self, plan: Plan, question: Question, access: Access) -> Reading:
        with self.connect(access) as database:
            return read_table(database, plan, question, self.settings.get("control"), self.blank_reading())

    def account(self, access: Access) -> Account:
        with self.connect(access) as database:
            name, control = database.name(), self.settings.get("control")
            unchecked = Check("assumed", "the database answers, but policy gives no `control` row")
            return Account(name, read_control(database, control) if control else unchecked)

    def connect(self, access: Access) -> AbstractContextManager[Database]:
        access.pace()  # Once for the visit: waiting between its statements would hold a transaction open.
        url = self.settings["url"]
        if url.scheme == "sqlite":
            from recovery.destinations.sql import sqlite

            return sqlite.connect(url, self.timeout_seconds)
        from recovery.destinations.sql import postgres

        return postgres.connect(url, access.secret, self.timeout_seconds)
