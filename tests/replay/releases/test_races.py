"""Each race has a control, which removes the guard and shows that the same race is then lost."""

import contextlib
import threading

import pytest
from django.db import connection

from papayya.core.errors import Refused
from papayya.ledger import locks, quota
from papayya.ledger.models import Item, Usage
from replay.releases.admission import admit, queueing
from replay.releases.models import Member, Release
from tests.factories import ProjectFactory
from tests.replay.releases.support import bad_items, deploy, preview_of, start
from tests.support import needs_postgres, race

pytestmark = [needs_postgres, pytest.mark.django_db(transaction=True)]


def meet_after(monkeypatch, owner, name, *, patience):
    """Make two callers of a function wait for each other once it has run. Behind a lock they cannot, and give up."""
    barrier, original = threading.Barrier(2), getattr(owner, name)

    def waiting(*args, **kwargs):
        result = original(*args, **kwargs)
        with contextlib.suppress(threading.BrokenBarrierError):
            barrier.wait(patience)
        return result

    monkeypatch.setattr(owner, name, waiting)


def unlock(monkeypatch):
    monkeypatch.setattr(locks, "lock_admission", lambda project: project)


@contextlib.contextmanager
def without_the_constraint():
    [constraint] = Member._meta.constraints
    with connection.schema_editor() as editor:
        editor.remove_constraint(Member, constraint)
    try:
        yield
    finally:
        Member.objects.all().delete()
        with connection.schema_editor() as editor:
            editor.add_constraint(Member, constraint)


@pytest.mark.parametrize(("guards", "redrives"), [("both", 10), ("constraint", 10), ("control", 20)])
def test_overlapping_releases_redrive_an_item_once(monkeypatch, guards, redrives):
    project = ProjectFactory()
    deploy(project)
    bad_items(project, 10)
    previews = [preview_of(project), preview_of(project)]
    if guards != "both":
        unlock(monkeypatch)
    meet_after(monkeypatch, queueing, "_insert_items", patience=10 if guards == "control" else 0.5)

    with without_the_constraint() if guards == "control" else contextlib.nullcontext():
        outcomes = race(*[lambda preview=preview: start(project, preview) for preview in previews])

    assert all(isinstance(outcome, Release | Refused) for outcome in outcomes)
    assert Item.objects.filter(origin="release").count() == redrives


@pytest.mark.parametrize(("locked", "answered"), [(True, 2), (False, 1)], ids=["locked", "control"])
def test_a_request_resent_at_once_gets_the_first_release(monkeypatch, locked, answered):
    project = ProjectFactory()
    deploy(project)
    bad_items(project, 10)
    preview = preview_of(project)
    if not locked:
        unlock(monkeypatch)
    meet_after(monkeypatch, admit.Plan, "of", patience=0.5 if locked else 10)

    outcomes = race(lambda: start(project, preview), lambda: start(project, preview))

    assert outcomes.count(Release.objects.get()) == answered
    assert Item.objects.filter(origin="release").count() == 10


@pytest.mark.parametrize(("locked", "used"), [(True, 6), (False, 12)], ids=["locked", "control"])
def test_two_releases_race_for_the_last_quota(monkeypatch, locked, used):
    project = ProjectFactory(monthly_quota=10)
    deploy(project)
    previews = []
    for tenant in ("acme", "globex"):
        bad_items(project, 6, partition_key=tenant)
        previews.append(preview_of(project, tenant=tenant))
    if not locked:
        unlock(monkeypatch)
    meet_after(monkeypatch, quota, "remaining", patience=0.5 if locked else 10)

    race(*[lambda preview=preview: start(project, preview) for preview in previews])

    assert Usage.objects.get().used == Item.objects.filter(origin="release").count() == used
