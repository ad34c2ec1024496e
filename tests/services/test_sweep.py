from datetime import timedelta

import pytest
from django.core.management import call_command

from recovery import tasks
from recovery.models import HeldReceipt, Lookup, Run, StoredRecord, Term
from recovery.selectors.search import search
from recovery.services import draining, setbacks, sweeping
from tests.support.journals import LATER, interrupted


def test_a_part_of_the_sweep_that_fails_holds_up_no_other(world, monkeypatch, caplog):
    world.policy('resume = "when_ready"')
    world.load(interrupted(start=LATER))
    world.clock.shift(timedelta(minutes=5))
    monkeypatch.setattr(draining, "wake_destinations", lambda: 1 / 0)
    tasks.sweep()
    assert Run.objects.get().state == "resuming"
    assert "ZeroDivisionError" in caplog.text


def test_an_idle_sweep_takes_few_queries_however_many_destinations_there_are(world, django_assert_max_num_queries):
    world.policy(
        tool="".join(f'[destinations.d{n}]\nkind = "sql"\nurl = "sqlite:///{world.folder}/db"\n' for n in range(9))
    )
    world.load(interrupted())
    tasks.sweep()
    with django_assert_max_num_queries(15):
        tasks.sweep()


def damage(name):
    """Gives what mends it."""
    record = StoredRecord.objects.filter(run__name=name).first()
    StoredRecord.objects.filter(pk=record.pk).update(data="nonsense")
    return record.save


def states():
    return list(Run.objects.order_by("name").values_list("state", flat=True))


@pytest.mark.parametrize("batch", [1, 100])
def test_a_run_that_cannot_be_derived_holds_up_no_other_and_is_tried_again(world, monkeypatch, caplog, batch):
    monkeypatch.setattr(sweeping, "RUNS_PER_TRANSACTION", batch)
    world.load(*(interrupted(name, start=LATER) for name in "abc"))
    mend = damage("a")
    world.wait(minutes=5)
    world.wait(seconds=2)
    assert states() == ["running", "interrupted", "interrupted"]
    assert caplog.text.count("run 'a' of 'refunds' could not be derived") == 1
    mend()
    world.wait(minutes=1)
    assert states() == ["interrupted"] * 3


def test_a_run_that_cannot_be_derived_keeps_no_other_from_resuming(world):
    world.policy('resume = "when_ready"')
    world.load(*(interrupted(name) for name in "ab"))
    mend = damage("a")
    tasks.sweep()
    assert states() == ["interrupted", "resuming"]
    mend()
    world.clock.shift(setbacks.REST)
    tasks.sweep()
    assert states() == ["resuming"] * 2


def test_rebuild_goes_on_past_a_run_that_cannot_be_derived(world, capsys):
    world.load(*(interrupted(name) for name in "ab"))
    Run.objects.update(stuck=False)
    damage("a")
    with pytest.raises(SystemExit):
        call_command("rebuild")
    assert "1 run rebuilt; 1 difference corrected.\n1 run could not be rebuilt." in capsys.readouterr().out
    assert Run.objects.get(stuck=True).name == "b"


def test_rebuild_repairs_receipts_search_terms_and_look_ups(world):
    shop = f'[destinations.shop]\nkind = "sql"\nurl = "sqlite:///{world.folder}/shop.db"'
    lookup = 'lookup = { table = "refunds", id = "id", stamp = "stamp", match = { order_id = "order_id" } }'
    world.policy(tool=f'destination = "shop"\n{lookup}\n{shop}')
    world.load(interrupted("paid").dispatched().completed(), interrupted("sent").dispatched(stamp="rc-1"))

    def indexes():
        terms = Term.objects.values_list("text", "run", "action", "private")
        return set(terms), list(HeldReceipt.objects.values_list("action", "receipt")), Lookup.objects.count()

    before = indexes()
    HeldReceipt.objects.update(receipt="re_other")
    Term.objects.filter(text="re_1").update(private=False)
    Term.objects.filter(text="sent").delete()
    Lookup.objects.all().delete()
    assert world.differences() == [
        "refunds / paid: action refund:1042 had another receipt_ids",
        "refunds / sent: action refund:1042 had another lookup_basis",
        "refunds / paid: search terms were missing",
        "refunds / sent: search terms were missing",
    ]
    assert (indexes(), world.differences()) == (before, [])
    assert [run.name for run in search(world.operator, "sent").runs] == ["sent"]
