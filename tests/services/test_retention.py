from datetime import timedelta
from pathlib import Path

import pytest
from django.apps import apps
from django.db import connection

from examples import payments
from recovery.audit.errors import Broken
from recovery.domain.attempts import Disposition
from recovery.domain.dispositions import Choice
from recovery.domain.errors import BadInput, Refused
from recovery.domain.values import ERASED
from recovery.models import Action, AuditEntry, Lookup, Opening, Run, StoredRecord
from recovery.readers.choices import Choices
from recovery.selectors.retention import expired_lineages
from recovery.services import approvals, imports, retention, runs, sealing, settling
from recovery.services.accounts import COMMAND_LINE
from recovery.services.checking import check_log
from tests.support.journals import KEY, Journal, interrupted, policy_text
from tests.support.sealed import exported, verified
from tests.support.workers import Worker

SAMPLES = Path(__file__).parents[1] / "data" / "samples"
RETAIN = 'retain_for = "30d"'
PRIVATE = "Zebedee 77"
ARGUMENTS = {"order_id": "1042", "customer": PRIVATE}


def finished(name="order-1042", **plan):
    """With something private wherever a journal can hold it."""
    journal = Journal(name).started(extra=PRIVATE)
    evidence = [{"name": "order", "source": PRIVATE, "version": PRIVATE}]
    journal.checkpoint(objective=PRIVATE, evidence=evidence, decisions=[PRIVATE], exceptions=[PRIVATE], x=PRIVATE)
    journal.add("fact.observed", name="order", value=PRIVATE).add("x.note", text=PRIVATE)
    journal.dispatched("mail", arguments=[PRIVATE]).add("action.failed", action="mail", error=PRIVATE)
    journal.dispatched(arguments=ARGUMENTS, lookup={"to": PRIVATE}, **plan)
    journal.completed(receipt={"id": "re_1", "name": PRIVATE}, result=PRIVATE)
    return journal.add("output.accepted", inputs=[PRIVATE]).add("run.completed", result=PRIVATE)


def apply():
    return {each.runs[0].name: each.kept for each in retention.apply_retention(actor=COMMAND_LINE)}


def everything_stored():
    rows = (row for model in apps.get_app_config("recovery").get_models() for row in model.objects.values_list())
    return repr([bytes(value) if isinstance(value, memoryview) else value for row in rows for value in row]).casefold()


@pytest.fixture
def run(world):
    world.policy(RETAIN, 'title = "Refund {customer}"')
    run = world.load(finished(scope="workflow"))
    sealing.seal()
    world.wait(days=31)
    return run


def test_content_goes_from_every_table_and_the_log_still_verifies(world, run):
    before, salts = exported(), {bytes(each.salt) for each in Opening.objects.all()}
    assert "zebedee" in everything_stored()
    assert apply() == {run.name: None}
    assert "zebedee" not in everything_stored()
    assert not salts & {bytes(each.salt) for each in Opening.objects.all()}
    assert (world.last_entry().kind, world.last_entry().run) == ("run.erased", run)
    assert check_log().records == verified(exported()).records == StoredRecord.objects.count()
    assert verified(before).records == StoredRecord.objects.count()
    assert (world.differences(), apply()) == ([], {})


@pytest.mark.parametrize("successor", [False, True])
def test_an_erased_effect_is_still_already_done(world, successor):
    world.policy(RETAIN)
    scope = {} if successor else {"scope": "workflow"}
    run = world.load(finished(**scope))
    world.wait(days=31)
    assert apply() == {run.name: None}
    worker = Worker(world, "again")
    worker.journal.started(**{"parent": run.name} if successor else {})
    permit = worker.ask(arguments=ARGUMENTS, **scope)
    assert (permit.answer, permit.receipt, permit.result, permit.result_whole) == ("already_done", "re_1", None, False)
    if successor:
        assert worker.ask("another key", arguments=ARGUMENTS).answer == "in_doubt"
    assert worker.ask(arguments={"order_id": "9"}, **scope).code == "arguments_changed"
    assert world.differences() == []


def test_a_successor_is_handed_nothing_erased_as_if_it_were_whole(world):
    world.policy(RETAIN)
    journal = interrupted().dispatched("paid").completed("paid", {"id": "re_1", "name": PRIVATE})
    run = world.load(journal.dispatched(arguments=ARGUMENTS).add("action.not_sent", action=KEY))
    world.do(runs.abandon, run)
    world.do(settling.acknowledge, run, key=KEY, flag="owed")
    world.wait(days=31)
    assert apply() == {run.name: None}
    assert "retention erased" in world.assessment(run).verdict.checks["checkpoint"].reasons[0]
    world.do(runs.new_run, run)
    worker = Worker(world)
    answers = {each.action: each for each in worker.claim().actions}
    assert (answers["paid"].instruction, answers["paid"].result_whole) == ("use_result", False)
    assert (answers[KEY].instruction, "retention erased" in answers[KEY].reason) == ("wait", True)
    assert worker.ask(arguments=ARGUMENTS).answer == "go"
    assert world.action(worker.run).plan.arguments == ARGUMENTS
    assert world.differences() == []


def test_nobody_approves_or_sends_an_action_whose_arguments_are_erased(world):
    world.policy(RETAIN, "approval = true")
    journal = interrupted().planned(arguments=ARGUMENTS).approval("granted", by="ana").dispatched(arguments=ARGUMENTS)
    run = world.load(journal.add("action.not_sent", action=KEY))
    world.do(runs.abandon, run)
    world.do(settling.acknowledge, run, key=KEY, flag="owed")
    world.wait(days=31)
    assert apply() == {run.name: None}
    successor = world.do(runs.new_run, run)
    worker = Worker(world)
    worker.claim()
    with pytest.raises(Refused, match="erased"):
        world.do(approvals.grant_approval, successor, actor=world.approver, key=KEY)
    assert "retention erased" in worker.ask(arguments=ERASED).reason
    assert worker.ask(arguments=ARGUMENTS).answer == "needs_approval"
    world.do(approvals.grant_approval, successor, actor=world.approver, key=KEY)
    assert worker.ask(arguments=ARGUMENTS).answer == "go"


def test_importing_the_old_file_brings_nothing_back(world, run):
    apply()
    (file,) = world.import_text(finished(scope="workflow").text).files
    assert (file.error, file.new_records) == (None, 0)
    assert "zebedee" not in everything_stored()


def test_what_arrives_later_is_erased_in_its_turn(world, run):
    apply()
    world.wait(seconds=1)
    world.load(Journal().add("x.late", seq=None, text=PRIVATE))
    assert apply() == {run.name: None}
    assert "zebedee" not in everything_stored()
    check_log()


def test_the_dry_run_changes_nothing(world, run):
    before = everything_stored()
    assert [(str(each), each.kept) for each in expired_lineages()] == [("refunds / order-1042", None)]
    assert everything_stored() == before


def test_only_ended_runs_without_a_doubt_go(world):
    world.policy(RETAIN)
    world.load(
        interrupted("stuck"),
        interrupted("unrecoverable").add("run.stopped", reason="x", unrecoverable=True),
        interrupted("doubt").dispatched().add("run.completed"),
        interrupted("twice").dispatched().completed().dispatched().completed(receipt="re_2").add("run.completed"),
        interrupted("replaced"),
        Journal("successor").started(parent="replaced"),
        interrupted("young").wait(days=20).add("run.completed"),
        Journal("other", "payroll").started().add("run.completed"),
    )
    world.wait(days=31)
    assert apply() == {
        "doubt": f"the outcome of {KEY} is unknown",
        "twice": f"{KEY} is flagged duplicate",
        "replaced": "run successor has not ended",
    }
    assert not Run.objects.exclude(erased_at=None).exists()


@pytest.mark.parametrize("name", ["", "order-1042"])
def test_a_legal_hold_keeps_a_run_until_it_is_released(world, run, name):
    hold = retention.place_hold(actor=world.admin, workflow="refunds", run=name, reason="Case 12")
    assert apply() == {run.name: f"legal hold {hold.pk}: Case 12"}
    retention.release_hold(actor=world.admin, id=hold.pk, reason="Settled")
    assert apply() == {run.name: None}
    kinds = AuditEntry.objects.filter(actor="admin", workflow="refunds").order_by("id").values_list("kind", flat=True)
    assert list(kinds) == ["hold.placed", "hold.released"]


def test_a_holds_reasons_are_masked_by_its_workflows_patterns(world):
    world.policy('secret_patterns = ["vault-[0-9]+"]')
    hold = retention.place_hold(actor=world.admin, workflow="refunds", reason="See vault-4471")
    retention.release_hold(actor=world.admin, id=hold.pk, reason="See vault-4472")
    assert [entry.kind for entry in AuditEntry.objects.filter(data__contains="vault-447")] == []


def test_only_an_admin_holds_or_erases_and_a_hold_names_something(world, run):
    with pytest.raises(Refused, match="admin role"):
        retention.place_hold(actor=world.auditor, workflow="refunds", reason="x")
    with pytest.raises(Refused, match="admin role"):
        list(retention.apply_retention(actor=world.operator))
    for workflow, name in (("refund", ""), ("refunds", "order-1"), ("refunds", "\0"), ("\ud800", "")):
        with pytest.raises(BadInput, match=r"no (workflow|run)"):
            retention.place_hold(actor=world.admin, workflow=workflow, run=name, reason="x")


def test_an_erasure_hides_no_edit_before_or_after_it(world, run):
    def edit(old, new):
        with connection.cursor() as cursor:
            cursor.execute("UPDATE recovery_storedrecord SET data = replace(data, %s, %s)", [old, new])

    edit("re_1", "re_2")
    assert apply()[run.name].endswith("was changed")
    edit("re_2", "re_1")
    assert apply() == {run.name: None}
    edit("re_1", "re_2")
    with pytest.raises(Broken, match="was changed"):
        check_log()


def test_a_live_runs_approval_proposal_and_briefing_are_erased_too(world):
    world.policy(RETAIN, "approval = true")
    worker = Worker(world).start(objective=PRIVATE)
    assert worker.ask(arguments=ARGUMENTS).answer == "needs_approval"
    world.do(approvals.grant_approval, worker.run, actor=world.approver, key=KEY)
    assert worker.ask(arguments=ARGUMENTS).answer == "go"
    world.wait(minutes=30)
    choice = Choice(Disposition.HAPPENED, receipt="re_1", result=PRIVATE)
    world.do(settling.dispose, worker.run, key=KEY, choice=choice)
    world.do(runs.resume, worker.run, objective_applies=True)
    second = Worker(world, process="second")
    second.claim(permissions=["payments.refund"])
    second.journal.add("run.completed")
    second.send()
    world.wait(days=31)
    digest = world.action(worker.run).plan.arguments_digest
    assert apply() == {worker.run.name: None}
    assert "zebedee" not in everything_stored()
    assert digest.encode() not in exported(with_records=False)
    assert world.action(worker.run).on_a_persons_word
    assert world.differences() == []


def test_nothing_is_looked_up_with_erased_arguments(world):
    with payments.serve(world.folder / "ledger.sqlite") as service:
        tool, destination = (
            'destination = "payments"' + payments.lookup_toml("refunds"),
            payments.destination_toml(service.url),
        )
        world.policy(text=policy_text(RETAIN, tool) + destination)
        receipt = payments.refund(service.url, "1042", 4900, "5" * 32)["id"]
        run = world.load(
            interrupted(start=world.now - timedelta(seconds=5)).dispatched(stamp="5" * 32).add("run.completed")
        )
        world.do(settling.dispose, run, key=KEY, choice=Choice(Disposition.HAPPENED, receipt=receipt))
        world.wait(days=31)
        assert apply() == {run.name: f"a look-up of {KEY} is still due"}
        Lookup.objects.update(due_at=None)
        assert apply() == {run.name: None}
        world.policy(text=policy_text('retain_for = "1d"', tool) + destination)
        assert not Lookup.objects.exists()


@pytest.mark.parametrize("sample", ["langgraph/completed_secret_unicode", "openai-agents/completed-run"])
def test_a_frameworks_run_is_erased_and_stays_so(world, sample):
    def new_records():
        report = imports.import_paths(actor=COMMAND_LINE, paths=[SAMPLES / sample], choices=Choices(workflow="refunds"))
        return sum(file.new_records for file in report.files)

    world.policy(text=f"[workflows.refunds]\n{RETAIN}")
    assert new_records()
    world.wait(days=3000)
    before = list(Action.objects.order_by("id").values_list("key", "outcome", "flags"))
    assert set(apply().values()) == {None}
    assert list(Action.objects.order_by("id").values_list("key", "outcome", "flags")) == before
    assert set(Action.objects.values_list("summary", flat=True)) == {"[erased]"}
    assert (new_records(), world.differences()) == (0, [])
    check_log()
