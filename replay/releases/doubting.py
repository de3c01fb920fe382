"""Holding a release's new answers to the profile of the healthy ones. A doubt waits for a person's review."""

from __future__ import annotations

from collections.abc import Mapping

from papayya.core.doubts import allowing
from papayya.core.doubts.examining import Examined, doubt_about, examine, sameness
from papayya.core.errors import Refused
from papayya.core.record import Record
from papayya.core.text import clip
from papayya.ledger.recording.derived import Entry
from replay.releases.models import Member, RecentAnswers, Release

_COMPARED = 100  # the latest answers, beside those that have just come


def examined(release: Release, entry: Entry, original: Record | None) -> Examined:
    try:
        in_code = allowing.checked(entry.record.get("allow_answers", ()))  # type: ignore[arg-type]
    except (Refused, TypeError):
        in_code = []
    profile = (release.preview.profiles or {}).get(entry.record["agent"]) if release.doubts else None
    return examine(profile, entry.record, entry.grade, original, [*release.allow_answers, *in_code])


def doubts(release: Release, new: Mapping[int, Examined]) -> dict[int, str]:
    """By member. An earlier member that turns out to have given the same answer is put up for review here."""
    if not any(each.likenesses for each in new.values()):
        return {pk: each.doubt for pk, each in new.items() if each.doubt}
    recent, _ = RecentAnswers.objects.get_or_create(release=release)
    same = sameness(list(new.values()), [(given, keys) for _, given, keys, _ in recent.seen])
    for entry in recent.seen:
        if not entry[3] and (reason := doubt_about(entry[2], same)):
            entry[3] = True  # only once, since a person may accept it
            good = release.members.filter(pk=entry[0], verdict__in=(Member.Verdict.RECOVERED, Member.Verdict.STILL_OK))
            good.update(verdict=Member.Verdict.NEEDS_REVIEW, reason=clip(reason))
    found = {pk: reason for pk, each in new.items() if (reason := doubt_about(each.likenesses, same) or each.doubt)}
    latest = [[pk, each.given, list(each.likenesses), pk in found] for pk, each in new.items()]
    recent.seen = (recent.seen + latest)[-_COMPARED:]
    recent.save()
    return found


def forget(release: Release) -> None:
    RecentAnswers.objects.filter(release=release).delete()
