"""Measuring in turns, so that a busy moment falls on all contenders alike."""

import random
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

K = TypeVar("K")
T = TypeVar("T")


def in_turns(contenders: Mapping[K, Callable[[], T]], rounds: int, *, warm_up: int = 1) -> dict[K, list[T]]:
    """What each gave in each round. The order is shuffled, so that none always follows the same one."""
    names, order = list(contenders), random.Random(0)
    samples: dict[K, list[T]] = {name: [] for name in names}
    for _ in range(warm_up + rounds):
        for name in order.sample(names, len(names)):
            samples[name].append(contenders[name]())
    return {name: each[warm_up:] for name, each in samples.items()}


def milliseconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return (time.perf_counter() - started) * 1000
