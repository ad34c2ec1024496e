"""Operators and approvers who work the queues. They are slow, they collide, and they are not always right."""

from functools import partial

from recovery.domain.attempts import Disposition
from recovery.domain.dispositions import Choice
from recovery.domain.errors import Refused
from recovery.models import Proposal, Run
from recovery.selectors.runs import view_of
from recovery.services import approvals, lookups, runs, settling
from tests.simulation.glances import glance

NAMES = ("ann", "bob", "cho")


class People:
    """Each has both roles. Each reason says when its page was opened, which lets the checker tell a stale one."""

    def __init__(self, world, actors, bank, on_decision):
        self.world, self.random, self.actors, self.bank = world, world.random, actors, bank
        self._on_decision = on_decision
        self.deciding = 0

    def work_the_queues(self):
        """Says whether there was anything in them."""
        if proposals := glance("proposals"):
            proposal = Proposal.objects.get(pk=proposals[0][0])
            self._open(proposal.run_id, partial(self._answer, proposal))
        elif waiting := glance("approvals"):
            run, key = waiting[0]
            self._open(run, partial(self._approve, key))
        elif doubts := glance("unknown"):
            run, key, being_looked_up, flags = doubts[0]
            if self.random.random() < (0.25 if being_looked_up and not flags else 0.9):
                self._open(run, partial(self._settle, key))
        elif stuck := glance("stuck"):
            self._open(self.random.choice(stuck)[0], self._recover)
        else:
            return False
        return True

    def meddle(self):
        if unfinished := glance("unfinished"):
            self._open(unfinished[0][0], self._interfere)

    def _open(self, id, choose):
        run = Run.objects.get(pk=id)
        world, view = self.world, view_of(run)
        page = {"run": run, "version": view.version, "reason": f"Seen at {world.scheduler.now:.3f}"}
        delay = self.random.uniform(4, 20) if world.strikes("stale page", 0.12) else self.random.uniform(0, 0.5)
        for actor in self.random.sample(self.actors, 1 + world.strikes("two people decide at once", 0.12)):
            self.deciding += 1
            world.later(delay, partial(self._decide, choose(view.assessment), actor=actor, **page))

    def _decide(self, service, **order):
        name = getattr(service, "func", service).__name__.lstrip("_")
        try:
            service(**order)
        except Refused as refusal:
            self.world.note(f"decision refused ({refusal.code})", f"{name} {order['run'].name}")
        else:
            given = getattr(service, "keywords", {})
            self.world.note(f"decided {name}", f"{order['run'].name} {given.get('choice') or given.get('key', '')}")
            self._on_decision()
        finally:
            self.deciding -= 1

    def _pick(self, *weighted):
        return self.random.choices([each for _, each in weighted], [weight for weight, _ in weighted])[0]

    def _answer(self, proposal, _):
        return partial(self._pick((6, _second), (1, _decline)), proposal=proposal)

    def _approve(self, key, _):
        grant = partial(approvals.grant_approval, key=key, renew=self.random.random() < 0.85)
        return self._pick((12, grant), (1, partial(approvals.deny_approval, key=key)))

    def _settle(self, key, assessment):
        flags = assessment.actions[key].flags if key in assessment.actions else ()
        if flags:
            return partial(settling.acknowledge, key=key, flag=min(flags))
        paid = self.bank.paid(key)
        receipt = paid[-1].receipt if paid else "re_mistaken"
        choice = self._pick(
            (8 if paid else 0.3, Choice(Disposition.HAPPENED, receipt)),
            (5 if paid else 8, Choice(Disposition.DID_NOT_HAPPEN)),
            (1.5, Choice(Disposition.SKIP)),
            (2 if paid else 0, Choice(Disposition.UNDONE, receipt, reference="reversed", again=True)),
        )
        return self._pick((8, partial(settling.dispose, key=key, choice=choice)), (1, partial(_ask_again, key=key)))

    def _recover(self, assessment):
        resume = partial(runs.resume, objective_applies=True)
        ready = not assessment.verdict.blockers
        return self._pick((16 if ready else 2, resume), (2, runs.new_run), (1, runs.refresh), (0.5, runs.abandon))

    def _interfere(self, assessment):
        approved = [key for key, action in assessment.actions.items() if action.granted]
        return partial(approvals.revoke_approval, key=approved[0]) if approved else runs.stop


def _second(*, run, **order):
    settling.second(**order)


def _decline(*, run, **order):
    settling.decline(**order)


def _ask_again(*, actor, run, key, **_):
    lookups.ask_again(actor=actor, run=run, key=key)
