"""Each way of installing is tried once, and so is each supported Python that is on this machine."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from itertools import cycle
from pathlib import Path

import httpx

from tests.support.console import Server, is_console_variable
from tests.support.processes import PATIENCE_SECONDS

ROOT = Path(__file__).parents[2]
VERSIONS = ("3.11", "3.12", "3.13")
WAYS = ("wheel", "sdist", "git")
SCENARIO = ROOT / "tests" / "data" / "scenarios" / "sent-no-receipt"
CLEAN = {name: value for name, value in os.environ.items() if not is_console_variable(name) and name != "PYTHONPATH"}


def run(*words, cwd, env=CLEAN):
    done = subprocess.run([str(word) for word in words], cwd=cwd, env=env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, words))} ended with status {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def find_python(version):
    candidates = [sys.executable, shutil.which(f"python{version}")]
    if shutil.which("pyenv"):
        prefix = subprocess.run(["pyenv", "prefix", version], capture_output=True, text=True).stdout.strip()
        candidates.append(prefix and f"{prefix}/bin/python")
    for python in filter(None, candidates):
        # A shim may be on PATH and yet refuse to run, and Debian packages ensurepip apart.
        asked = subprocess.run([python, "-c", "import ensurepip, sys; print(sys.version)"], capture_output=True)
        if asked.stdout.startswith(f"{version}.".encode()):
            return python
    return None


def build(folder):
    """What pip is given for the console and for the client, in each way."""
    for project in (ROOT, ROOT / "client"):
        run(sys.executable, "-m", "build", "--outdir", folder, project, cwd=folder)  # The wheel is made from the sdist.
    # A repository of its own, so that what is not committed yet is tried too.
    git = ("git", f"--git-dir={folder}/source.git", f"--work-tree={ROOT}")
    run("git", "init", "--bare", "source.git", cwd=folder)
    run(*git, "add", "--all", cwd=ROOT)
    run(*git, "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--no-gpg-sign", "-m.", cwd=ROOT)
    url = f"git+{folder.as_uri()}/source.git"
    return {
        "wheel": sorted(folder.glob("*.whl"), reverse=True),
        "sdist": sorted(folder.glob("*.tar.gz"), reverse=True),
        "git": [url, f"{url}#subdirectory=client"],
    }


def install(python, package, environment):
    run(python, "-m", "venv", environment, cwd=environment.parent)
    pip = (environment / "bin" / "python", "-m", "pip", "install", "--no-compile", "--disable-pip-version-check")
    run(*pip, "--constraint", ROOT / "constraints.txt", package, cwd=environment.parent)
    return environment / "bin"


def use(command, agents_python, folder):
    env = CLEAN | {"RECOVERY_HOME": str(folder / "home")}

    def console(*words):
        return run(command, *words, cwd=folder, env=env)

    def outcomes(*words):
        runs = json.loads(console(*words, "--json"))["runs"]
        return sorted(action["outcome"] for each in runs for action in each["actions"])

    assert outcomes("check", SCENARIO / "journal.jsonl") == ["outcome_unknown"]
    console("import", SCENARIO / "journal.jsonl")
    token = console("token", "add", "agents", "--kind", "worker").strip()
    with Server([command, "serve", "--bind", "127.0.0.1:0"], folder / "log", env=env, cwd=folder) as server:
        server.wait_for_output("Ctrl-C stops it")
        with httpx.Client(base_url=server.url, timeout=PATIENCE_SECONDS, trust_env=False) as http:
            page = http.get("/login/").raise_for_status().text
            files = re.findall(r'"(/static/[^"]+)"', page)
            assert files, page
            for path in (*files, "/readyz", server.setup_url):
                http.get(path).raise_for_status()
        agent = {"RECOVERY_URL": server.url, "RECOVERY_TOKEN": token, "RECOVERY_SPOOL": str(folder / "spool")}
        script = shutil.copy(Path(__file__).with_name("agent.py"), folder)
        assert run(agents_python, script, cwd=folder, env=CLEAN | agent | {"NO_PROXY": "127.0.0.1"}) == "sent 1042\n"
    assert "Traceback" not in server.output, server.output
    assert outcomes("runs") == ["completed", "outcome_unknown"]


def main():
    pythons = {version: python for version in VERSIONS if (python := find_python(version))}
    for version in (each for each in VERSIONS if each not in pythons):
        print(f"Python {version} is not on this machine, and is not tried.")
    with tempfile.TemporaryDirectory(prefix="recovery-install-") as name:
        packages = build(Path(name))
        for way, (version, python) in zip(WAYS, cycle(pythons.items() or [(sys.version.split()[0], sys.executable)])):
            (folder := Path(name, way)).mkdir()
            console, client = (
                install(python, package, folder / title)
                for package, title in zip(packages[way], ("console", "client"), strict=True)
            )
            use(console / "recovery-console", client / "python", folder)
            print(f"From the {way}, on Python {version}: check, import, serve and the client work.", flush=True)


if __name__ == "__main__":
    main()
