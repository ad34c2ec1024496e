"""Who may write to a live run, and whose clock times it."""

from dataclasses import replace

import pytest

from recovery.domain.errors import Refused
from recovery.services import live
from tests.support.journals import Journal
from tests.support.workers import Worker


def test_live_records_are_timed_by_the_consoles_clock(world, worker):
    assert world.assessment(worker.run).verdict.state == "running"


def test_a_restarted_process_is_refused(world, worker):
    with pytest.raises(Refused, match="claim a grant"):
        Worker(world, process="restarted").start()
    for process in ("restarted", ""):
        other = Worker(world, process=process)
        other.journal.add("usage", seq=3, turns=1)
        with pytest.raises(Refused, match="held by agents"):
            other.send()
    assert world.last_entry().refused


def test_a_worker_writes_no_other_workflow_and_a_monitor_only_observes(world, worker):
    with pytest.raises(Refused, match="not for workflow payroll"):
        live.append_live(sender=worker.sender, records=Journal(workflow="payroll").started().records)
    monitor = live.Sender("probe", "monitor", None)
    with pytest.raises(Refused, match="observations only"):
        live.append_live(sender=monitor, records=Journal("other").started().records)
    assert live.append_live(sender=monitor, records=Journal().add("fact.observed", name="n", value=1).records).stored


def test_nothing_but_the_console_fences_a_live_epoch(world, worker):
    for journal in (
        Journal().resumed(),
        Journal().add("heartbeat", epoch=2),
        Journal("b").started(parent="order-1042"),
    ):
        assert world.import_text(journal.text).files[0].error.code == "not_holder"
        with pytest.raises(Refused):
            live.append_live(sender=replace(worker.sender, process=""), records=journal.records)
    assert worker.ask().answer == "go"
