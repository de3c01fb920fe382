"""How times, states and rows are shown, in admin columns and in templates."""

from __future__ import annotations

import re
from datetime import UTC, datetime
from typing import Any

from django.urls import reverse
from django.utils.html import format_html

from papayya.core import money

COUNT_CAP = 10_000
_TONES = {
    "good": "ok recovered still_ok finished passed approved armed active sent good closed",
    "warn": "degraded needs_review paused cancelling corrected learning flagged",
    "bad": "failed still_not_ok newly_broken bad open rejected",
    "info": "running queued pending",
}
_FLAGS = {
    ", and pass --latest": ', and choose "Current version"',
    "--include-triaged": '"Include triaged"',
    "--include-superseded": '"Include superseded"',
    "--all-tenants": '"All tenants"',
    "a higher --max-cost": "a higher cost limit",
    "--max-cost": "the cost limit",
    "--flagged selects at --outcome any": "flags select at any outcome",
    "Add a term such as --agent, or pass --all.": 'Name an agent, or tick "Yes, of every agent".',
    "--since ": "Since ",
    "--until ": "Until ",
    " `papayya triage list` shows recent ones.": "",
}
_TIME = re.compile(r"\b(\d{4}-\d\d-\d\d)T(\d\d:\d\d:\d\d)(?:\.\d+)?Z\b")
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


def capped(count: int) -> str:
    return f"{COUNT_CAP:,}+" if count > COUNT_CAP else f"{count:,}"


def percent(share: float | None) -> str:
    """Only none and all are shown as 0% and 100%."""
    if share is None:
        return "-"
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share * 100:.1f}".removesuffix(".0") + "%"


def cost(pico: int | None, brief: bool = False) -> str:
    if pico is not None and (pico >= 10**12 or (brief and pico % 10**10 == 0)):
        return f"${pico / 1e12:,.2f}"
    return f"${money.usd(pico)}" if brief else money.shown(money.usd(pico))


def plainly(message: str) -> str:
    """A message that was written for the command line, with the names that the pages give to its flags."""
    for flag, words in _FLAGS.items():
        message = message.replace(flag, words)
    return _TIME.sub(r"\1 \2 UTC", message)
