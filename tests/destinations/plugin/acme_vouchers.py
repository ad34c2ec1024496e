"""A sample kind: a voucher printer that keeps each voucher as a JSON file in a folder."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path

from recovery.destinations.base import Account, Kind
from recovery.destinations.errors import Unreadable
from recovery.destinations.plans import Plan
from recovery.domain import fields
from recovery.domain.lookups import Check


class Vouchers(Kind):
    SETTINGS = {"folder": fields.name, "shop": fields.name}
    NEEDS_CREDENTIAL = True

    def plan(self, lookup):
        return Plan.parse_fixed(lookup, {}, {"id": "code", "stamp": "stamp", "time": "printed"})

    def read(self, plan, question, access):
        access.pace()
        vouchers = [json.loads(path.read_text()) for path in Path(self.settings["folder"]).glob("*.voucher")]
        return replace(
            self.blank_reading(),
            hits=[plan.hit(voucher, question) for voucher in vouchers],
            by_stamp=plan.by_stamp(question),
            business_fields=plan.business_fields,
            complete=True,
            authoritative=Check("checked", "the printer's own folder was read"),
            control=self.account(access).confirmed(),
        )

    def account(self, access):
        access.pace()
        try:
            printer = json.loads(Path(self.settings["folder"], "printer.json").read_text())
        except OSError:
            raise Unreadable("the folder cannot be read", fault="unreachable") from None
        if hashlib.sha256(access.secret.encode()).hexdigest() != printer["key_sha256"]:
            raise Unreadable("the key was refused", fault="credential")
        if printer["shop"] != self.settings["shop"]:
            return Account.wrong(printer["shop"], "the printer is another shop's")
        return Account(printer["shop"], Check("checked", "the printer is this shop's"))
