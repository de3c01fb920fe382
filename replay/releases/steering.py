"""Moving a release on. Every re-drive is queued `held`; steering hands over as many as the brakes allow."""

from __future__ import annotations

from datetime import datetime, timedelta

from django.db.models import Case, F, OuterRef, QuerySet, Subquery, Value, When
from django.utils import timezone

from papayya.ledger import audit, bulk, locks, quota
from papayya.ledger.models import Item
from papayya.runner import jobs
from papayya.runner.models import WAITING, Job
from papayya.runner.tasks import nudge
from replay.releases import brakes
from replay.releases.models import Member, Release
from replay.releases.states import State, move, unfinished

LOOK_AHEAD = timedelta(seconds=2)  # how far a paced release is scheduled, and so its largest burst after a stall


def lock(release: Release) -> Release:
    """The fresh row, under the same locks and in the same order as when results are recorded."""
    locks.lock_items(release.project)
    return Release.objects.select_for_update(no_key=True).get(pk=release.pk)


def steer(release: Release, *, streak: int = 0, unpriced: bool = False) -> None:
    """Do whatever is due, and save. It is harmless to call again. The caller holds the release's locks."""
    if release.admitting:
        pass
    elif release.state == State.CANCELLING:
        _cancel_the_unstarted(release)
        if not release.pending:
            move(release, "settle", audit.SYSTEM, ran=release.done, cancelled=release.cancelled)
    elif release.state in (State.RUNNING, State.PAUSED) and not release.pending:
        move(release, "finish", audit.SYSTEM)
    elif release.state == State.RUNNING:
        if stop := _gate(release) or brakes.over_a_limit(release, streak=streak, unpriced=unpriced):
            move(release, "pause", audit.SYSTEM, code=stop.code, reason=stop.reason)
        else:
            _hand_over(release)
    release.save()


def _gate(release: Release) -> brakes.Stop | None:
    if not release.gated or release.done < release.canary:
        return None
    stop = brakes.at_the_gate(release)
    if stop is None:
        release.gated = False
        audit.note(release.project, audit.SYSTEM, "release.canary_passed", release)
    return stop


def _hand_over(release: Release) -> None:
    room = brakes.room(release)
    slots = _slots(release, room) if release.rate else None
    held = unfinished(release).filter(held=True, lease=None, pk__gt=release.frontier).order_by("item_id")
    keys = list(held.values_list("pk", flat=True)[: room if slots is None else len(slots)])
    if not keys:
        return
    if slots and release.rate:
        rows = [{"item_id": key, "held": False, "not_before": slot} for key, slot in zip(keys, slots, strict=False)]
        bulk.update_rows(Job, rows)
        release.next_slot = slots[len(keys) - 1] + timedelta(seconds=1 / release.rate)
    else:
        Job.objects.filter(pk__among=keys).update(held=False)
    if slots or not release.in_flight or len(release.versions) > 1:  # or else the one who has the rest takes these
        nudge()
    release.in_flight += len(keys)
    release.frontier = keys[-1]


def _slots(release: Release, room: int) -> list[datetime]:
    """The start times that fall within LOOK_AHEAD. Slots that passed unused are not made up for."""
    assert release.rate
    now = timezone.now()
    waiting = unfinished(release).filter(WAITING, pk__lte=release.frontier).count()
    first = max(now, release.next_slot or now)
    due = int((now + LOOK_AHEAD - first).total_seconds() * release.rate // 1) + 1
    backlog = max(1, int(LOOK_AHEAD.total_seconds() * release.rate)) - waiting
    return [first + timedelta(seconds=n / release.rate) for n in range(min(room, due, backlog))]


def _cancel_the_unstarted(release: Release) -> None:
    unstarted = unfinished(release).filter(lease=None)
    interrupted = list(unstarted.filter(attempts__gt=0).values_list("pk", flat=True))
    if not (stopped := jobs.cancel(unstarted)):
        return
    if release.run.usage:
        quota.give_back(release.run.usage, stopped)
    # A lookup by key, not a join: with no statistics of this release yet, PostgreSQL would plan that in quadratic time.
    state = Subquery(Item.objects.filter(pk=OuterRef("redrive")).values("state"))
    members = release.members.alias(state=state).filter(verdict=Member.Verdict.PENDING, state=Item.State.CANCELLED)
    return_to_triage(members)
    members.update(verdict=Member.Verdict.CANCELLED)
    Member.objects.filter(redrive__among=interrupted).update(
        reason="an attempt was interrupted, and may have run in part"
    )
    release.cancelled += stopped


def return_to_triage(members: QuerySet[Member]) -> None:
    """Put their sources back as they were before the release, unless someone has triaged them since."""
    for before in list(members.order_by().values_list("before_triage", flat=True).distinct()):
        sources = Item.objects.filter(pk__in=members.filter(before_triage=before).values("source"))
        sources.update(triage=Case(When(triage=Item.Triage.REPLAYED, then=Value(before)), default=F("triage")))
