"""Imports make many objects and no garbage, so looking for it meanwhile only slows a start."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """What exists by the end is never looked at again, which also keeps it shared after a fork."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
