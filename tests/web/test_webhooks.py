from recovery.models import Webhook
from recovery.services import webhooks
from tests.support.journals import interrupted
from tests.support.receivers import http_receiver
from tests.web.visitors import address


def test_an_admin_sees_the_secret_once_and_each_try_in_the_log(world, admin, settings):
    settings.RECOVERY_WEBHOOK_HOSTS = ["127.0.0.1"]
    with http_receiver() as receiver:
        page = admin.open("webhooks").press("Add webhook", url=receiver.url, workflows='refunds, "a, b"')
        webhook = Webhook.objects.get()
        assert (page.element("secret")["value"], webhook.workflows) == (
            webhooks.secret_of(webhook),
            ["refunds", "a, b"],
        )
        assert "no-store" in page.response["Cache-Control"]
        receiver.replies.append((503, {}))
        world.load(interrupted())
        for _ in range(2):
            webhooks.deliver(webhook.pk)
            world.wait(minutes=1)
    listed, log = admin.open("webhooks"), admin.open("webhook", webhook)
    assert "whsec_" not in listed.html + log.html
    assert ("1 delivered" in listed.text, "HTTP 503" in log.text, "HTTP 204" in log.text) == (True, True, True)
    assert "There are no webhooks" in listed.press("Remove it and its log").text
    assert "There is no webhook" in listed.press("Remove it and its log").text


def test_a_bad_address_is_refused_and_kept_in_the_form(admin):
    page = admin.open("webhooks").press("Add webhook", url="http://127.0.0.1/wake")
    assert (page.status, page.element("id_url")["value"]) == (400, "http://127.0.0.1/wake")
    assert "RECOVERY_WEBHOOK_HOSTS" in page.text


def test_only_an_admin_sees_or_changes_webhooks(world, operator):
    assert (operator.open("webhooks").status, operator.open("webhook", 1).status) == (403, 403)
    for path in (address("webhooks"), address("remove_webhook", 1)):
        assert operator.client.post(path, {"url": "http://127.0.0.1/"}).status_code == 403
        assert world.last_entry().refused
