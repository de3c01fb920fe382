"""Opening a silence when items are overdue or too few, and closing it when they are back."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from papayya.ledger import audit
from papayya.ledger.models import Project
from recovery.drift import alerts
from recovery.drift.models import Heartbeat, Silence
from recovery.drift.silence.rhythm import DAY, HOUR, Rhythm, Volume, slot_of, start_of

_CHECKED = ("due_at", "resumed_at", "check_at")


def waiting() -> QuerySet[Heartbeat]:
    return Heartbeat.objects.filter(check_at__lte=timezone.now(), agent__archived_at=None)


def check(project: Project, now: datetime) -> None:
    """Every item that had finished by `now` must have been scanned."""
    for agent in set(waiting().filter(agent__project=project).values_list("agent", flat=True)):
        with transaction.atomic():
            whole = locked(agent)
            if waiting().filter(pk=whole.pk).exists():
                _check(whole, whole, now)
            for heartbeat in waiting().filter(agent=agent).exclude(tenant=""):
                heartbeat.agent = whole.agent
                _check(heartbeat, whole, now)


def locked(agent: int) -> Heartbeat:
    """The heartbeat of the agent as a whole. Its lock stands for those of the agent's tenants too."""
    return Heartbeat.objects.select_for_update().get_or_create(agent_id=agent, tenant="")[0]


def close(silence: Silence, now: datetime, *, back: bool) -> None:
    heartbeat = silence.heartbeat
    silence.closed_at = heartbeat.resumed_at = now
    silence.save(update_fields=["closed_at"])
    everyone = Heartbeat.objects.filter(agent=heartbeat.agent_id)
    (everyone.filter(pk=heartbeat.pk) if heartbeat.tenant else everyone).update(resumed_at=now)
    audit.note(heartbeat.agent.project, audit.SYSTEM, "silence.close", silence)
    alerts.silence_closed(silence, back=back)


def due_of(heartbeat: Heartbeat) -> datetime | None:
    if heartbeat.mode == Heartbeat.Mode.LEARNED:
        if heartbeat.imported_at or not heartbeat.last_item_at:
            return None
        # After the whole agent's silence, a tenant is given its usual time to come back.
        heard = max(heartbeat.last_item_at, (heartbeat.tenant and heartbeat.resumed_at) or heartbeat.last_item_at)
        slot = _rhythm(heartbeat).due(slot_of(heard))
        return None if slot is None else start_of(slot)
    since = heartbeat.imported_at or heartbeat.last_item_at or heartbeat.stated_at
    if heartbeat.mode == Heartbeat.Mode.OFF or since is None:
        return None
    grace = timedelta(seconds=heartbeat.grace_seconds or 0)
    if heartbeat.mode == Heartbeat.Mode.PERIOD:
        return since + timedelta(seconds=heartbeat.period_seconds or 0) + grace
    run = next(CronSim(heartbeat.schedule, since.astimezone(ZoneInfo(heartbeat.time_zone))), None)
    return run and run.astimezone(UTC) + grace


def _check(heartbeat: Heartbeat, whole: Heartbeat, now: datetime) -> None:
    slot, due = slot_of(now), due_of(heartbeat)
    silence, heartbeat.due_at = heartbeat.silences.filter(closed_at=None).first(), due
    if silence and _is_back(silence, heartbeat, due, now):
        close(silence, now, back=True)
    elif not silence and (silence := _found(heartbeat, due, now)) and not _goes_without_saying(silence, whole):
        silence.save()
        audit.note(heartbeat.agent.project, audit.SYSTEM, "silence.open", silence)
        alerts.silence_opened(silence)
    heartbeat.check_at = min(start_of(slot + 1), due) if due and due > now else start_of(slot + 1)
    heartbeat.save(update_fields=_CHECKED)


def _found(heartbeat: Heartbeat, due: datetime | None, now: datetime) -> Silence | None:
    rhythm, slot, since = _rhythm(heartbeat), slot_of(now), heartbeat.last_item_at or heartbeat.stated_at
    if due and since and due <= now:
        expected = rhythm.volume(slot_of(since) + 1, slot).expected or None
        return Silence(heartbeat=heartbeat, kind=Silence.Kind.STOPPED, since=since, expected=expected, opened_at=now)
    if heartbeat.mode == Heartbeat.Mode.OFF or heartbeat.imported_at:
        return None
    resumed = slot_of(heartbeat.resumed_at) + 1 if heartbeat.resumed_at else 0
    if not heartbeat.tenant and rhythm.shortfall(slot, resumed):  # perhaps only by tenants that have been reported
        reported = Silence.objects.filter(heartbeat__agent=heartbeat.agent_id).exclude(heartbeat=heartbeat)
        recent = reported.exclude(closed_at__lt=start_of(slot - DAY - 3 * HOUR))
        for tenant in Heartbeat.objects.filter(pk__in=recent.values("heartbeat")):
            rhythm = rhythm.without(_rhythm(tenant))
    if volume := rhythm.shortfall(slot, resumed):
        counts = {"since": start_of(volume.since), "seen": volume.seen, "expected": volume.expected}
        return Silence(heartbeat=heartbeat, kind=Silence.Kind.FEWER, opened_at=now, **counts)
    return None


def _goes_without_saying(silence: Silence, whole: Heartbeat) -> bool:
    """A tenant's silence is no news while the whole agent is silent, or is about to be reported so."""
    if not silence.heartbeat.tenant or silence.heartbeat.mode != Heartbeat.Mode.LEARNED:
        return False
    all_quiet = whole.last_item_at is not None and slot_of(whole.last_item_at) <= slot_of(silence.since) + 1
    return all_quiet or whole.mode == Heartbeat.Mode.OFF or whole.silences.filter(closed_at=None).exists()


def _is_back(silence: Silence, heartbeat: Heartbeat, due: datetime | None, now: datetime) -> bool:
    if silence.kind == Silence.Kind.FEWER:
        shortfall = Volume(slot_of(silence.since), silence.seen, silence.expected or 0)
        return _rhythm(heartbeat).is_back(slot_of(now), slot_of(silence.opened_at), shortfall)
    return bool(heartbeat.last_item_at and heartbeat.last_item_at > silence.since and not (due and due <= now))


def _rhythm(heartbeat: Heartbeat) -> Rhythm:
    return Rhythm(heartbeat.first_slot, heartbeat.counts)
