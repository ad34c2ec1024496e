import io
import json
import re
from datetime import timedelta

import pytest

from recovery.domain.attempts import Disposition
from recovery.domain.dispositions import Choice
from recovery.domain.errors import BadInput, Refused
from recovery.domain.exporting import View, parse_references
from recovery.domain.spreadsheets import csv_line
from recovery.domain.trial_policy import trial_workflow
from recovery.models import Action, Run
from recovery.selectors import entries, logs
from recovery.services import runs, settling
from tests.logs.stories import cleared, export, paid, recovered, rows
from tests.support.journals import KEY, START, interrupted
from tests.support.sealed import verified


def logs_in(bundle):
    verified(bundle)
    return sorted(set(re.findall(r'original_run\\?":\s*\\?"([\w-]+)', bundle.decode())))


def test_a_bundle_verifies_with_arguments_or_without(world):
    run = recovered(world)
    for actor, order, shown in (
        (world.auditor, {}, False),
        (cleared(world), {"without_arguments": True}, False),
        (cleared(world), {}, True),
    ):
        bundle, _ = export(actor, run=run.name, **order)
        assert (logs_in(bundle), b"Zebedee" in bundle) == ([run.name], shown)
        assert (world.last_entry().run, world.last_entry().detail["with_arguments"]) == (run, shown)


@pytest.mark.parametrize("format", ["bundle", "jsonl", "csv", "html"])
def test_an_export_is_logged_and_keeps_to_its_auditors_workflows(world, format):
    for workflow in ("refunds", "payroll"):
        world.do(runs.abandon, world.load(paid(1, f"of_{workflow}", workflow=workflow)))
    scoped = world.user("scoped", "auditor", workflows=["refunds"]).actor
    content, _ = export(scoped, format)
    assert (b"of_refunds" in content, b"payroll" in content, b"Zebedee" in content) == (True, False, False)
    assert (world.last_entry().kind, world.last_entry().detail["format"]) == ("log.exported", format)
    for actor, order in ((scoped, {"workflow": "payroll"}), (world.operator, {})):
        with pytest.raises(Refused, match="auditor role"):
            export(actor, format, **order)
        assert (world.last_entry().refused, world.last_entry().actor) == (True, actor.name)
    with pytest.raises(BadInput, match="no run named"):
        export(scoped, format, run="run-of_payroll")


def test_a_period_and_a_tool_choose_whole_lineages(world, monkeypatch):
    monkeypatch.setattr(logs, "RUNS_PER_READ", 1)
    monkeypatch.setattr(entries, "ENTRIES_PER_READ", 2)
    early = world.load(paid(1, "early", start=START - timedelta(days=9)))
    world.load(interrupted("mail").dispatched(tool="send_email"))
    assert logs_in(export(world.auditor, since=START)[0]) == ["mail"]
    world.do(runs.new_run, early)
    assert logs_in(export(world.auditor, until=START)[0]) == ["run-early"]
    bundle, made = export(world.auditor, tool="issue_refund", since=START)
    assert (logs_in(bundle), made.contents.logs) == (["run-early"], 1)
    assert [row["kind"] for row in rows(export(world.auditor, "csv", tool="issue_refund")[0])] == ["run.replaced"]
    numbers = [int(row["entry"]) for row in rows(export(world.auditor, "csv")[0])]
    assert numbers == list(range(numbers[0], world.last_entry().pk + 1))


def test_a_list_reports_its_misses_and_gives_no_argument_away(world):
    world.load(paid(1001, "re_1"), paid(1002, "re_2"), paid(10010, "re_3"), interrupted("order-77001"))
    listed = ["RE_2", "A-1001", "#77001", "re_9", "Zebedee9"]
    bundle, made = export(cleared(world), references=listed)
    assert (logs_in(bundle), made.contents.misses) == (["order-77001", "run-re_1", "run-re_2"], listed[3:])
    assert world.last_entry().detail["selection"] == {"references": 5}
    bundle, made = export(world.auditor, references=listed)
    assert (logs_in(bundle), made.contents.misses) == (["order-77001", "run-re_2"], ["A-1001", *listed[3:]])
    assert b"3 of 5 not found" in export(world.auditor, "html", references=listed)[0]


def test_a_receipt_is_found_by_its_id_and_not_by_the_arguments_that_it_repeats(world):
    recovered(world)
    assert export(world.auditor, "csv", references=["re_77", "Zebedee"])[1].contents.misses == ["Zebedee"]


def test_the_population_has_one_row_for_each_effect(world):
    world.policy()
    journal = interrupted().dispatched("read", tool="read_order").completed("read", "page")
    journal.dispatched("twice").completed("twice", "re_1").dispatched("twice").completed("twice", "re_2")
    for key, receipts in (("retried", [None, "re_3"]), ("doubt", [None]), ("undone", ["re_4"])):
        for receipt in receipts:
            journal.dispatched(key, arguments={"for": key}).completed(key, receipt)
    journal.dispatched("refused", arguments={}).add("action.failed", action="refused", error="No").planned("later")
    run = world.load(journal.dispatched("shared", scope="workflow", arguments=[1]).completed("shared", "re_5"))
    world.load(interrupted("other").planned("shared", scope="workflow", arguments=[1]))
    world.load(paid(1, "before", start=START - timedelta(days=1)))
    world.do(settling.dispose, run, key="undone", choice=Choice(Disposition.UNDONE, reference="rev_1"))
    world.do(runs.new_run, run)
    content, made = export(world.auditor, "csv", effects=True, since=START)
    assert [(row["action"], row["status"], row["receipt"]) for row in rows(content)] == [
        ("twice", "happened", "re_1"),
        ("twice", "happened", "re_2"),
        ("retried", "happened", "re_3"),
        ("doubt", "unknown", ""),
        ("undone", "undone", "re_4"),
        ("shared", "happened", "re_5"),
    ]
    assert verified(made.sign("effects.csv")).statements["population"] == {"count": 6}
    assert "arguments" not in rows(content)[0]


def test_the_ready_views_hold_what_they_name(world):
    world.policy("second_person = false")
    both, skip = world.user("both", "operator", "approver").actor, Choice(Disposition.SKIP)
    alone, waiting = (world.load(interrupted(name).dispatched()) for name in ("alone", "waiting"))
    world.do(settling.dispose, alone, actor=both, key=KEY, choice=skip, confirmation="I accept")
    world.do(settling.dispose, waiting, key=KEY, choice=skip, reason='"self_approved":true,"risk":"x"')
    twins = [world.load(paid(1, name).dispatched("pay").completed("pay", "re_0")) for name in ("seen", "unseen")]
    world.do(settling.acknowledge, twins[0], key="pay", flag="duplicate")
    with pytest.raises(Refused):
        world.do(runs.resume, waiting, objective_applies=True)
    found = {view: [row["run"] for row in rows(export(world.auditor, "csv", view=view)[0])] for view in View}
    assert list(found.values()) == [["alone"], ["alone"], ["run-seen"], ["waiting"]]
    assert logs_in(export(world.auditor, view=View.DUPLICATES)[0]) == ["run-seen", "run-unseen"]


def test_the_feed_goes_on_from_its_cursor(world):
    run, _ = world.load(interrupted()), world.operator
    _, first = export(world.auditor, "jsonl")
    world.do(runs.abandon, run)
    content, _ = export(world.auditor, "jsonl", cursor=first.contents.next_cursor)
    verified(content)
    kinds = [json.loads(line)["entry"]["kind"] for line in io.BytesIO(content)]
    assert [kind for kind in kinds if kind != "records.sealed"] == ["run.abandoned", "log.exported"]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "\n1", "＝1", "007", "1E5", "1" * 16])
def test_what_a_spreadsheet_would_run_or_change_stays_text(text):
    assert csv_line([text]) == f'"\'{text}"\r\n'.encode()


def test_a_cell_cannot_leave_its_place():
    assert csv_line(['a",=1;b', "é\0", 1042, "1042", None]) == '"a"",=1;b","é\ufffd","1042","1042",""\r\n'.encode()
    assert len(csv_line(["😀" * 20_000]).decode().encode("utf-16-le")) < 2 * 32_767


@pytest.mark.parametrize("text", ["a1\nb2\n", '\ufeff"a1",\r\n\r\n b2 ;a1', "a1 b2", "'a1\tb2\u00a0"])
def test_a_list_is_read_however_it_was_pasted(text):
    assert parse_references(text) == ["a1", "b2"]


def test_a_drill_is_labelled_and_stays_out_of_samples(world):
    world.load(paid(1, "re_1"))
    trial = world.load(paid(2, "re_2", workflow="trial"))
    for model in (Run, Action):
        model.objects.filter(workflow="trial").update(workflow=trial_workflow("refunds", 1, 1))
    trial.refresh_from_db()
    assert [row["receipt"] for row in rows(export(world.auditor, "csv", effects=True)[0])] == ["re_1"]
    assert [row["drill"] for row in rows(export(world.auditor, "csv", effects=True, run=trial.name)[0])] == ["yes"]
    assert export(world.auditor, "html")[0].count(b"<strong>A drill.") == 1
