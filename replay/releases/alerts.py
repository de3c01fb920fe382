"""Telling a project's channels that a release has paused, finished or been cancelled."""

from __future__ import annotations

from typing import Any

from django.urls import reverse

from papayya.alerts.outbox import announce
from replay.releases.models import Release
from replay.releases.results.reports import verdict_counts
from replay.releases.states import ENDED


def announce_move(release: Release, **signal: Any) -> None:
    if release.state not in (Release.State.PAUSED, *ENDED):
        return
    counts = {verdict: count for verdict, count in verdict_counts(release).items() if count}
    name = f"Release {str(release)[:8]}"
    if release.state == Release.State.PAUSED:
        key, title = f"release:{release}:pause:{release.pauses}", f"{name} paused: {release.pause_reason}"
    else:
        tally = ", ".join(f"{count:,} {verdict.replace('_', ' ')}" for verdict, count in counts.items())
        key, title = f"release:{release}:{release.state}", f"{name} {release.state}: {tally}"
    announce(
        release.project,
        key=key,
        kind=f"release.{release.state}",
        title=title,
        facts={"release": str(release), "released": release.released, "counts": counts, "cause": release.pause_code},
        path=reverse("admin:releases_release_change", args=[release.pk]),
    )
