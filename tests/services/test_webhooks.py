import pytest
import standardwebhooks

from recovery.domain.errors import BadInput, Refused
from recovery.models import Delivery
from recovery.services import approvals, events, runs, webhooks
from tests.support.journals import KEY, interrupted
from tests.support.receivers import http_receiver


@pytest.fixture
def receiver(world, settings):
    settings.RECOVERY_WEBHOOK_HOSTS = ["127.0.0.1"]
    world.policy()
    with http_receiver() as server:
        server.webhook = webhooks.add_webhook(actor=world.admin, url=f"{server.url}/wake")
        yield server


def sweep(world, receiver, **duration):
    """Let time pass, and give the messages that arrive, checked by the specification's own library."""
    world.wait(**duration)
    before = len(receiver.received)
    events.announce_expiring_approvals()
    for webhook_id in webhooks.wake_due_webhooks():
        webhooks.deliver(webhook_id)
    verify = standardwebhooks.Webhook(webhooks.secret_of(receiver.webhook)).verify
    return [verify(body, headers) for headers, body in receiver.received[before:]]


def test_a_new_item_and_a_new_grant_are_announced_without_arguments(world, receiver):
    world.load(interrupted("doubt").dispatched())
    world.do(runs.resume, world.load(interrupted()), objective_applies=True)
    told = [(each["type"], each["data"]["run"], each["data"].get("queue")) for each in sweep(world, receiver)]
    assert told == [
        ("item.queued", "doubt", "outcome_unknown"),
        ("item.queued", "doubt", "stuck_runs"),
        ("item.queued", "order-1042", "stuck_runs"),
        ("grant.issued", "order-1042", None),
    ]
    assert not any(b"4900" in body for _, body in receiver.received)
    assert (world.differences(), sweep(world, receiver, minutes=1)) == ([], [])


def test_an_approval_about_to_expire_is_announced_once_for_each_deadline(world, receiver):
    run = world.load(interrupted().planned().approval("requested"))
    assert [each["data"]["queue"] for each in sweep(world, receiver)] == ["approvals"]
    assert [each["data"]["status"] for each in sweep(world, receiver, minutes=16)] == ["pending"]
    assert sweep(world, receiver, minutes=1) == []
    world.do(approvals.grant_approval, run, actor=world.approver, key=KEY)
    assert [each["data"]["verdict"] for each in sweep(world, receiver)] == ["ready"]
    assert [each["data"]["status"] for each in sweep(world, receiver, minutes=46)] == ["granted"]


def test_a_message_is_retried_under_one_id_and_no_redirect_is_followed(world, receiver):
    receiver.replies += [(429, {"Retry-After": "600"}), (307, {"Location": "/elsewhere"})]
    world.load(interrupted())
    assert [len(sweep(world, receiver, minutes=minutes)) for minutes in (0, 9, 2, 2, 60)] == [1, 0, 1, 1, 0]
    assert len({headers["webhook-id"] for headers, _ in receiver.received}) == 1
    delivery = Delivery.objects.get()
    assert [each["outcome"] for each in delivery.tries] == ["HTTP 429", "HTTP 307", "HTTP 204"]
    assert delivery.status == "delivered"


def test_retries_end(world, receiver):
    receiver.replies += [(500, {})] * 20
    world.load(interrupted())
    assert sum(len(sweep(world, receiver, days=2)) for _ in range(12)) == 10
    assert Delivery.objects.get().status == "given up"


def test_an_endpoint_that_is_gone_is_switched_off(world, receiver):
    receiver.replies.append((410, {}))
    world.load(interrupted("first"), interrupted("second"))
    assert (len(sweep(world, receiver)), sweep(world, receiver, days=1)) == (1, [])


def test_an_internal_address_must_be_allowed_by_name(world, receiver, settings):
    settings.RECOVERY_WEBHOOK_HOSTS = []
    with pytest.raises(BadInput, match="RECOVERY_WEBHOOK_HOSTS"):
        webhooks.add_webhook(actor=world.admin, url=receiver.webhook.url)
    world.load(interrupted())
    assert sweep(world, receiver) == []
    assert "inside the network" in Delivery.objects.get().tries[0]["outcome"]


def test_only_an_admin_adds_a_webhook_and_its_address_holds_no_secret(world, receiver):
    with pytest.raises(Refused):
        webhooks.add_webhook(actor=world.operator, url=receiver.webhook.url)
    for url in ("file:///tmp/x", "http://", receiver.webhook.url.replace("//", "//bot:hunter2@")):
        with pytest.raises(BadInput):
            webhooks.add_webhook(actor=world.admin, url=url)
