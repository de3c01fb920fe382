"""Whatever people and releases do, in whatever order: no bad item is lost, and no recovered one runs again unasked.

The machine keeps its own account of each item from what it did, and never asks Papayya what that should be.
"""

import contextlib

import pytest
from django.db import transaction
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from papayya.core.errors import Refused
from papayya.ledger.models import Item
from recovery.cohorts.selection import select
from recovery.triage.actions import feed, preview_picked, triage
from replay.cases.counts import with_standing
from replay.releases import controls
from replay.releases.again import preview_again
from replay.releases.models import Member
from signals.recording import record_signal
from tests.factories import ProjectFactory, make_item
from tests.replay.cases.support import open_case
from tests.replay.releases.support import CRASH, EMPTY, deploy, execute, preview_of, start

WHICH = st.integers(0, 11)
EVERYTHING = {"agent": "summarizer", "outcome": "any"}


class Incident(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.savepoint = transaction.savepoint()
        self.project = ProjectFactory()
        deploy(self.project)
        self.items = [make_item(self.project, **fields) for fields in (EMPTY, EMPTY, {}, {})]
        self.bad = dict.fromkeys((item.pk for item in self.items[:2]), "wrong")  # or "in review", or "right"
        self.dismissed, self.superseded, self.releases, self.answers = set(), set(), [], 0
        self.flag(2, False)
        self.case = open_case(self.project, **EVERYTHING)

    def pick(self, which):
        return self.items[which % len(self.items)]

    def latest(self, item):
        return Member.objects.filter(source=item).exclude(verdict="cancelled").order_by("redrive").last()

    @rule(which=WHICH, its_answer=st.booleans())
    def flag(self, which, its_answer):
        item, member = self.pick(which), self.latest(self.pick(which))
        if member and member.verdict != "pending" and (its_answer or self.bad.get(item.pk) == "right"):
            record_signal(self.project, {"item": member.redrive}, actor="tests")
            self.bad[item.pk] = "wrong"
        else:
            record_signal(self.project, {"item": item}, actor="tests")
            self.bad.setdefault(item.pk, "wrong")
        self.dismissed.discard(item.pk)

    @rule(which=WHICH)
    def dismiss(self, which):
        rows = list(feed(self.project, {}).order_by("pk"))
        if rows and not Member.objects.filter(verdict="pending").exists():
            row = rows[which % len(rows)]
            triage(self.project, Item.objects.filter(pk=row.pk), "dismiss", actor="tests")
            self.dismissed.add(row.replayed_from_id or row.pk)

    @rule(which=WHICH)
    def newer_item(self, which):
        make_item(self.project, item_id=self.pick(which).item_id)
        self.superseded.add(self.pick(which).pk)

    @rule(way=st.sampled_from(["case", "cohort", "wide", "flags", "feed", "again"]), canary=st.sampled_from([0, 1]))
    def release(self, way, canary):
        project = self.project
        preview = {
            "case": lambda: preview_of(project, case=str(self.case)),
            "cohort": lambda: preview_of(project),
            "wide": lambda: preview_of(project, agent="summarizer", include_triaged=True),
            "flags": lambda: preview_of(project, flagged=True, outcome="any", include_triaged=True),
            "feed": lambda: preview_picked(project, feed(project, {}), by_name=False, flagged=False, actor="tests"),
            "again": lambda: preview_again(self.releases[-1], actor="tests") if self.releases else preview_of(project),
        }[way]()
        with contextlib.suppress(Refused):
            self.releases.append(start(project, preview, canary=canary, all=True))
            taken = set(self.releases[-1].members.values_list("source", flat=True))
            assert not {key for key in taken if self.bad.get(key) == "right"}
            assert way in ("wide", "flags") or not taken & self.dismissed

    @precondition(lambda self: self.releases)
    @rule(result=st.sampled_from([None, None, EMPTY, CRASH]), count=st.integers(1, 4))
    def work(self, result, count):
        self.answers += 1
        for work in execute(result or {"output": {"summary": f"Answer {self.answers}."}}, batch=count, rounds=1):
            member = Member.objects.get(redrive__uuid=work["id"])
            key = member.source_id
            assert key not in self.superseded
            self.dismissed.discard(key)
            if result:
                self.bad[key] = "wrong"
            elif member.verdict == "still_ok":  # it was ok when it was released, and any flag is unanswered
                assert member.before_outcome == "ok"
            else:
                self.bad[key] = "in review" if member.verdict == "needs_review" else "right"

    @precondition(lambda self: self.releases)
    @rule(which=WHICH, action=st.sampled_from(["resume", "cancel"]))
    def operate(self, which, action):
        with contextlib.suppress(Refused):
            getattr(controls, action)(self.releases[which % len(self.releases)], actor="tests")

    @precondition(lambda self: self.releases)
    @rule(which=WHICH, accept=st.booleans())
    def review(self, which, accept):
        if waiting := list(Member.objects.filter(verdict="needs_review").order_by("pk")):
            member = waiting[which % len(waiting)]
            controls.review(member.release, Member.objects.filter(pk=member.pk), accept=accept, actor="tests")
            ran = Member.objects.filter(source=member.source_id).exclude(verdict__in=("cancelled", "pending"))
            if ran.order_by("redrive").last() == member and self.bad[member.source_id] == "in review":
                self.bad[member.source_id] = "right" if accept else "wrong"

    @invariant()
    def no_bad_item_is_lost(self):
        standings = dict(with_standing(self.case).values_list("pk", "standing"))
        offered = set(select(self.project, EVERYTHING).items.values_list("pk", flat=True))
        rows = [source or pk for pk, source in feed(self.project, {}).values_list("pk", "replayed_from")]
        pending = set(Member.objects.filter(verdict="pending").values_list("source", flat=True))
        for key, state in self.bad.items():
            if key in pending:
                assert standings[key] in ("in_release", "open")
            elif state == "right":
                assert (standings[key], key in offered, key in rows) == ("recovered", False, False)
            elif key in self.dismissed:
                assert (standings[key], key in offered, key in rows) == ("dismissed", False, False)
            elif state == "in review":
                assert standings[key] == "in_review"
            else:
                assert (standings[key], key in offered, rows.count(key)) == ("open", True, 1)

    def teardown(self):
        transaction.savepoint_rollback(self.savepoint)


@pytest.mark.django_db
def test_no_item_is_lost_or_run_again_in_any_order():
    run_state_machine_as_test(Incident, settings=settings(max_examples=6, stateful_step_count=25))
