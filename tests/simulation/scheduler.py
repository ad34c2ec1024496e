"""Processes and threads that take turns on a fake clock, in an order that the seed alone decides."""

import contextlib
import math
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

from greenlet import GreenletExit, getcurrent, greenlet

START = datetime(2026, 3, 2, 9, tzinfo=UTC)


@dataclass(eq=False)
class Process:
    name: str
    dead: bool = False
    frozen_until: float = 0.0
    files: list = field(default_factory=list)  # Closed when it dies.


class Fiber(greenlet):
    def __init__(self, process, work):
        super().__init__(work)
        self.process, self.ready, self.deadline = process, _never, 0.0


def _never():
    return False


class Scheduler:
    """Every turn takes a millisecond, so no two things happen at the same time."""

    def __init__(self, random, clock):
        self._random, self._clock = random, clock
        self._milliseconds = 0
        self._fibers, self._loop = [], getcurrent()
        self._move_to(0)

    @property
    def now(self):
        return self._milliseconds / 1000

    @property
    def process(self):
        return getcurrent().process

    def is_running(self, process):
        return not process.dead and any(fiber.process is process for fiber in self._fibers)

    def spawn(self, process, work, *, after=0.0):
        fiber = Fiber(process, work)
        fiber.parent, fiber.deadline = self._loop, self.now + after
        self._fibers.append(fiber)
        return fiber

    def wait(self, ready, seconds=None):
        """Give up the turn until `ready()`, or for that long. Says whether it is ready."""
        fiber = getcurrent()
        if fiber.process.dead:
            raise GreenletExit
        fiber.ready, fiber.deadline = ready, math.inf if seconds is None else self.now + seconds
        self._loop.switch()
        return bool(ready())

    def sleep(self, seconds):
        self.wait(_never, seconds)

    def kill(self, process):
        """As SIGKILL does: none of its threads gets another turn, so no `finally` runs."""
        process.dead = True
        for file in process.files:
            file.close()
        if getattr(getcurrent(), "process", None) is process:
            self._loop.switch()

    def freeze(self, process, seconds):
        process.frozen_until = self.now + seconds
        if self.process is process:
            self.sleep(0)

    def run(self, seconds, *, until=_never):
        end = self.now + seconds
        while self.now < end and not until():
            turns = [(self._next_turn(fiber), fiber) for fiber in self._fibers if not fiber.process.dead]
            soonest = min([end, *(time for time, _ in turns)])
            self._move_to(max(math.ceil(soonest * 1000), self._milliseconds + 1))
            if due := [fiber for time, fiber in turns if time <= soonest]:
                fiber = self._random.choice(due)
                fiber.switch()
                if fiber.dead:
                    self._fibers.remove(fiber)

    def _next_turn(self, fiber):
        return max(self.now, fiber.process.frozen_until, 0 if fiber.ready() else fiber.deadline)

    def _move_to(self, milliseconds):
        self._milliseconds = milliseconds
        self._clock.move_to(START + timedelta(milliseconds=milliseconds))

    def close(self):
        for fiber in self._fibers:
            self.kill(fiber.process)
        while self._fibers:
            with contextlib.suppress(GreenletExit):
                self._fibers.pop().throw()


def time_module(scheduler):
    return SimpleNamespace(monotonic=lambda: scheduler.now, sleep=scheduler.sleep)


def threading_module(scheduler):
    """As much of `threading` as the client uses."""

    def wait(ready, seconds):
        return bool(ready()) or scheduler.wait(ready, seconds)

    class Thread:
        def __init__(self, target, args=(), kwargs=None, **_):
            self._work = lambda: target(*args, **kwargs or {})

        def start(self):
            self._fiber = scheduler.spawn(scheduler.process, self._work)

        def join(self, timeout=None):
            wait(lambda: self._fiber.dead, timeout)

    class Event:
        _is_set = False

        def set(self):
            self._is_set = True

        def clear(self):
            self._is_set = False

        def is_set(self):
            return self._is_set

        def wait(self, timeout=None):
            return wait(self.is_set, timeout)

    class Lock:
        _held = False

        def acquire(self, blocking=True, timeout=None):
            free = wait(lambda: not self._held, timeout) if blocking else not self._held
            self._held = True
            return free

        def release(self, *_):
            self._held = False

        __enter__, __exit__ = acquire, release

    class Condition(contextlib.nullcontext):
        wait_for = staticmethod(wait)

        def notify_all(self):
            """The scheduler tests every waiter's condition at every turn."""

    return SimpleNamespace(Thread=Thread, Event=Event, Lock=Lock, Condition=Condition)
