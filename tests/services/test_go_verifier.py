import os
import subprocess
from pathlib import Path

import pytest

from recovery.models import AuditEntry
from recovery.services import audit, sealing, signing
from recovery.services.accounts import COMMAND_LINE
from recovery.services.bundles import feed
from tests.support import programs
from tests.support.sealed import exported

SOURCE = Path(__file__).parents[1] / "audit" / "sumdb" / "main.go"
DEBIANS_GO_PATH = Path("/usr/share/gocode")


@pytest.mark.slow
def test_gos_sumdb_packages_accept_our_heads_and_proofs(db, tmp_path):
    go = programs.require(programs.GO)
    if not (DEBIANS_GO_PATH / "src/golang.org/x/mod/sumdb").is_dir():
        programs.do_without(f"Go's sumdb packages were not found. Install them with {programs.GO.install}.")
    offline = {"GO111MODULE": "off", "GOPATH": str(DEBIANS_GO_PATH), "GOFLAGS": "", "CGO_ENABLED": "0"}
    environment = os.environ | offline | {"GOCACHE": str(tmp_path / "cache")}
    subprocess.run([go, "build", "-o", tmp_path / "check", SOURCE], env=environment, check=True)

    def checked(export, *heads):
        (tmp_path / "export").write_bytes(export)
        command = [tmp_path / "check", signing.the_log().keys[0], tmp_path / "export", *heads]
        done = subprocess.run(command, capture_output=True, text=True)
        return done.returncode, done.stdout.strip() or done.stderr

    heads = []
    for number in range(37):
        audit.record("odd" if number % 3 else "third", COMMAND_LINE, {"text": f"<é \U0001f600 {number}>"})
        signing.give_out(head := sealing.seal_all().head)
        heads.append(tmp_path / f"head-{number}")
        heads[-1].write_bytes(head.note.encode())

    whole = exported()
    assert checked(whole, *heads) == (0, "38 entries, 37 earlier heads")
    some = exported(entries=AuditEntry.objects.filter(kind="third"))
    assert checked(some, *heads) == (0, "14 entries, 37 earlier heads")
    assert checked(b"".join(feed(cursor=5).lines)) == (0, "34 entries, 0 earlier heads")
    status, said = checked(whole.replace(b" 20>", b" 21>"))
    assert (status, "entry 20" in said) == (1, True)
