import json
from pathlib import Path

import pytest

from recovery.domain.attempts import Disposition
from recovery.domain.dispositions import Choice
from recovery.domain.errors import Refused
from recovery.models import Run
from recovery.services import accounts, handoff, imports, retention, runs, settling
from tests.logs.stories import LEDGER, cleared, export, log_of, recovered
from tests.support.journals import KEY, Journal, interrupted
from tests.support.sealed import verified
from tests.support.workers import Worker

DATA = Path(__file__).parents[1] / "data"
QUESTIONS = "origin why_it_stopped checkpoints resume_tests sandboxes permissions actions approvals decisions"
QUESTIONS += " results cost"


def test_a_recovery_is_told_whole_and_in_order(world):
    log = log_of(recovered(world))
    assert [name for name in log if name in QUESTIONS.split()] == QUESTIONS.split()
    assert (log["origin"]["run"], log["origin"]["objective"]) == ("order-1042", "Refund order 1042")
    assert "epoch 1 was last heard" in log["why_it_stopped"][0]["reasons"][0]
    assert [(each["checkpoint"], each["workflow_version"]) for each in log["checkpoints"]] == [("cp-1", "3")]
    (test,), (sandbox,), (permissions,), (action,) = (log[name] for name in QUESTIONS.split()[3:7])
    assert [test[at]["checks"]["evidence"]["result"] for at in ("at_the_decision", "at_the_claim")] == [
        "deferred",
        "pass",
    ]
    assert (sandbox["sandbox"], sandbox["epoch"], sandbox["permissions"]) == ("sandbox-2", 2, ["payments.refund"])
    assert (permissions["dropped"], permissions["at_the_claim"]) == (["orders.read"], ["payments.refund"])
    assert [each["state"] for each in action["attempts"]] == ["not_applied", "has_receipt"]
    assert action["attempts"][1]["receipts"][0]["receipt"] == {"id": "re_77"}
    assert [(each["status"], each["spent_by_attempt"]) for each in log["approvals"]] == [("spent", 1), ("spent", 2)]
    by_kind = {each["kind"]: each for each in log["decisions"]}
    made, resumed = by_kind["action.disposed"], by_kind["run.resumed"]
    assert (made["by"], made["roles"], made["reason"]) == ("operator", ["operator"], "Not on the dashboard")
    assert (made["second_person"]["by"], made["second_person"]["roles"]) == ("approver", ["approver"])
    assert made["policy_version"] < resumed["policy_version"]
    assert (log["results"][0]["state"], log["results"][0]["inputs"]) == ("completed", [LEDGER])
    assert [log["cost"][name] for name in ("tokens", "tool_calls", "seconds")] == [300, 1, 1200]
    assert [(each["mark"], each["by"]) for each in log["marks"]] == [
        ("on_a_persons_word", "operator"),
        ("accepted_risk", "operator and approver"),
    ]


def test_it_quotes_no_content_and_arguments_only_to_those_allowed(world):
    run = recovered(world)
    hidden, shown = (log_of(run, allowed) for allowed in (False, True))
    for log in (hidden, shown):
        assert not any(text in json.dumps(log) for text in ("private words", "Source text", "Dear customer"))
    assert ("Zebedee" in json.dumps(hidden), "Zebedee" in json.dumps(shown)) == (False, True)
    records = [each.record for each in run.records.all()]
    digests = {each[:20] for r in records for each in (r.arguments_digest, r.receipt_digest) if each}
    assert not [each for each in digests if each in json.dumps(hidden)]
    del hidden["runs"]  # The API's account of each run names records by their digests.
    assert not [r.digest for r in records if r.digest[:20] in json.dumps(hidden)]


def test_a_failed_claim_keeps_the_test_that_failed_it(world):
    world.policy()
    run = Worker(world).start(evidence=[LEDGER]).run
    world.wait(minutes=5)
    world.do(runs.resume, run, objective_applies=True)
    with pytest.raises(Refused):
        Worker(world, process="second").claim(facts={"ledger": "42"})
    log = log_of(run)
    (test,) = log["resume_tests"]
    assert (test["status"], test["at_the_decision"]["verdict"], test["at_the_claim"]["verdict"]) == (
        *("failed", "ready", "blocked"),
    )
    assert (log["sandboxes"], log["cost"]["interruptions"][0]["ended"]) == ([], "still_waiting")


def test_a_successor_shares_the_log_and_all_the_old_runs_work_is_lost(world):
    world.policy()
    old = world.load(Journal().started().add("usage", tokens=70).checkpoint().dispatched().add("usage", tokens=5))
    world.do(settling.dispose, old, key=KEY, choice=Choice(Disposition.HAPPENED, "re_1"))
    new = world.do(runs.new_run, old)
    Worker(world, process="heir").claim()
    log = log_of(new)
    assert log == log_of(old)
    assert [each["run"] for each in log["results"]] == [each["run"] for each in log["sandboxes"]] == [new.name]
    (action,) = log["actions"]
    assert (action["settled_by"]["by"], action["on_a_persons_word"]) == ("operator", True)
    assert (log["cost"]["tokens"], log["cost"]["tool_calls"]) == (75, None)
    assert log["cost"]["interruptions"][0]["ended"] == "replaced"


def test_work_that_was_lost_twice_over_counts_once(world):
    journal = interrupted().add("usage", tokens=10).resumed().add("usage", tokens=20).wait(minutes=2).resumed()
    cost = log_of(world.load(journal.add("usage", tokens=40).add("run.completed")))["cost"]
    assert [(each["tokens"], each["seconds"]) for each in cost["interruptions"]] == [(10, 1), (20, 121)]
    assert (cost["tokens"], cost["used_in_all"]["tokens"]) == (30, 70)


def test_a_risk_that_one_person_accepted_is_marked_so(world):
    world.policy("second_person = false")
    run, both = world.load(interrupted().dispatched()), world.user("both", "operator", "approver").actor
    world.do(settling.dispose, run, actor=both, key=KEY, choice=Choice(Disposition.SKIP), confirmation="I accept")
    assert [each["mark"] for each in log_of(run)["marks"]] == ["on_a_persons_word", "accepted_risk", "self_approved"]


def test_an_erased_run_still_has_a_log_which_says_so(world):
    run = recovered(world)
    before = log_of(run, with_arguments=True)
    world.policy('retain_for = "30d"', "approval = true")
    world.wait(days=31)
    list(retention.apply_retention(actor=accounts.COMMAND_LINE))
    after = log_of(run, with_arguments=True)
    assert [each["run"] for each in after["erased"]] == [run.name] and "Zebedee" not in json.dumps(after)
    assert all(after[name] == before[name] for name in ("marks", "resume_tests", "permissions", "cost"))
    page = export(cleared(world), "html")[0]
    assert b"Retention erased the content of order-1042" in page and b"re_77" in page
    verified(export(cleared(world))[0])


def test_a_look_up_is_evidence_and_settles_on_nobodys_word(world, service):
    run = world.load(interrupted().dispatched(stamp="stamp-1"))
    world.ask()
    log = log_of(run)
    (action,) = log["actions"]
    assert (action["evidence"][-1]["answer"], len(action["evidence"][-1]["conditions"])) == ("absent", 5)
    assert (action["settled_by"]["source"], action["settled_by"]["by"], log["marks"]) == ("lookup", "payments", [])
    assert b"It settled attempt 1." in export(cleared(world), "html")[0]


def test_a_claim_by_hand_rests_on_its_makers_word(world):
    world.policy()
    run = world.load(Journal().started().checkpoint(evidence=[LEDGER]))
    world.do(runs.resume, run, objective_applies=True)
    world.do(handoff.claim_by_hand, run, attested=["evidence-0"])
    log = log_of(run)
    assert log["resume_tests"][0]["at_the_claim"]["attested_by_hand"] == ["ledger"]
    assert (log["sandboxes"][0]["handed_off"], log["permissions"][0]["at_the_claim"]) == (True, ["payments.refund"])
    assert [each["what"] for each in log["marks"]] == ["that ledger was unchanged at the claim"]
    assert b"operator attested ledger as unchanged" in export(world.auditor, "html")[0]


@pytest.mark.slow
def test_every_scenario_and_sample_has_a_log_a_page_and_a_population(world):
    folders = [*sorted((DATA / "scenarios").iterdir()), *sorted((DATA / "samples").glob("*/*"))]
    for number, folder in enumerate(each for each in folders if each.is_dir()):
        for path in folder.glob("*.jsonl") if folder.parent.name == "scenarios" else ():
            world.import_text(path.read_text().replace('"workflow": "', f'"workflow": "w{number}-'))
        if folder.parent.name != "scenarios":
            choices = imports.Choices(workflow=f"w{number}")
            imports.import_paths(actor=accounts.COMMAND_LINE, paths=[folder], choices=choices)
    lineages = Run.objects.values("workflow", "root").distinct().count()
    assert lineages > 80
    for actor in (world.auditor, cleared(world)):
        page, made = export(actor, "html")
        assert page.count(b"11. What the interruption cost") == made.contents.logs == lineages
        assert export(actor, "csv", effects=True)[1].contents.effects > 30
