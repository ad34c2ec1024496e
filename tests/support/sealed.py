"""Exports of the sealed log, and their verification, for tests that have a database."""

import io
import json

from django.db import connection

from recovery.audit.keys import PublicKey
from recovery.audit.verifier import verify
from recovery.models import AuditEntry, Leaf, Run
from recovery.models.guards import unguarded
from recovery.services.accounts import COMMAND_LINE
from recovery.services.bundles import export_bundle
from recovery.services.signing import the_log


def exported(actor=COMMAND_LINE, **given):
    everything = {"entries": AuditEntry.objects.all(), "runs": Run.objects.all(), "with_records": True}
    return b"".join(export_bundle(actor=actor, detail={}, **everything | given))


def public_keys():
    return [PublicKey.parse(key) for key in the_log().keys]


def verified(export, keys=None, **options):
    return verify(io.BytesIO(export), keys or public_keys(), **options)


def sealed():
    return [json.loads(bytes(body)) for body in Leaf.objects.order_by("index").values_list("body", flat=True)]


def behind_its_back(*statements):
    """What the database's owner can do."""
    connection.check_constraints()  # PostgreSQL changes no trigger while a check is still due.
    with unguarded(connection), connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)
        connection.check_constraints()
