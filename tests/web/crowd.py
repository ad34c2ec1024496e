"""A console with something of every kind in it, and markup in every field that takes text."""

from datetime import timedelta

from examples import payments
from recovery.domain.attempts import Disposition
from recovery.domain.dispositions import Choice
from recovery.domain.drills.report import Change
from recovery.services import settling, teamwork
from tests.api.callers import Caller, Callers
from tests.support.drills import Drilling
from tests.support.journals import KEY, START, Journal, interrupted

MARK = '"><blink>`<blink>`/x'
STAMP = "5" * 32


def fill_the_console(world, service):
    payments.refund(service.url, "1042", 9400, STAMP)
    conflict = world.load(interrupted("conflict", start=START - timedelta(hours=5)).dispatched(stamp=STAMP))
    world.ask()
    teamwork.assign(actor=world.operator, item=conflict.actions.get(), to=world.approver.name, comment=MARK)
    teamwork.save_filter(actor=world.operator, name=MARK, queue="unknown", query="workflow=refunds")

    ready = interrupted("ready", start=START - timedelta(hours=9)).dispatched().completed()
    world.load(ready.checkpoint("cp-2", completed_steps=["read", "refund"]).planned("next", arguments={}))
    world.load(interrupted("waiting").planned().approval("requested"))

    drill = Drilling(Caller(Callers(world).token("drill")))
    drill.finish({"evidence": MARK, "checkpoint": MARK}, {"change": Change.FILE, "effects": "not_shown"})

    marked = Journal(MARK, MARK).started(owner=MARK).checkpoint()
    marked.checkpoint(MARK, objective=MARK, permissions=[MARK], decisions=[{MARK: MARK}], evidence=[{"name": MARK}])
    run = world.load(marked.dispatched(KEY, tool=MARK, arguments={MARK: MARK}).add("output.accepted", inputs=[]))
    world.do(settling.dispose, run, key=KEY, choice=Choice(Disposition.SKIP), reason=MARK)
    teamwork.comment(actor=world.operator, item=run, text=MARK)
