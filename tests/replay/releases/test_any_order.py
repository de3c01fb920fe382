"""Whatever happens to releases, in whatever order: no item is lost or recorded twice, and no quota leaks."""

import contextlib

import pytest
from django.db import transaction
from django.db.models import Count
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from papayya.core.errors import Refused
from papayya.ledger import quota
from papayya.ledger.models import Item
from papayya.runner import queue
from replay.releases import controls
from replay.releases.again import preview_again
from replay.releases.models import Member, Release
from replay.releases.tasks import steer_releases
from tests.factories import ProjectFactory
from tests.replay.releases.support import CRASH, EMPTY, GOOD, bad_items, deploy, execute, preview_of, results, start

QUOTA = 30
RESULTS = st.sampled_from([GOOD, EMPTY, CRASH])


class Releases(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.savepoint = transaction.savepoint()
        self.project = ProjectFactory(monthly_quota=QUOTA)
        self.version = deploy(self.project)
        for tenant in "abc":
            bad_items(self.project, 4, partition_key=tenant)
        self.releases, self.lease, self.claimed, self.zombies = [], None, [], []
        self.numbered = {}

    @rule(tenant=st.sampled_from(["a", "b", None]), canary=st.sampled_from([0, 2]), limit=st.sampled_from([0, 2]))
    def release(self, tenant, canary, limit):
        with contextlib.suppress(Refused):
            preview = preview_of(self.project, agent="summarizer", tenant=tenant)
            self.releases.append(start(self.project, preview, canary=canary, max_failures=limit))

    @precondition(lambda self: self.releases)
    @rule(which=st.integers(0, 5), action=st.sampled_from(["pause", "resume", "cancel", "again"]))
    def operate(self, which, action):
        release = self.releases[which % len(self.releases)]
        with contextlib.suppress(Refused):
            if action == "again":
                self.releases.append(start(self.project, preview_again(release, actor="tests")))
            else:
                getattr(controls, action)(release, actor="tests")

    @precondition(lambda self: self.releases)
    @rule(count=st.integers(1, 5))
    def claim(self, count):
        self.lease = self.lease or queue.Lease.take(self.version.pk)
        works = self.lease.claim(count)
        started = Member.objects.filter(redrive__uuid__in=[work["id"] for work in works])
        assert not started.exclude(release__state="running").exists()
        self.claimed += works

    @precondition(lambda self: self.claimed)
    @rule(count=st.integers(1, 5), result=RESULTS)
    def finish(self, count, result):
        works, self.claimed = self.claimed[:count], self.claimed[count:]
        self.lease.record(results(works, result))

    @precondition(lambda self: self.claimed)
    @rule()
    def worker_dies(self):
        self.zombies.append((self.lease, self.claimed))
        self.lease, self.claimed = None, []
        queue.expire_all()
        queue.requeue_expired()

    @precondition(lambda self: self.zombies)
    @rule()
    def dead_worker_reports(self):
        lease, works = self.zombies.pop()
        lease.record(results(works, {"output": "stale"}))

    @rule()
    def beat(self):
        steer_releases()

    @invariant()
    def the_books_balance(self):
        redrives = Item.objects.filter(origin="release")
        assert quota.remaining(self.project) == QUOTA - redrives.exclude(state="cancelled").count()
        assert not redrives.filter(record__plain__contains="stale").exists()
        for pk, sequence in redrives.filter(state="finished").values_list("pk", "sequence"):
            assert self.numbered.setdefault(pk, sequence) == sequence
        for release in Release.objects.annotate(listed=Count("members")):
            assert release.listed == release.released == release.run.items.count()
            assert release.pending == release.members.filter(verdict="pending").count()
        covered = Member.objects.exclude(verdict="cancelled").values_list("source", flat=True)
        assert set(
            Item.objects.exclude(origin="release").filter(triage="replayed").values_list("pk", flat=True)
        ) == set(covered)

    def teardown(self):
        try:
            queue.expire_all()
            queue.requeue_expired()
            for _ in range(3):
                steer_releases()
                for release in Release.objects.filter(state="paused"):
                    controls.resume(release, actor="tests")
                execute()
            assert set(Release.objects.values_list("state", flat=True)) <= {"finished", "cancelled"}
            self.the_books_balance()
        finally:
            transaction.savepoint_rollback(self.savepoint)


@pytest.mark.django_db
def test_releases_keep_their_books_in_any_order():
    run_state_machine_as_test(Releases, settings=settings(max_examples=10, stateful_step_count=25))
