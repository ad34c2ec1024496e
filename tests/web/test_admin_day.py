"""An admin's day in Chromium."""

from playwright.sync_api import expect

from recovery.models import Run, User, Webhook
from recovery.services import sweeping, webhooks
from tests.support.journals import interrupted
from tests.support.receivers import http_receiver
from tests.support.world import PASSWORD


def press(page, name, role="button"):
    with page.expect_navigation():
        page.get_by_role(role, name=name, exact=True).click()


def test_an_admin_lets_someone_in_tightens_policy_and_adds_a_webhook(live_server, world, page, settings):
    settings.RECOVERY_WEBHOOK_HOSTS = ["127.0.0.1"]
    world.policy()
    world.load(interrupted())
    page.goto(f"{live_server.url}/users/")
    page.get_by_label("User name").fill(world.admin.name)
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Sign in")

    page.get_by_label("User name").fill("kim")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_label("Operator", exact=True).check()
    press(page, "Add user")
    press(page, "kim", "link")
    page.get_by_label("Approver", exact=True).check()
    page.get_by_label("Approver of").fill("refunds")
    press(page, "Save changes")
    assert User.objects.get(username="kim").actor.roles == {("operator", ""), ("approver", "refunds")}

    press(page, "Policy", "link")
    editor = page.get_by_label("Policy text")
    editor.fill(editor.input_value().replace('versions = ["3"]', 'versoins = ["4"]'))
    press(page, "Preview")
    page.get_by_role("link", name="Line 3").click()
    page.keyboard.insert_text('versions = ["4"]')
    press(page, "Preview")
    expect(page.locator("#preview")).to_contain_text("Would be blocked 1 run")
    press(page, "Apply policy")
    sweeping.catch_up()
    assert Run.objects.get().blockers == "version"

    with http_receiver() as receiver:
        press(page, "Webhooks", "link")
        page.get_by_label("Address").fill(receiver.url)
        press(page, "Add webhook")
        expect(page.get_by_label("signing secret")).to_have_value(webhooks.secret_of(Webhook.objects.get()))
        world.load(interrupted("another"))
        webhooks.deliver(Webhook.objects.get().pk)
    press(page, receiver.url, "link")
    expect(page.locator("main")).to_contain_text("HTTP 204")
    page.goto("about:blank")
