import json

import pytest
from django.db import transaction

from recovery import tasks
from recovery.domain.attempts import Disposition
from recovery.domain.dispositions import Choice
from recovery.domain.errors import BadInput, Refused
from recovery.models import AuditEntry, Message, Notice, QueueName, Role, Topic
from recovery.services import accounts, approvals, events, messaging, notices, runs, settling, subscriptions, teamwork
from tests.support.journals import KEY, Journal, interrupted
from tests.support.receivers import http_receiver, smtp_receiver
from tests.web.visitors import Visitor

BASE = "https://console.example.com"
VARIABLE = "RECOVERY_SECRET_CHAT"
EVERYTHING = {"topics": Topic.values, "queues": QueueName.values}


@pytest.fixture
def mailbox(world, settings):
    world.policy()
    for name in ("operator", "approver", "auditor"):
        world.user(name, Role(name), email=f"{name}@example.com")
    world.user("outsider", Role.OPERATOR, Role.APPROVER, workflows=["payroll"], email="outsider@example.com")
    with smtp_receiver() as mailbox:
        settings.RECOVERY_BASE_URL, settings.DEFAULT_FROM_EMAIL = BASE, "console@example.com"
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", mailbox.port
        yield mailbox


@pytest.fixture
def room(world, settings, monkeypatch):
    settings.RECOVERY_BASE_URL, settings.RECOVERY_WEBHOOK_HOSTS = BASE, ["127.0.0.1"]
    with http_receiver() as room:
        monkeypatch.setenv(VARIABLE, f"{room.url}/services/PRIVATE")
        subscriptions.add_channel(actor=world.admin, name="#on-call", variable=VARIABLE, **EVERYTHING)
        yield room


def sweep(world, **duration):
    world.wait(**duration)
    events.announce_expiring_approvals()
    tasks.review_notices()
    for medium in messaging.wake_due_messages():
        messaging.send_due(medium)


def told(world, mailbox, **duration):
    """Let time pass, and then the quiet time. Gives each mail's reader and subject."""
    before = len(mailbox.received)
    sweep(world, **duration)
    sweep(world, seconds=30)
    return [
        (to[0].partition("@")[0], mail["subject"].removeprefix("[Recovery] ")) for to, mail in mailbox.received[before:]
    ]


def asking():
    return interrupted().planned().approval("requested")


def test_a_new_item_goes_once_to_those_whose_roles_cover_it_without_its_arguments(world, mailbox):
    world.policy(tool='title = "Refund {amount_cents}"')
    action = world.load(interrupted().dispatched()).actions.get()
    assert (told(world, mailbox), told(world, mailbox)) == ([("operator", "1 action in doubt, 1 stuck run")], [])
    body = mailbox.received[0][1].get_content().replace("\r", "")
    assert f"Action in doubt: issue_refund in refunds / order-1042\n{BASE}/actions/{action.pk}/" in body
    assert "4900" not in body


def test_an_approval_is_announced_and_reminded_of_once_and_its_link_decides_nothing(world, mailbox):
    run = world.load(asking())
    ((reader, subject),) = told(world, mailbox)
    assert (reader, subject.partition(" (until")[0]) == (
        "approver",
        "Approval needed: issue_refund in refunds / order-1042",
    )
    link = next(word for word in mailbox.received[0][1].get_content().split() if word.startswith(BASE))
    assert Visitor(world.approver).client.get(link.removeprefix(BASE)).status_code == 200
    assert run.actions.get().approval == "pending"
    assert [(to, said[:24]) for to, said in told(world, mailbox, minutes=16)] == [
        ("approver", "Approval about to expire")
    ]
    assert told(world, mailbox, minutes=5) == []


def test_what_is_settled_before_its_message_goes_is_not_announced(world, mailbox):
    run = world.load(asking())
    sweep(world)
    world.do(approvals.grant_approval, run, actor=world.approver, key=KEY)
    world.do(runs.resume, run, objective_applies=True)
    assert (told(world, mailbox), {each.status for each in Message.objects.all()}) == ([], {"dropped"})


def test_a_storm_over_several_sweeps_becomes_one_digest(world, mailbox, room):
    for wave in range(3):
        world.load(*(interrupted(f"run-{wave}-{number}") for number in range(100)))
        sweep(world, seconds=20)
    assert told(world, mailbox) == [("operator", "300 stuck runs")]
    ((_, posted),) = room.received
    assert "And 288 more." in mailbox.received[0][1].get_content()
    assert json.loads(posted)["text"].startswith("*300 stuck runs*\n")


def test_a_steady_trickle_holds_a_message_for_five_minutes_at_most(world, mailbox):
    for number in range(12):
        world.load(interrupted(f"run-{number}"))
        sweep(world, seconds=29)
    assert [mail["subject"] for _, mail in mailbox.received] == ["[Recovery] 12 stuck runs"]


def test_an_assignment_reaches_only_its_assignee_and_leaves_the_comment_out(world, mailbox):
    run = world.load(interrupted())
    teamwork.assign(actor=world.operator, item=run, to="operator")
    assert told(world, mailbox) == [("operator", "Ready to resume: refunds / order-1042")]
    teamwork.assign(actor=world.operator, item=run, to="approver", comment="PRIVATE")
    assert told(world, mailbox) == [("approver", "Escalated to approver by operator: refunds / order-1042")]
    assert "PRIVATE" not in mailbox.received[-1][1].as_string()


def test_a_risky_decision_goes_to_the_other_approvers(world, mailbox):
    both = world.user("both", Role.OPERATOR, Role.APPROVER, email="both@example.com").actor
    run = world.load(interrupted().dispatched())
    told(world, mailbox)
    world.do(settling.dispose, run, actor=both, key=KEY, choice=Choice(Disposition.SKIP))
    assert told(world, mailbox) == [("approver", "Second person needed: refunds / order-1042")]


def test_an_overdue_item_is_told_once_however_long_it_stays(world, mailbox):
    world.policy('overdue_after = "2h"')
    world.load(interrupted().dispatched())
    told(world, mailbox)
    assert told(world, mailbox, hours=1) == []
    assert told(world, mailbox, hours=1) == [("operator", "2 overdue items")]
    assert told(world, mailbox, days=15) + told(world, mailbox, days=1) == []
    assert (Message.objects.count(), {each.topic for each in Notice.objects.all()}) == (0, {"overdue"})


@pytest.mark.parametrize("choice", [{"topics": []}, {"queues": ["approvals"]}, {"workflows": ["payroll"]}, None])
def test_settings_and_roles_count_as_they_are_when_the_message_goes(world, mailbox, choice):
    world.load(interrupted())
    sweep(world)
    if choice:
        subscriptions.subscribe(actor=world.operator, **EVERYTHING | choice)
    else:
        accounts.deactivate(actor=world.admin, name="operator")
    assert told(world, mailbox) == []


def test_a_refused_mail_is_retried_with_what_came_meanwhile(world, mailbox):
    mailbox.replies += ["451 Later"] * 2
    world.load(interrupted("first"))
    assert told(world, mailbox) == []
    world.load(interrupted("second"))
    assert told(world, mailbox, seconds=30) + told(world, mailbox, minutes=1) == [("operator", "2 stuck runs")]
    assert [each["outcome"] for each in Message.objects.get().tries][:2] == ["SMTP 451"] * 2


def test_a_message_whose_worker_died_goes_after_its_lease(world, mailbox):
    world.load(interrupted())
    sweep(world)
    Message.objects.update(busy_until=world.now + messaging.LEASE)
    assert (len(told(world, mailbox)), len(told(world, mailbox, minutes=5))) == (0, 1)


def test_a_notice_is_undone_with_its_cause(world, mailbox):
    run = world.load(interrupted())
    with transaction.atomic():
        teamwork.assign(actor=world.operator, item=run, to="approver")
        assert Notice.objects.filter(topic=Topic.ASSIGNED).exists()
        transaction.set_rollback(True)
    assert not Notice.objects.filter(topic=Topic.ASSIGNED).exists()


def test_names_stay_text_in_a_header_and_in_chat(world, mailbox, room):
    name = "=?utf-8?q?x?=\u2028Bcc: a <!channel> @here `*{0}* & https://a.example"
    world.load(Journal(name).started().checkpoint())
    ((_, subject),) = told(world, mailbox)
    assert "= ?utf-8?q?x?= Bcc: a <!channel>" in subject
    text = json.loads(room.received[0][1])["text"]
    quoted = text.partition(f" <{BASE}/runs/")[0]
    assert not any(markup in quoted for markup in ("<", ">", "@here", "://", "\u2028"))
    assert (quoted.count("`"), "&lt;!channel&gt;" in quoted, "{0}* &amp;" in quoted) == (4, True, True)


def test_chat_rests_when_asked_gives_up_after_a_day_and_never_stores_its_address(world, room):
    room.replies += [(429, {"Retry-After": "600"}), (500, {}), (500, {})]
    world.load(interrupted())
    counts = [sweep(world, minutes=minutes) or len(room.received) for minutes in (0, 1, 9, 2, 24 * 60, 60)]
    assert (counts, Message.objects.get().status) == ([0, 1, 1, 2, 3, 3], "given up")
    assert "PRIVATE" not in repr([*Message.objects.values(), *AuditEntry.objects.values()])


@pytest.mark.parametrize(
    ("address", "words"),
    [("", "is not set"), ("PRIVATE", "does not hold"), ("http://{}", "must be https"), ("https://{}", "inside the")],
)
def test_an_address_that_may_not_be_used_is_not_called_or_repeated(world, room, settings, monkeypatch, address, words):
    settings.RECOVERY_WEBHOOK_HOSTS = []
    monkeypatch.setenv(VARIABLE, address.format(f"127.0.0.1:{room.server_port}/PRIVATE"))
    world.load(interrupted())
    sweep(world)
    sweep(world, minutes=1)
    outcome = Message.objects.get().tries[0]["outcome"]
    assert (room.received, words in outcome, "PRIVATE" in outcome or "127" in outcome) == ([], True, False)


def test_only_an_admin_adds_a_channel_and_only_by_a_reserved_variable(world):
    with pytest.raises(Refused):
        subscriptions.add_channel(actor=world.operator, name="a", variable=VARIABLE, **EVERYTHING)
    for variable in ("DATABASE_URL", "RECOVERY_SECRET_KEY", "https://chat.example.com/PRIVATE"):
        with pytest.raises(BadInput) as refusal:
            subscriptions.add_channel(actor=world.admin, name="a", variable=variable, **EVERYTHING)
        assert "PRIVATE" not in str(refusal.value)


def test_with_nothing_configured_they_cost_no_row_and_no_query(world, django_assert_num_queries):
    world.policy('overdue_after = "1s"')
    world.load(interrupted().dispatched())
    with django_assert_num_queries(0):
        messaging.wake_due_messages()
        notices.note_overdue()
        notices.forget_old()
    assert not Notice.objects.exists()
