"""The findings of `papayya check watch`, as samples of a step that is named after the check."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from django.db.models import F, QuerySet

from papayya.core.expressions.terms import Found
from papayya.core.facts import Facts
from papayya.core.findings import FOUND, PASSED
from papayya.core.text import clip
from papayya.ledger.models import Finding, Item
from recovery.drift.detector.agents import Detector
from recovery.drift.detector.keys import MEASURES
from recovery.drift.detector.samples import UNMEASURED, Profile, Sample
from recovery.drift.models import Cursor, Episode
from recovery.drift.scans.store import Store
from recovery.drift.selecting import items_of

_AT_ONCE = 2_000
_COLUMNS = {
    "check": "version__owner__name",
    "edition": "version__name",
    "agent": "item__agent",
    "sequence": "item__sequence",
    "tenant": "item__tenant",
    "deployed": "item__version__name",
    "model": "item__model",
}


def watched(project: Any, after: Any) -> QuerySet[Finding]:
    found = Finding.objects.filter(version__owner__project=project, watched=True, result__in=(FOUND, PASSED))
    return found.filter(pk__gt=after).exclude(item__origin=Item.Origin.RELEASE)


def read(cursor: Cursor) -> list[Any]:
    """The next ones in the order in which they were stored, as far as their items have been scanned."""
    rows = watched(cursor.project_id, cursor.finding).order_by("pk")
    named: Any = rows.values("pk", "item", "result", **{name: F(column) for name, column in _COLUMNS.items()})
    return list(takewhile(lambda row: row["sequence"] <= cursor.sequence, named[:_AT_ONCE]))


def fold(store: Store, detector: Detector, rows: list[Any]) -> None:
    """Take in one agent's. An objection to an item that is in another kind of episode has been told already."""
    told = set(_in_episodes(store.agent, [row for row in rows if row["result"] == FOUND]))
    for row in rows:
        key = str(Found(row["check"]))
        watcher = store.watcher(label := clip(key, 255), True)
        if watcher is None or row["item"] in told:
            continue
        if watcher.check_version != row["edition"]:  # an edited check finds other things
            watcher.check_version = row["edition"]
            watcher.relearn([key], None)
        profile = Profile(steps := [Facts(label)])
        profile.events += [key] * (row["result"] == FOUND)
        names = (row["tenant"], row["deployed"] or "", row["model"])
        detector.observe({label: Sample(row["sequence"], *names, profile, steps, [UNMEASURED] * len(MEASURES))})


def _in_episodes(agent: int, rows: list[Any]) -> Iterator[int]:
    if sequences := [row["sequence"] for row in rows]:
        episodes = Episode.objects.filter(agent=agent, first_sequence__lte=max(sequences))
        for episode in episodes.exclude(last_sequence__lt=min(sequences)):
            if not episode.checks:
                yield from (
                    items_of(episode).filter(pk__among=[row["item"] for row in rows]).values_list("pk", flat=True)
                )
