"""What the parts of one history share: the dice, the scheduler, the count of what happened, and the trace."""

from collections import Counter
from random import Random

from tests.simulation.scheduler import Process, Scheduler

WORKFLOW = "refunds"


class World:
    def __init__(self, seed, clock):
        self.random = Random(seed)
        self.scheduler = Scheduler(self.random, clock)
        self.outside = Process("the outside")  # The network, the people and the console's server. It never dies.
        self.counts, self.trace = Counter(), []
        self.calm = False  # No more faults.
        self.over = False  # Its processes are being cleared away.
        self._weights = {}

    def note(self, event, detail=""):
        self.counts[event] += 1
        self.trace.append(f"{self.scheduler.now:8.3f} {event} {detail}".rstrip())

    def strikes(self, fault, chance, detail=""):
        """Each history has some faults often and others never, which reaches further than an even mix does."""
        if fault not in self._weights:
            self._weights[fault] = self.random.choice([0, 1, 1, 2])
        struck = not self.calm and self.random.random() < chance * self._weights[fault]
        if struck:
            self.note(fault, detail)
        return struck

    def later(self, seconds, work):
        self.scheduler.spawn(self.outside, work, after=seconds)

    def pause(self, shortest, longest):
        self.scheduler.sleep(self.random.uniform(shortest, longest))
