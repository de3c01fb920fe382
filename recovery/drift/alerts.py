"""Drift's alerts. They hold names and numbers, and nothing from a payload."""

from __future__ import annotations

from typing import Any

from django.conf import settings

from papayya.alerts.outbox import announce
from papayya.core.times import iso
from papayya.site.admin.display import url_of
from recovery.drift import comparing
from recovery.drift.models import Episode, Notice, Silence
from recovery.drift.wording import condition_of, sentence_of, unquoted

IN_COMMON = "in_common"
_LISTED = 20


def opened(episode: Episode) -> None:
    what = sentence_of(unquoted(episode.terms[0])).removeprefix("The ")
    _announce(episode, "drift.opened", f"Drift in {episode.agent.name}: the {what}", _comparison(episode))


def _comparison(episode: Episode) -> dict[str, Any]:
    """The examples are links, since their answers stay here."""
    links = [item and settings.PUBLIC_URL + url_of(item) for item in comparing.examples_of(episode)]
    common = [each.sentence for each in comparing.in_common(episode)]
    return {IN_COMMON: common, "example_before": links[0], "example_after": links[1]}


def closed(episode: Episode) -> None:
    what = f'the check "{episode.checks[0]}"' if episode.checks else f'the "{episode.label}" step'
    how = "was accepted as the new normal" if episode.state == Episode.State.ACCEPTED else "is normal again"
    how = how if episode.terms else "gave text that was since purged"
    _announce(episode, "drift.closed", f"Drift in {episode.agent.name} is over: {what} {how}", {})


def noticed(notice: Notice) -> None:
    announce(
        notice.project,
        key=f"drift.model_changed:{notice.pk}",
        kind="drift.model_changed",
        title=f"{notice.agent.name} is now answered by {notice.after}, with no deploy",
        facts={
            "agent": notice.agent.name,
            "version": notice.version or None,
            "model_before": notice.before,
            "model_after": notice.after,
            "since": iso(notice.at),
            "pull": notice.command,
        },
        path="/admin/drift/notice/",
    )


def silence_opened(silence: Silence) -> None:
    _announce_silence(silence, "silence.opened", f"Silence: {silence.sentence}")


def silence_closed(silence: Silence, *, back: bool) -> None:
    how = "is sending items as usual again" if back else "is no longer expected to have sent any"
    _announce_silence(silence, "silence.closed", f"The silence is over: {silence.heartbeat} {how}")


def _announce_silence(silence: Silence, kind: str, title: str) -> None:
    heartbeat = silence.heartbeat
    facts = {
        "silence": str(silence.uuid),
        "agent": heartbeat.agent.name,
        "tenant": heartbeat.tenant or None,
        "what": str(silence.kind),
        "since": iso(silence.since),
        "items": silence.seen,
        "usual_items": silence.expected,
        "expected": heartbeat.expectation,
        "last_item": heartbeat.last_item_at and iso(heartbeat.last_item_at),
    }
    project, path = heartbeat.agent.project, "/admin/drift/silence/"
    announce(project, key=f"{kind}:{silence.uuid}", kind=kind, title=title, facts=facts, path=path)


def _announce(episode: Episode, kind: str, title: str, more: dict[str, Any]) -> None:
    facts = {
        "episode": str(episode.uuid),
        "agent": episode.agent.name,
        "step": episode.label,
        "state": str(episode.state),
        "conditions": list(dict.fromkeys(condition_of(unquoted(term)) for term in episode.terms))[:_LISTED],
        "tenants": [tenant or None for tenant in episode.tenants[:_LISTED]],
        "tenant_count": len(episode.tenants),
        "items": episode.count,
        "rate_before": round(episode.rate_before, 4),
        "rate_after": round(episode.rate_after, 4),
        "onset": iso(episode.onset_at),
        "changed": [
            f"{one['what']} {one['before'] or '(none)'} -> {one['after'] or '(none)'}" for one in episode.changes
        ],
        **more,
        "pull": f"papayya pull --drift-episode {episode.uuid}",
    }
    path = f"/admin/drift/episode/{episode.uuid}/change/"
    announce(episode.project, key=f"{kind}:{episode.uuid}", kind=kind, title=title, facts=facts, path=path)
