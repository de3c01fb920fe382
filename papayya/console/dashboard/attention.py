"""What needs a person now, most urgent first."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Count, Exists, F, OuterRef, Q, Subquery
from django.urls import reverse
from django.utils import timezone

from papayya.core.text import counted
from papayya.intake import refusals
from papayya.ledger.models import Item, Project
from papayya.site.admin.display import COUNT_CAP, capped, percent, url_of
from papayya.site.admin.links import feed_url
from recovery.drift.models import Episode, Silence
from recovery.standing import attempts, handed_back, one_row_each, outstanding, untriaged
from recovery.triage.actions import feed
from replay.cases import counts
from replay.cases.models import Case, CaseItem
from replay.releases.models import Member, Release
from replay.releases.states import ENDED
from signals.flags import flagged

_NAMED = 3  # of one kind; the rest are counted
_RECENT = timedelta(days=7)


class Concern(NamedTuple):
    tone: str
    icon: str
    text: str
    detail: str
    link: str
    at: datetime | None = None


def concerns(project: Project) -> list[Concern]:
    return [
        concern
        for kind in (_cases, _silences, _episodes, _releases, _left_behind, _items, _models, _losses, _refusals)
        for concern in kind(project)
    ]


def _cases(project: Project) -> Iterator[Concern]:
    stragglers = project.items.filter(
        outstanding(project), in_cases__case=OuterRef("pk"), in_cases__role=CaseItem.Role.STRAGGLER
    )
    cases = project.cases.filter(~Q(state=Case.State.RESOLVED) | Exists(stragglers))
    cases = cases.alias(regressed=Q(state=Case.State.REGRESSED)).order_by("-regressed", "state", "-pk")
    for case in cases[:_NAMED]:
        total, _ = counts.count(case)
        detail = f"Case, {case.state}: {total.outstanding:,} of {counted(total.affected, 'item')} outstanding"
        tone = "bad" if case.state == Case.State.REGRESSED else "warn"
        yield Concern(tone, "cases", case.title, f"{detail}. Owner: {case.owner}", url_of(case), case.created_at)
    if (more := cases.count() - _NAMED) > 0:
        yield Concern("warn", "cases", counted(more, "more case"), "", reverse("admin:cases_case_changelist"))


def _silences(project: Project) -> Iterator[Concern]:
    silent = Silence.objects.filter(heartbeat__agent__project=project, closed_at=None).order_by("heartbeat__tenant")
    link = reverse("admin:drift_silence_changelist")
    for silence in silent.select_related("heartbeat__agent")[:_NAMED]:
        yield Concern(
            "bad", "cloud_off", silence.sentence, f"Expected: {silence.heartbeat.expectation}", link, silence.since
        )
    if (more := silent.count() - _NAMED) > 0:
        yield Concern("bad", "cloud_off", counted(more, "more silence"), "", link)


def _episodes(project: Project) -> Iterator[Concern]:
    live = project.episodes.filter(state__in=Episode.LIVE).select_related("agent").order_by("-state", "-detected_at")
    for episode in live[:_NAMED]:
        rates = f"from {percent(episode.rate_before)} to {percent(episode.rate_after)}"
        detail = f"Drift in {episode.agent}, {episode.state}: {counted(episode.count, 'item')}, {rates}"
        tone = "bad" if episode.state == Episode.State.OPEN else "plain"
        yield Concern(tone, "monitoring", episode.sentence, detail, url_of(episode), episode.onset_at)
    if (more := live.count() - _NAMED) > 0:
        link = reverse("admin:drift_episode_changelist")
        yield Concern("bad", "monitoring", counted(more, "more open episode"), "", link)


def _releases(project: Project) -> Iterator[Concern]:
    unreviewed = Member.objects.filter(release__project=project, verdict=Member.Verdict.NEEDS_REVIEW).values("release")
    releases = project.releases.order_by("-pk")
    waiting = releases.exclude(state__in=ENDED) | releases.filter(pk__in=unreviewed)
    for release in waiting[:_NAMED]:
        name, progress = f"Release {str(release)[:8]}", f"{release.done:,} of {release.released:,} done"
        if release.state in ENDED:
            text, detail, link = f"{name} needs review", "Only a person can judge some results", "?verdict=needs_review"
        else:
            text, detail, link = f"{name} is {release.state}", f"{progress}. {release.pause_reason}", ""
        tone = "info" if release.state == Release.State.RUNNING else "warn"
        yield Concern(tone, "rocket_launch", text, detail, url_of(release) + link, release.created_at)
    if (more := waiting.count() - _NAMED) > 0:
        link = reverse("admin:releases_release_changelist")
        yield Concern("warn", "rocket_launch", counted(more, "more release"), "", link)


def _left_behind(project: Project) -> Iterator[Concern]:
    """An item that still shows its symptom can be graded ok, and is then in no triage feed."""
    members = Member.objects.filter(
        release__in=project.releases.filter(state__in=ENDED),
        verdict=Member.Verdict.STILL_NOT_OK,
        before_outcome=Item.Outcome.OK,
        after_outcome=Item.Outcome.OK,
    )
    if not members.exists():
        return
    sources = Item.objects.filter(handed_back(project), pk__in=members.values("source"), in_cases=None)
    latest = sources.annotate(release=Subquery(attempts().values("membership__release")[:1]))
    left = dict(latest.values_list("release").annotate(Count("pk")).order_by())
    for release in project.releases.filter(pk__in=left, state__in=ENDED).order_by("-pk")[:_NAMED]:
        text = f"Release {str(release)[:8]} left {counted(left[release.pk], 'item')} outstanding"
        yield Concern(
            "warn", "replay", text, "They ended ok, and still show the symptom", url_of(release), release.ended_at
        )


def _items(project: Project) -> Iterator[Concern]:
    # Given the project itself, SQLite would walk all its open items to find the few that are flagged.
    own = Item.objects.alias(own=F("project") + 0).filter(untriaged(project), own=project.pk)
    kinds = (
        ("inbox", "not ok", "Degraded or failed", {"outcome": "not_ok"}, feed(project, {"outcome": "not_ok"})),
        (
            "flag",
            "flagged",
            "Called wrong by a person",
            {"flagged": "true"},
            one_row_each(own.filter(flagged(project))),
        ),
    )
    for icon, state, detail, terms, items in kinds:
        if count := items.values("pk")[: COUNT_CAP + 1].count():
            text = f"{capped(count)} {'item is' if count == 1 else 'items are'} {state}"
            yield Concern("warn", icon, text, f"{detail}, and not yet triaged", feed_url(**terms))


def _models(project: Project) -> Iterator[Concern]:
    notices = project.model_notices.filter(at__gte=timezone.now() - _RECENT).select_related("agent").order_by("-at")
    for notice in notices[:_NAMED]:
        text, detail = (
            f"{notice.agent} is now answered by {notice.after}",
            f"The model changed from {notice.before} without a deploy",
        )
        yield Concern("info", "swap_horiz", text, detail, reverse("admin:drift_notice_changelist"), notice.at)


def _losses(project: Project) -> Iterator[Concern]:
    entries = project.audit_log.filter(subject="sdk", action="records.lost", at__gte=timezone.now() - _RECENT)
    if reports := list(entries.order_by("at").values_list("at", "detail__lost")):
        text = f"An SDK lost {counted(sum(lost for _, lost in reports), 'record')} in the last {_RECENT.days} days"
        link = reverse("admin:ledger_auditentry_changelist") + "?action=records.lost"
        yield Concern(
            "bad", "cloud_off", text, "Those items ran, but no count or cohort includes them", link, reports[-1][0]
        )


def _refusals(project: Project) -> Iterator[Concern]:
    """An application that sends all its traces has many with no model call, which matters only while none has one."""
    rows = [row for row in refusals.recent(project) if row["code"] not in refusals.HARMLESS]
    if any(row["code"] == refusals.UNREAD for row in rows) and project.items.filter(origin=Item.Origin.OTLP).exists():
        rows = [row for row in rows if row["code"] != refusals.UNREAD]
    if rows:
        times = counted(sum(row["count"] for row in rows), "time")
        text = f"What was sent was not stored, {times} in the last {refusals.KEPT.days} days"
        yield Concern(
            "warn", "block", text, rows[0]["last_message"], reverse("admin:intake_refused"), rows[0]["last_at"]
        )
