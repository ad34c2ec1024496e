"""Fills a store, tells what it holds, or writes the surface: `python -m tests.compatibility.story PART FOLDER`."""

import json
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

import time_machine
from django.conf import settings

from console.management import django_started
from console.schema import migrate_if_needed
from tests.support.journals import LATER


def main(part, folder):
    now = LATER if part == "fill" else LATER + timedelta(hours=1)
    with django_started(), time_machine.travel(now, tick=False) as clock, tempfile.TemporaryDirectory() as scratch:
        migrate_if_needed()
        settings.ALLOWED_HOSTS.append("testserver")
        from tests.compatibility import filling, surface, telling
        from tests.support.world import World

        world = World(Path(scratch), clock)
        if part == "fill":
            filling.fill(world)
            filling.add_what_came_later(world)
        elif part == "tell":
            _write(folder / "meaning.json", telling.meaning(world))
            telling.export(folder)
        else:
            for name, read in surface.PARTS.items():
                _write(folder / f"{name}.json", read())


def _write(path, value):
    path.write_text(json.dumps(value, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
