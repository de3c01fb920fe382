"""Which versions come before the one that a case was resolved in."""

from __future__ import annotations

import re
from datetime import datetime
from typing import Any

from django.db.models import Max, Q
from django.db.models.functions import Coalesce
from django.utils import timezone

from papayya.ledger.models import Agent
from replay.cases.models import Case

_NUMBERED = re.compile(r"v?(\d{1,4}(?:\.\d{1,9})*)")


def current(agent: Agent) -> str | None:
    """The deployed version, or else the newest that records name."""
    return agent.current_version.name if agent.current_version else _newest(list(_dated(agent)))


def fixed_in(case: Case, agent: Agent, name: str | None) -> dict[str, Any]:
    """An entry of `Case.fixed_in`. The versions that date from `since` on have the fix."""
    versions = list(_dated(agent))
    dates = {version.name: version.since for version in versions}
    version = name or current(agent)
    since = dates.get(version, timezone.now())
    # An application that records under its own version names may have had the fix before it was deployed here.
    recorded = None if name else _newest([each for each in versions if not each.home])
    if (
        recorded
        and dates[recorded] > (case.onset_at or since)
        and not case.items.filter(version__name=recorded).exists()
    ):
        since = min(since, dates[recorded])
    seen = version is None or version in dates
    return {"agent": agent.name, "version": version, "since": since.isoformat(), "seen": seen}


def before_the_fix(case: Case) -> Q:
    """A filter on items. One with no version is not known to be older."""
    older, agents = [], {agent.name: agent for agent in case.agents.all()}
    for fix in case.fixed_in:
        since, number = datetime.fromisoformat(fix["since"]), _number(fix["version"] or "")
        for version in _dated(agents[fix["agent"]]).exclude(name=fix["version"] or ""):
            # Records say nothing of when their version was deployed, so its number is the better guide.
            by_number = number and not version.home and _number(version.name)
            if by_number < number if by_number else version.since < since:
                older.append(version.pk)
    return Q(version__in=older)


def _dated(agent: Agent) -> Any:
    """Oldest first. A version dates from its latest deploy, so a rollback makes old code the later version."""
    return agent.versions.annotate(since=Coalesce(Max("deployments__at"), "created_at")).order_by("since", "pk")


def _newest(versions: list[Any]) -> str | None:
    names = [version.name for version in versions]
    return (max(names, key=_number) if all(map(_number, names)) else names[-1]) if names else None


def _number(name: str) -> tuple[int, ...]:
    return tuple(map(int, found[1].split("."))) if (found := _NUMBERED.fullmatch(name)) else ()
