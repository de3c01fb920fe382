"""Celery workers of their own, on the test's database, killed in the middle of a replay."""

import io
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from papayya.core.errors import Refused
from replay.repairs import attempts, decisions, proposals
from replay.repairs.models import Proposal
from replay.repairs.tasks import resume_proposals
from tests.replay.repairs.support import REPAIR, incident_of, replayed
from tests.server import plain_env, running, wait_for

# With an argument, it stands still in that replay of each proposal, and says so: a kill then always lands mid-run.
WORKER = """
import itertools, sys, time, django
django.setup()
from papayya.site.embedded.background import start_background
from replay.repairs import sandbox

def stalling(*arguments, real=sandbox.run, calls=itertools.count(1)):
    stall = str(next(calls)) in sys.argv
    for outcome in real(*arguments):
        if stall:
            print("replaying", flush=True)
            time.sleep(600)
        yield outcome

sandbox.run = stalling
start_background()
time.sleep(600)
"""


@contextmanager
def worker(*stall_in):
    name = connection.settings_dict["NAME"]
    url = (
        f"sqlite:///{name}"
        if connection.vendor == "sqlite"
        else f"{os.environ['DATABASE_URL'].rpartition('/')[0]}/{name}"
    )
    env = plain_env(DATABASE_URL=url, PAPAYYA_HOME=settings.HOME, DJANGO_SETTINGS_MODULE="papayya.site.settings")
    with running([sys.executable, "-c", WORKER, *stall_in], env=env, stdout=subprocess.PIPE) as process:
        yield process


def kill_a_worker_in(replay):
    with worker(replay) as process:
        assert process.stdout.readline() == "replaying\n"
        process.kill()
        assert process.wait() == -signal.SIGKILL
    expire()


def expire():
    Proposal.objects.exclude(claim_token=None).update(claim_expires_at=timezone.now())


def ended():
    return Proposal.objects.exclude(state__in=Proposal.LIVE).first()


@pytest.fixture
def proposal(project):
    return proposals.propose(incident_of(project), actor="tests")


@pytest.mark.django_db(transaction=True)
def test_a_later_attempt_resumes_the_saved_candidate_and_report(proposal):
    kill_a_worker_in(2)
    proposal.refresh_from_db()
    saved = proposal.replays.get()
    assert (proposal.state, proposal.operations) == ("running", REPAIR)

    with worker():
        proposal = wait_for(ended, "the resumed replay")

    assert (proposal.state, proposal.attempts, proposal.replays.get(role="proposed")) == ("passed", 2, saved)


@pytest.mark.django_db(transaction=True)
def test_after_three_killed_workers_the_run_ends_in_an_error(proposal):
    for _ in range(3):
        kill_a_worker_in(1)

    resume_proposals()

    assert (ended().state, ended().error_code, ended().attempts) == ("error", "attempts_exhausted", 3)
    with pytest.raises(Refused, match="interrupted 3 times"):
        decisions.decide(proposal, approve=True, actor="tests")


def test_an_earlier_attempt_cannot_overwrite_a_later_one(project):
    proposal = proposals.propose(incident_of(project), actor="tests", candidate=REPAIR)
    earlier, later = attempts.Attempt(proposal.pk), attempts.Attempt(proposal.pk)
    assert earlier.claim()
    assert not later.claim()
    expire()
    assert later.claim()

    earlier.run()
    assert (ended(), proposal.replays.count()) == (None, 0)
    later.run()
    assert (ended().state, proposal.replays.count()) == ("passed", 2)


def test_a_run_with_no_saved_candidate_has_nothing_to_resume(proposal):
    earlier = attempts.Attempt(proposal.pk)
    earlier.claim()
    expire()

    assert not attempts.Attempt(proposal.pk).claim()
    resume_proposals()
    earlier.run()

    assert (ended().error_code, ended().candidate) == ("nothing_to_resume", "")


def test_a_rollback_ends_what_was_interrupted_and_keeps_completed_reports(proposal):
    completed = replayed(proposal.incident)
    interrupted = attempts.Attempt(proposal.pk)
    interrupted.claim()

    call_command("endrepairs", stdout=(out := io.StringIO()))
    interrupted.run()

    assert out.getvalue() == "Ended 1 interrupted replay.\n"
    assert dict(Proposal.objects.values_list("state", "error_code")) == {
        "error": "execution_interrupted_by_rollback",
        "passed": "",
    }
    assert (completed.replays.count(), proposal.replays.count()) == (2, 0)
