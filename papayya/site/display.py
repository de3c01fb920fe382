"""How times, states and rows are shown, in admin columns and in templates."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Any

from django.urls import reverse
from django.utils.html import format_html

COUNT_CAP = 10_000
_TONES = {
    "good": "ok recovered still_ok finished passed approved armed active sent good closed",
    "warn": "degraded needs_review paused cancelling corrected learning flagged",
    "bad": "failed still_not_ok newly_broken bad open rejected",
    "info": "running queued pending",
}
_TONE_OF = {word: tone for tone, words in _TONES.items() for word in words.split()}


def when(moment: datetime | None) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC" if moment else "-"


def badge(word: object, tone: str = "") -> str:
    """`tone` is good, warn, bad, info or plain. Our own outcomes, verdicts and states have theirs."""
    tone = tone or _TONE_OF.get(str(word), "plain")
    return format_html('<span class="pp-badge pp-{}">{}</span>', tone, str(word).replace("_", " "))


def url_of(row: Any, route: str = "change") -> str:
    """A row's page, or one of its admin's routes."""
    return reverse(f"admin:{row._meta.app_label}_{row._meta.model_name}_{route}", args=[getattr(row, "uuid", row.pk)])
