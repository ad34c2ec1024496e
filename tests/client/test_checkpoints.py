import hashlib
from datetime import datetime

import pytest

import recovery_client as rc
from recovery.domain.checkpoints import SEVEN_FIELDS
from recovery.domain.journal_format import parse_record


def test_every_checkpoint_has_the_seven_fields_and_no_pending_steps_unless_given(shop):
    with shop.run(permissions=["payments.refund"]) as run:
        run.checkpoint(pending_steps=["notify"])
        run.checkpoint()
    saved = [parse_record(record).body for record in shop.records("checkpoint")]
    assert all(each.keys() >= set(SEVEN_FIELDS) and each["permissions"] == ["payments.refund"] for each in saved)
    assert [each.get("pending_steps") for each in saved] == [None, [{"step": "notify"}], None]
    assert [each["next_action"]["step"] for each in saved] == ["start", "notify", "continue"]


def test_what_a_run_relies_on_is_carried_into_later_checkpoints_and_files_are_hashed_again(shop):
    letter = shop.folder / "letter.txt"
    letter.write_text("draft")
    with shop.run(workspace=shop.folder, objective="Refund order 1042") as run:
        run.checkpoint(evidence={"order": "7"}, verify={"open": True}, artifacts=["letter.txt"], completed_steps=["a"])
        with run.step("refund"):
            shop.refund("1042")
        letter.write_text("final")
        run.checkpoint()
    last = shop.records("checkpoint")[-1]
    assert last["artifacts"] == [{"path": "letter.txt", "sha256": hashlib.sha256(b"final").hexdigest()}]
    assert last["evidence"] == [{"name": "order", "version": "7"}]
    assert last["verify"] == [{"name": "open", "equals": True}]
    assert (last["objective"], last["completed_steps"]) == ("Refund order 1042", ["a", "refund"])
    assert shop.records("action.dispatched")[0]["step"] == "refund"


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"complete_steps": []}, "complete_steps"),
        ({"completed_steps": "refund"}, "must be a list"),
        ({"artifacts": ["missing.pdf"]}, "missing.pdf"),
        ({"expires_at": datetime.fromisoformat("2030-01-01")}, "time zone"),
    ],
)
def test_a_mistaken_checkpoint_is_refused_by_name(shop, fields, named):
    with shop.run() as run, pytest.raises(rc.UsageError, match=named):
        run.checkpoint(**fields)
    assert len(shop.records("checkpoint")) == 1


def test_every_kind_of_record_is_one_that_the_console_reads(shop):
    with shop.run(owner="finance", limits={"turns": 5}) as run:
        run.plan(rc.Tool("act").call({}))
        run.usage(turns=1, cost=0.25)
        run.observe("order", None)
        run.guardrail_tripped("tone")
        run.output_accepted(artifacts=["letter.txt"])
        run.result = {"refunded": True}
    read = [parse_record(record) for record in shop.records()]
    assert [record.seq for record in read if record.type != "fact.observed"] == list(range(1, 8))
    assert read[-1].body == {"result": {"refunded": True}}
