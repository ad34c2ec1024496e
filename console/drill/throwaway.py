"""A console that lasts for one drill. Run as a program, it sets one up and serves it, with one start of Django."""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from console import cli
from console.drill.shell import Shell, filled
from recovery.domain.errors import BadInput
from recovery.readers.policy import parse_policy_text, read_policy_text

STARTING_SECONDS = 300


def read_policy(shell: Shell) -> str:
    """With the drill's variables filled in, escaped for the double quotes around them."""
    escaped = {name: json.dumps(value, ensure_ascii=False)[1:-1] for name, value in shell.variables.items()}
    path = shell.home / str(shell.plan.policy)
    text = filled(read_policy_text(path), escaped)
    if shell.plan.workflow not in parse_policy_text(text, name=str(path)).workflows:
        raise BadInput(f"it has no table for workflow {shell.plan.workflow}", file=str(path))
    return text


@contextmanager
def throwaway_console(shell: Shell, policy: str, home: Path) -> Iterator[tuple[str, str]]:
    """Its address, and a token that can open a drill."""
    home.mkdir(mode=0o700)
    (home / "policy.toml").write_text(policy, encoding="utf-8")
    # Its look-ups need the destinations' secrets. No other setting of a real console may reach it.
    env = {name: value for name, value in os.environ.items() if name.startswith("RECOVERY_SECRET")} | shell.env
    env = {name: value for name, value in env.items() if not _is_a_real_consoles(name)}
    env |= {"RECOVERY_HOME": str(home), "RECOVERY_SWEEP_SECONDS": "0.25"}
    words = [sys.executable, "-P", "-m", __name__, str(home / "policy.toml")]
    with shell.processes.started("the console", words, cwd=shell.home, env=env, logs=shell.logs) as server:
        token, greeting = server.first_lines(2, STARTING_SECONDS)
        yield re.findall(r"http://[\d.:]+", greeting)[0], token


def _is_a_real_consoles(name: str) -> bool:
    return name in ("DATABASE_URL", "REDIS_URL", "PYTHONPATH") or name.startswith("RECOVERY_SECRET_KEY")


def _serve(policy: str) -> int:
    stdout, sys.stdout = sys.stdout, sys.stderr
    status = cli.main(["policy", "apply", policy])
    sys.stdout = stdout
    status = status or cli.main(["token", "add", "drill", "--kind", "drill"])
    return status or cli.main(["serve", "--bind", "127.0.0.1:0"])


if __name__ == "__main__":
    sys.exit(_serve(sys.argv[1]))
