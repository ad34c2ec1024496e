from datetime import timedelta

import pytest

from recovery.domain.errors import BadInput
from recovery.domain.snapshots import Snapshot, snapshot_record
from recovery.readers import spool as spooling
from recovery.readers.spool import open_spool
from tests.support.journals import START, Journal, interrupted

SINCE, RECENT = START + timedelta(days=1), START + timedelta(days=2)


@pytest.fixture(autouse=True, params=[1, spooling.HELD_BYTES])
def held_bytes(request, monkeypatch):
    monkeypatch.setattr(spooling, "HELD_BYTES", request.param)


def kept(*files):
    with open_spool(SINCE) as spool:
        for number, records in enumerate(files):
            spool.add(number, records)
        spool.leave_out_old_runs()
        return {records[0].run: records for records in map(list, spool.runs())}


def test_a_run_that_is_active_in_one_file_keeps_its_old_records_in_another():
    records = interrupted().dispatched().wait(days=2).add("heartbeat").records
    assert kept(records[:-1] + interrupted("old").records, records[-1:]) == {"order-1042": records}


def test_old_ancestors_of_an_active_run_stay():
    runs = [interrupted("first"), Journal("second").started(parent="first"), interrupted("stranger")]
    runs.append(Journal("third", start=RECENT).started(parent="second"))
    assert kept(*(run.records for run in runs)).keys() == {"first", "second", "third"}


@pytest.mark.parametrize(("scope", "names"), [("workflow", {"old", "new"}), ("run", {"new"})])
def test_an_old_run_stays_if_an_active_one_shares_its_key(scope, names):
    old, new = interrupted("old").dispatched(scope=scope), interrupted("new", start=RECENT).planned()
    assert kept(old.records, new.records).keys() == names


def test_files_that_give_no_time_stay():
    snapshots = {name: Snapshot("f", "ref", "0", "unfinished", at=at) for name, at in (("old", START), ("any", None))}
    assert kept(snapshot_record("w", name, each, at=RECENT) for name, each in snapshots.items()).keys() == {"any"}


def test_nothing_is_left_of_a_file_that_fails():
    def failing():
        yield from interrupted("bad").records
        raise BadInput("cut short")

    with open_spool() as spool:
        with pytest.raises(BadInput):
            spool.add(0, failing())
        spool.add(1, interrupted().records)
        assert list(spool.names()) == [("refunds", "order-1042")]
