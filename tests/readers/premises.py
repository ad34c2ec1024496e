"""What the frameworks' shops share: a folder for saved state, a ledger of effects, and places to be killed at."""

import json
import os
import signal


class Premises:
    def __init__(self, root):
        self.folder = root / "saved"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.ledger_file = root / "ledger"
        self.ledger_file.touch()
        self.kill_at = self.fail_at = self.heard = None

    def trip(self, point):
        if point == self.kill_at:
            os.kill(os.getpid(), signal.SIGKILL)
        if point == self.fail_at:
            raise ConnectionError("the line went dead")

    def effect(self, name):
        self.trip(f"before {name}")
        with self.ledger_file.open("a") as file:
            file.write(name + "\n")
        self.trip(f"after {name}")
        return json.dumps({"receipt": f"r-{len(self.ledger)}"})

    @property
    def ledger(self):
        return self.ledger_file.read_text().splitlines()
