"""What an operator can do to a release once it is admitted."""

from __future__ import annotations

from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from papayya.core.errors import Refused
from papayya.core.grading import OK
from papayya.core.messages import Message, term
from papayya.ledger import audit
from replay.releases import brakes
from replay.releases.judging import sources_recovered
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
    if not accept:
        return_to_triage(waiting.filter(after_outcome=OK))
    if waiting.update(verdict=verdict, reason=f"{word} by {actor}", applied_at=None):
        audit.note(release.project, actor, "release.review", release, **{word: len(sources)})
        if accept:
            sources_recovered.send(Release, release=release, sources=sources)
        if release.pause_code == "canary":
            stop = brakes.at_the_gate(release)
            release.pause_reason = stop.reason if stop else "The canary passed its review. Resume to release the rest."
            release.save(update_fields=["pause_reason"])
    return len(sources)
