import json

import pytest
from django.db import transaction

from recovery.audit.errors import Broken
from recovery.audit.given import read_head
from recovery.audit.heads import SignedHead
from recovery.audit.keys import PrivateKey
from recovery.domain.errors import BadInput, Refused
from recovery.models import AuditEntry, Delivery, Head, Leaf, Log, Unsealed
from recovery.selectors.sealed_log import log_status
from recovery.services import audit, log_keys, sealing, signing, webhooks
from recovery.services.accounts import COMMAND_LINE
from recovery.services.checking import check_log
from tests.support.sealed import behind_its_back, exported, public_keys, sealed, verified


def grow(count=1, kind="noted"):
    for _ in range(count):
        audit.record(kind, COMMAND_LINE, {})
    return sealing.seal_all().head


def test_old_exports_verify_after_a_rotation_and_new_ones_need_the_new_key(db, settings):
    earlier = grow(3)
    old_export, (old_key,) = exported(), public_keys()
    new_key = log_keys.rotate_key(actor=COMMAND_LINE)
    assert public_keys() == [new_key, old_key]
    assert [key.public for key in signing.key_ring().read()] == [new_key]
    assert settings.RECOVERY_AUDIT_KEY_FILE.stat().st_mode & 0o777 == 0o600
    assert sealed()[-1]["detail"] == {"from": str(old_key), "to": str(new_key)}
    assert verified(old_export, [old_key]).key == verified(old_export).key == old_key
    assert verified(exported(), earlier=earlier).key == new_key
    with pytest.raises(Broken, match="signed by another key"):
        verified(exported(), [old_key])
    check_log()


def test_a_key_in_the_environment_is_rotated_by_adding_the_next_one(db, settings):
    first, second = PrivateKey.new("example.com/audit"), PrivateKey.new()
    settings.RECOVERY_AUDIT_KEY = first.text
    assert grow().origin == "example.com/audit"
    with pytest.raises(BadInput, match="first add a key"):
        log_keys.rotate_key(actor=COMMAND_LINE)
    settings.RECOVERY_AUDIT_KEY = f"{second.text} {first.text}"
    assert grow().signer(public_keys()) == first.public
    log_keys.rotate_key(actor=COMMAND_LINE)
    assert grow().signer(public_keys()) == second.public
    assert not settings.RECOVERY_AUDIT_KEY_FILE.exists()


def test_a_machine_without_the_logs_key_seals_nothing_and_a_lost_key_is_replaced(db, settings, caplog):
    grow()
    settings.RECOVERY_AUDIT_KEY_FILE.unlink()
    audit.record("noted", COMMAND_LINE, {})
    sealing.seal()
    assert (Unsealed.objects.count(), signing.why_not_sign().code) == (1, "audit_key")
    assert "Give every machine the same key" in caplog.text
    log_keys.rotate_key(actor=COMMAND_LINE)
    assert check_log().entries == 3


def restore_to(size):
    """Take the database back to when the log was this long."""
    ids = ", ".join(map(str, Leaf.objects.filter(index__gte=size).values_list("entry", flat=True)))
    behind_its_back(
        f'DELETE FROM recovery_leaf WHERE "index" >= {size}', f"DELETE FROM recovery_auditentry WHERE id IN ({ids})"
    )
    Head.objects.filter(size__gt=size).delete()
    Log.objects.update(size=size, signed=size)


@pytest.mark.parametrize("regrown", [0, 2, 5])
def test_a_fork_is_never_signed_however_far_it_has_grown(db, settings, tmp_path, regrown):
    kept, lost, folder = grow(2), grow(2), settings.RECOVERY_AUDIT_HEADS
    restore_to(2)
    settings.RECOVERY_AUDIT_HEADS = tmp_path  # A machine that never saw the lost head.
    grow(regrown, "other")
    settings.RECOVERY_AUDIT_HEADS = folder
    audit.record("noted", COMMAND_LINE, {})
    sealing.seal()
    assert ("rewritten" if regrown else "truncated") in log_status().fork
    assert (log_status().size, read_head(folder / "last-head")) == (2 + regrown, lost)
    with pytest.raises(Refused, match="audit restart"):
        exported()
    assert AuditEntry.objects.filter(kind="log.exported", refused=True).exists()

    origin = log_keys.restart_log(actor=COMMAND_LINE, reason="Restored to postgres://app:hunter2@db/recovery")
    assert "hunter2" not in sealed()[-1]["detail"]["reason"]
    assert (log_status().fork, origin != lost.origin) == ("", True)
    assert sealed()[-1]["detail"]["lost_head"] == lost.note
    assert verified(exported(), earlier=kept).head.origin == origin
    with pytest.raises(Broken, match="rewritten"):
        verified(exported(), earlier=lost)
    settings.RECOVERY_AUDIT_HEADS = tmp_path  # That machine follows.
    assert grow().origin == origin


def test_a_sound_log_is_not_restarted_and_only_an_admin_changes_it(world):
    grow()
    with pytest.raises(Refused, match="has not forked"):
        log_keys.restart_log(actor=world.admin, reason="x")
    with pytest.raises(Refused, match="admin role"):
        log_keys.restart_log(actor=world.auditor, reason="x")
    with pytest.raises(Refused, match="admin role"):
        log_keys.rotate_key(actor=world.auditor)


def test_nothing_uncommitted_is_signed(db):
    audit.record("noted", COMMAND_LINE, {})
    with pytest.raises(RuntimeError, match="durable"), transaction.atomic():
        sealing.seal_all()


def test_heads_go_to_the_folder_and_to_the_webhooks_that_ask_for_them(world, settings):
    settings.RECOVERY_WEBHOOK_HOSTS = ["127.0.0.1"]
    asks = webhooks.add_webhook(actor=COMMAND_LINE, url="http://127.0.0.1:9/heads", events=["log.head"])
    webhooks.add_webhook(actor=COMMAND_LINE, url="http://127.0.0.1:9/work")
    for minutes in (0, 1, 1, 9, 60):
        world.wait(minutes=minutes)
        if minutes < 9:
            audit.record("noted", COMMAND_LINE, {})
        sealing.seal()
    in_folder = [read_head(path) for path in sorted(settings.RECOVERY_AUDIT_HEADS.glob("*/*.head"))]
    sent = [SignedHead.parse(json.loads(each.body)["data"]["head"]) for each in asks.deliveries.order_by("id")]
    assert ([head.size for head in sent], in_folder, Delivery.objects.count()) == ([3, 5], sent, 2)
    for head in sent:
        verified(exported(entries=AuditEntry.objects.none()), earlier=head)
