from recovery.models import Channel, Subscription
from recovery.services import messaging
from tests.support.receivers import http_receiver
from tests.web.visitors import address


def test_a_person_chooses_among_the_queues_that_their_roles_cover(operator, auditor):
    page = operator.open("notifications")
    assert ("sends no email" in page.text, "Send me a test" in page.buttons) == (True, False)
    assert page.press("Save", queues="approvals").status == 400
    page.press("Save", topics="assigned", queues="stuck_runs")
    chosen = Subscription.objects.get()
    assert (chosen.topics, chosen.queues) == (["assigned"], ["stuck_runs", "approvals", "second_person"])
    assert operator.client.post(address("notifications") + "?test").status_code == 409
    assert "you hold neither role" in auditor.open("notifications").text


def test_an_admin_adds_tests_and_removes_a_channel(admin, operator, settings, monkeypatch):
    page = admin.open("channels").press("Add channel", name="#on-call", variable="RECOVERY_SECRET_CHAT")
    assert page.press("Send a test").status == 409
    settings.RECOVERY_BASE_URL, settings.RECOVERY_WEBHOOK_HOSTS = "https://console.example.com", ["127.0.0.1"]
    change = address("change_channel", Channel.objects.get())
    assert {operator.client.post(change + verb).status_code for verb in ("", "?remove")} == {403}
    assert operator.open("channels").status == 403
    with http_receiver() as room:
        monkeypatch.setenv("RECOVERY_SECRET_CHAT", f"{room.url}/PRIVATE")
        page.press("Send a test")
        messaging.send_due("chat")
    shown = admin.open("channels")
    assert (len(room.received), "HTTP 204" in shown.text, "PRIVATE" in shown.html) == (1, True, False)
    assert "There are none" in shown.press("Remove it and its log").text
