"""When a release must stop, and how many items it may have in flight until then."""

from __future__ import annotations

from typing import NamedTuple

from django.db.models import Count

from papayya.core import money
from papayya.core.text import counted
from replay.releases.models import Member, Release

MOST_IN_FLIGHT = 2_000
Verdict = Member.Verdict


class Stop(NamedTuple):
    code: str
    reason: str


def at_the_gate(release: Release) -> Stop | None:
    """Judge a canary that has finished. None lets the rest follow."""
    counts = dict(release.members.exclude(verdict=Verdict.PENDING).values_list("verdict").annotate(Count("pk")))
    recovered = counts.get(Verdict.RECOVERED, 0)
    waiting = counts.get(Verdict.NEEDS_REVIEW, 0)
    bad = recovered + counts.get(Verdict.STILL_NOT_OK, 0) + waiting
    result = f"{recovered:,} of its {counted(bad, 'bad item')} recovered"
    if broken := counts.get(Verdict.NEWLY_BROKEN):
        return Stop("canary", f"The canary broke {counted(broken, 'item')} that had been ok.")
    if bad and recovered / bad < release.min_recovered:
        needed = f"{release.min_recovered * 100:g}%"
        if (recovered + waiting) / bad >= release.min_recovered:
            so_far = f"{recovered:,} recovered so far, and {needed} must"
            return Stop(
                "canary", f"The canary awaits review of {waiting:,} of its {counted(bad, 'bad item')}: {so_far}."
            )
        return Stop("canary", f"The canary failed: {result}, and {needed} must.")
    if release.hold:
        passed = f"The canary passed: {result}. " if release.canary else ""
        return Stop("hold", f"{passed}The release is held for a person.")
    return None


def over_a_limit(release: Release, *, streak: int = 0, unpriced: bool = False) -> Stop | None:
    """`streak` is the longest run of failures, and `unpriced` any unpriced call, among the results just recorded."""
    if release.max_failures and streak >= release.max_failures:
        return Stop(
            "max_failures", f"{counted(streak, 're-drive')} in a row failed; the limit is {release.max_failures:,}."
        )
    if release.max_cost is None:
        return None
    limit = money.shown(money.usd(release.max_cost))
    if unpriced:
        return Stop(
            "unpriced",
            f"A model call could not be priced, so the limit of {limit} cannot be held. "
            "Add the model's rate. If the call reported no usage, resume with no cost limit: "
            f"`papayya releases resume {release} --max-cost none`.",
        )
    if release.spent >= release.max_cost:
        return Stop(
            "max_cost",
            f"The estimated cost, {money.shown(money.usd(release.spent))}, has reached the limit of {limit}.",
        )
    return None


def room(release: Release) -> int:
    """How many more items may be handed to the runner now.

    It starts small and grows with each result that did not fail, so a release that only fails stops exactly at its
    limit, and one with a cost limit learns what an item costs before it commits the rest.
    """
    most = MOST_IN_FLIGHT
    if release.gated:
        most = min(most, release.canary - release.done)
    if release.max_failures:
        most = min(most, max(1, release.max_failures - release.failure_streak) + release.done - release.failed)
    if release.max_cost is not None:
        most = min(most, release.done + 1)
        if release.spent:
            most = min(most, max(1, (release.max_cost - release.spent) * release.done // release.spent))
    return max(0, most - release.in_flight)
