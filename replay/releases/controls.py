"""What an operator can do to a release once it is admitted."""

from __future__ import annotations

from typing import Any

from django.db import transaction
from django.db.models import Exists, F, OuterRef, QuerySet

from papayya.core.errors import Refused
from papayya.core.grading import OK
from papayya.core.messages import Message, term
from papayya.core.text import clip
from papayya.ledger import audit
from recovery.standing import attempts
from replay.releases import brakes
from replay.releases.judging import mark_replayed, sources_recovered
from replay.releases.models import Member, Release
from replay.releases.states import move
from replay.releases.steering import lock, return_to_triage, steer


@transaction.atomic
def pause(release: Release, *, actor: str) -> Release:
    release = lock(release)
    move(release, "pause", actor, code="operator", reason=f"Paused by {actor}.")
    steer(release)
    return release


@transaction.atomic
def resume(release: Release, *, actor: str, **limits: Any) -> Release:
    """Go on, with any new `rate`, `max_cost` or `max_failures`. After a canary, this lets the rest go."""
    release = lock(release)
    if release.pause_code in ("canary", "hold"):
        release.gated = False
    move(release, "resume", actor, **limits)
    if limits.get("rate", release.rate) != release.rate:
        release.next_slot = None  # it was spaced by the old rate
    for name, value in limits.items():
        setattr(release, name, value)
    release.failure_streak = 0
    if stop := brakes.over_a_limit(release):
        message = Message(stop.reason, " Resume with a higher ", term("max_cost"), ", or cancel.")
        raise Refused(message, code="over_limit", status=409)
    steer(release)
    return release


@transaction.atomic
def cancel(release: Release, *, actor: str) -> Release:
    release = lock(release)
    move(release, "cancel", actor)
    steer(release)
    return release


@transaction.atomic
def review(release: Release, members: QuerySet[Member], *, accept: bool, actor: str) -> int:
    """Settle those of `members` that need review, as recovered or as still not ok. Returns how many there were."""
    release = lock(release)
    waiting = release.members.filter(pk__in=members.values("pk"), verdict=Member.Verdict.NEEDS_REVIEW)
    sources = list(waiting.values_list("source", flat=True))
    word = "accepted" if accept else "rejected"
    verdict = Member.Verdict.RECOVERED if accept else Member.Verdict.STILL_NOT_OK
    latest = _not_tried_since(waiting)
    if accept:
        mark_replayed(list(latest.values_list("source", flat=True)))
    else:
        return_to_triage(latest.filter(after_outcome=OK))
    if waiting.update(verdict=verdict, doubt=F("reason"), reason=clip(f"{word} by {actor}"), applied_at=None):
        audit.note(release.project, actor, "release.review", release, **{word: len(sources)})
        if accept:
            sources_recovered.send(Release, release=release, sources=sources)
        _judge_the_canary_again(release)
    return len(sources)


@transaction.atomic
def undo_review(release: Release, members: QuerySet[Member], *, actor: str) -> int:
    """Make those of `members` that a person accepted or rejected need review again. Returns how many there were."""
    release = lock(release)
    decided = release.members.filter(pk__in=members.values("pk")).exclude(doubt="")
    if decided.filter(verdict=Member.Verdict.RECOVERED, applied_at__isnull=False).exists():
        message = "Your application has already applied that result, so the review stands. Flag the re-drive instead."
        raise Refused(message, code="already_applied", status=409)
    sources = list(_not_tried_since(decided).values_list("source", flat=True))
    if len(sources) < decided.count():
        message = "The item has been released again since, so the review stands. Review its latest result instead."
        raise Refused(message, code="released_since", status=409)
    mark_replayed(sources)
    if decided.update(verdict=Member.Verdict.NEEDS_REVIEW, reason=F("doubt"), doubt=""):
        audit.note(release.project, actor, "release.undo_review", release, items=len(sources))
        _judge_the_canary_again(release)
    return len(sources)


def _not_tried_since(members: QuerySet[Member]) -> QuerySet[Member]:
    """Only an item's latest re-drive says where it stands."""
    return members.filter(~Exists(attempts("source").filter(pk__gt=OuterRef("redrive"))))


def _judge_the_canary_again(release: Release) -> None:
    if release.pause_code == "canary":
        stop = brakes.at_the_gate(release)
        release.pause_reason = stop.reason if stop else "The canary passed its review. Resume to release the rest."
        release.save(update_fields=["pause_reason"])
