"""A case's history, gathered from its events, its agents' deploys, the releases of its items and the audit log."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from django.db.models import Count, Exists, OuterRef, Q

from papayya.core.text import counted
from papayya.ledger.models import AgentVersion, Deployment
from papayya.site.admin.display import url_of
from recovery.models import PreviewMember
from replay.cases.models import Case
from replay.releases.models import Member, Release


class Entry(NamedTuple):
    at: datetime
    kind: str
    text: str
    actor: str = ""
    link: str = ""


def timeline(case: Case) -> list[Entry]:
    """Oldest first."""
    entries = [Entry(event.at, event.kind, event.text, event.actor) for event in case.events.order_by("pk")]
    entries += [*_onset(case), *_deploys(case), *_pulls(case), *_releases(case)]
    return sorted(entries, key=lambda entry: entry.at)


def _onset(case: Case) -> Iterator[Entry]:
    if case.onset_at:
        before = f" Before that, {case.matches_before:,} of {counted(case.items_before, 'item')} met its condition."
        yield Entry(case.onset_at, "onset", "The fault began." + before * bool(case.items_before))


def _deploys(case: Case) -> Iterator[Entry]:
    """From the last one before the onset, which may be the cause, until the case was resolved."""
    versions = AgentVersion.objects.filter(agent__in=case.agents.all())
    deploys = Deployment.objects.filter(version__in=versions).values_list("at", "version__agent__name", "version__name")
    named = versions.filter(deployments=None).values_list("created_at", "agent__name", "name")
    entries = [Entry(at, "deploy", f"{agent} {name} was deployed.") for at, agent, name in deploys]
    entries += [Entry(at, "deploy", f"{agent} {name} was first seen.") for at, agent, name in named]
    onset = case.onset_at or case.created_at
    start = max((entry.at for entry in entries if entry.at <= onset), default=onset)
    end = case.resolved_at if case.state == Case.State.RESOLVED else None
    return (entry for entry in entries if start <= entry.at <= (end or entry.at))


def _pulls(case: Case) -> Iterator[Entry]:
    overlapping = Exists(PreviewMember.objects.filter(preview=OuterRef("pk"), item__in_cases__case=case))
    previews = [str(id) for id in case.project.previews.filter(overlapping).values_list("uuid", flat=True)]
    own = Q(subject__in=previews) | Q(detail__case=str(case))  # the second outlives the preview
    for entry in case.project.audit_log.filter(own, action="preview.pull"):
        yield Entry(entry.at, "pull", f"Pulled fixtures from {counted(entry.detail['items'], 'item')}.", entry.actor)


def _releases(case: Case) -> Iterator[Entry]:
    verdicts = defaultdict[int, dict[str, int]](dict)
    members = Member.objects.filter(source__in=case.items).order_by("verdict")
    for key, verdict, items in members.values_list("release", "verdict").annotate(Count("pk")):
        verdicts[key][verdict] = items
    releases = {str(release): release for release in Release.objects.filter(pk__in=verdicts)}
    for id, release in releases.items():
        counts, names = verdicts[release.pk], ", ".join(entry["version"] for entry in release.versions)
        results = ", ".join(f"{items:,} {verdict.replace('_', ' ')}" for verdict, items in counts.items())
        text = f"Release {id[:8]} took {counted(sum(counts.values()), 'item')} on {names}"
        text += f", and is {release.state}: {results}."
        yield Entry(release.created_at, "release", text, release.created_by, url_of(release))
    reviews = case.project.audit_log.filter(subject__in=releases, action__in=("release.review", "release.undo_review"))
    runs: list[tuple[Entry, dict[str, int]]] = []
    for review in reviews.order_by("pk"):  # one person's reviews of one release in a row make one entry
        entry = Entry(review.at, "review", review.subject[:8], review.actor, url_of(releases[review.subject]))
        if not runs or runs[-1][0][1:] != entry[1:]:
            runs.append((entry, defaultdict(int)))
        for word, items in review.detail.items():
            runs[-1][1]["undone" if word == "items" else word] += items
    for entry, decisions in runs:
        results = ", ".join(f"{items:,} {word}" for word, items in decisions.items())
        yield entry._replace(text=f"Reviewed release {entry.text}: {results}.")
