"""Stating when an agent's items are expected, in place of the rhythm that is learned."""

from __future__ import annotations

import re
from typing import Any
from zoneinfo import available_timezones

from cronsim import CronSim, CronSimError
from django.db import transaction
from django.utils import timezone

from papayya.core.errors import Refused
from papayya.core.text import clip, suggestion
from papayya.ledger import audit
from papayya.ledger.models import Agent
from recovery.drift.models import Heartbeat
from recovery.drift.silence import checking
from recovery.drift.wording import UNITS

DEFAULT_GRACE = "1h"
_PART = r"([0-9]{1,8}) ?([wdhms]) ?"
_LONGEST = 366 * UNITS["d"]
_UNSTATED = {"period_seconds": None, "schedule": "", "time_zone": "", "grace_seconds": None}


@transaction.atomic
def expect(agent: Agent, *, actor: str, tenant: str = "", **terms: Any) -> Heartbeat:
    """`terms` has one of `every`, `schedule`, `learn` and `off`. An open silence ends if it no longer is one."""
    stated, now = _stated(**terms), timezone.now()
    checking.locked(agent.pk)
    if tenant and not (agent.heartbeats.filter(tenant=tenant).exists() or agent.items.filter(tenant=tenant).exists()):
        hint = suggestion(tenant, list(agent.heartbeats.values_list("tenant", flat=True))) or " Check its spelling."
        raise Refused(f'{agent.name} has no item of the tenant "{clip(tenant, 60)}".{hint}', code="unknown_tenant")
    stated |= {"stated_at": now, "check_at": now}
    heartbeat = Heartbeat.objects.update_or_create(agent=agent, tenant=tenant, defaults=_UNSTATED | stated)[0]
    heartbeat.due_at = checking.due_of(heartbeat)
    heartbeat.save(update_fields=["due_at"])
    silence = heartbeat.silences.filter(closed_at=None).first()
    overdue = heartbeat.due_at is not None and heartbeat.due_at <= now
    if silence and (heartbeat.mode == Heartbeat.Mode.OFF or (silence.kind == silence.Kind.STOPPED and not overdue)):
        checking.close(silence, now, back=False)
    audit.note(agent.project, actor, "heartbeat.expect", agent, tenant=tenant, expected=heartbeat.expectation)
    return heartbeat


def _stated(
    every: str = "", schedule: str = "", time_zone: str = "", grace: str = "", learn: bool = False, off: bool = False
) -> dict[str, Any]:
    if sum(map(bool, (every, schedule, learn, off))) != 1:
        raise Refused("Give exactly one of a period, a schedule, learn and off.")
    if (time_zone and not schedule) or (grace and (learn or off)):
        raise Refused("A time zone goes with a schedule, and a grace time with a schedule or a period. Leave it out.")
    if learn or off:
        return {"mode": Heartbeat.Mode.LEARNED if learn else Heartbeat.Mode.OFF}
    if every:
        if not (period := _seconds(every, "every")):
            raise Refused("A period must be a second or more.", field="every")
        slack = _seconds(grace, "grace") if grace else min(period, _seconds(DEFAULT_GRACE, "grace"))
        return {"mode": Heartbeat.Mode.PERIOD, "period_seconds": period, "grace_seconds": slack}
    if time_zone and time_zone not in (zones := available_timezones()):
        hint = suggestion(time_zone, zones) or " Write it like Europe/Berlin."
        raise Refused(f'"{clip(time_zone, 60)}" is not a time zone.{hint}', field="time_zone")
    try:
        next(CronSim(schedule, timezone.now()))
    except (CronSimError, StopIteration) as error:
        problem = str(error).lower() or "it never comes round"
        message = f'"{clip(schedule, 60)}" is not a schedule: {problem}. Write it as for cron, like "30 2 * * 1-5".'
        raise Refused(message, field="schedule") from None
    return {
        "mode": Heartbeat.Mode.SCHEDULE,
        "schedule": schedule,
        "time_zone": time_zone or "UTC",
        "grace_seconds": _seconds(grace or DEFAULT_GRACE, "grace"),
    }


def _seconds(text: str, field: str) -> int:
    if re.fullmatch(f"(?:{_PART})+", written := text.strip().lower()):
        seconds = sum(int(number) * UNITS[unit] for number, unit in re.findall(_PART, written))
        if seconds <= _LONGEST:
            return seconds
    raise Refused(f'"{clip(text, 60)}" is not a span of up to a year. Write it like 90s, 30m, 6h or 1d.', field=field)
