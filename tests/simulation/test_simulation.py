import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.simulation import guards, seams
from tests.simulation.history import play

HISTORIES = 200
# Where the search for a history that needs the guard begins. Any seed will do; these make it short.
LIKELY_SEEDS = {"fence": 25, "single-use": 80, "settle-time": 28}

FAULTS = """
worker dies, worker freezes, worker wakes, frozen sender sends, run started twice, workers race for a grant, claim late,
request lost, request late, request doubled, reply lost, reply late, message lost, message late, message doubled,
look-up lost, look-up late, Celery worker dies, payment lost, payment late, payment refused, payment's reply lost,
two people decide at once, stale page, a person meddles, policy changes, arguments change
"""
OUTCOMES = """
done, left out on a person's word, repeated with the risk accepted, repeated by a frozen sender and flagged,
sent under an approval, look-up says found, look-up says absent, grant claimed, grant never claimed,
run completed, run closed, run left in a queue, permit go, permit already_done, permit in_doubt, permit needs_approval,
permit refused (fenced), permit refused (lapsed), permit refused (permission), permit refused (arguments_changed),
decision refused (stale), decision refused (too_early), decision refused (expired), decision refused (same_person),
decision refused (own_run), decided stop, decided resume, decided refresh, decided new_run, decided abandon,
decided dispose, decided second, decided acknowledge, decided grant_approval, decided deny_approval,
log verified
"""


@pytest.fixture(scope="module")
def installation(django_db_blocker):
    with django_db_blocker.unblock(), seams.installation() as made:
        yield made


def test_no_history_breaks_a_promise_and_every_fault_and_outcome_occurs(installation):
    unseen = {event.strip() for event in f"{FAULTS},{OUTCOMES}".split(",")}
    # The rarest come once in about seventy histories, and any change to the product deals the cards afresh.
    for seed in range(1, 3 * HISTORIES):
        result = play(installation, seed)
        assert not result.violations, result.report()
        unseen -= result.counts.keys()
        if seed >= HISTORIES and not unseen:
            break
    assert unseen == set()


@pytest.mark.parametrize("guard", guards.GUARDS)
def test_the_checker_notices_when_a_guard_is_taken_out(installation, guard):
    rule, first = guards.GUARDS[guard][1], LIKELY_SEEDS.get(guard, 1)
    with guards.without(guard):
        results = (play(installation, seed) for seed in range(first, first + 3 * HISTORIES))
        caught = next((each for each in results if rule in {found.rule for found in each.violations}), None)
    assert caught
    assert play(installation, caught.seed).violations == []


def test_a_seed_replays_its_history_whatever_came_before(installation):
    first, other, again = (play(installation, seed) for seed in (7, 8, 7))
    assert first.trace == again.trace != other.trace


@pytest.mark.slow
def test_a_failure_replays_in_another_process(installation):
    with guards.without("version-check"):
        failure = next(each for seed in range(1, HISTORIES) if (each := play(installation, seed)).violations)
    report = failure.report("version-check")
    command = [sys.executable, *report.split("`")[1].split()[1:]]  # The one that it offers.
    env = os.environ | {"PYTHONHASHSEED": "12345"}
    done = subprocess.run(command, cwd=Path(__file__).parents[2], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "\n".join([*failure.trace, report, ""])), done.stderr
