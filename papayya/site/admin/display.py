"""How times, states and rows are shown, in admin columns and in templates."""

from __future__ import annotations

import json
import re
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html

from papayya.core import money
from papayya.core.messages import Part, worded
from papayya.core.record import Record, Step, holder
from papayya.core.terms import TERMS
from papayya.core.text import clip
from papayya.core.times import iso

COUNT_CAP = 10_000
_UNITS = ((86_400, "d"), (3_600, "h"), (60, "min"))
_TONES = {
    "good": "ok recovered still_ok finished passed approved armed active sent good closed",
    "warn": "degraded needs_review in_review paused cancelling corrected learning flagged",
    "bad": "failed still_not_ok newly_broken bad open rejected",
    "info": "running queued pending in_release",
}
_LABELS = {"latest": "Current version", "all": "Yes, of every agent", "max_cost": "Pause at, in $"}
_TIME = re.compile(r"(\d{4}-\d\d-\d\d)T(\d\d:\d\d:\d\d)(?:\.\d+)?Z")
_TONE_OF = {word: tone for tone, words in _TONES.items() for word in words.split()}


def when(moment: datetime | None) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC" if moment else "-"


def ago(moment: datetime | None) -> str:
    if moment is None:
        return "-"
    seconds = (timezone.now() - moment).total_seconds()
    text = next((f"{int(seconds // size)} {unit} ago" for size, unit in _UNITS if seconds >= size), "just now")
    if not -60 < seconds < 30 * 86_400:
        text = when(moment)[:10] + " UTC"
    return format_html('<time datetime="{}" title="{}">{}</time>', iso(moment), when(moment), text)


def price(dollars: Decimal | None) -> str:
    return "-" if dollars is None else f"${dollars:,.{max(2, -int(dollars.normalize().as_tuple().exponent))}f}"


def person(actor: str) -> str:
    return actor.removeprefix("user:")


def answer_of(record: Record, label: str = "") -> Any:
    """What the last step with that label gave, or else the last step: a model's answer rather than its envelope."""
    steps = record["steps"]
    if not steps:
        return None
    return answer_at(steps, max((n for n, step in enumerate(steps) if step["label"] == label), default=len(steps) - 1))


def answer_at(steps: list[Step], position: int) -> Any:
    if error := steps[position].get("error"):
        return f"{error['type']}: {error.get('message', '')}"
    source = holder(steps, position)
    return source.get("llm", {}).get("answer", source.get("output"))


def one_line(value: Any, most: int = 220) -> str:
    """The start of a value. Text that is not blank is shown without its quotes."""
    return clip(value if isinstance(value, str) and value.strip() else json.dumps(value, ensure_ascii=False), most)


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


def labelled(message: str | list[Part]) -> str:
    """Word a message for a page, where each term that it names is called by its field's label."""
    return worded(message, _label, _time)


def term_value(name: str, value: object) -> str:
    return _time(str(value)) if name in TERMS and TERMS[name].kind == "time" else str(value)


def _label(name: str, value: object) -> str:
    label = (name in TERMS and TERMS[name].label) or _LABELS.get(name) or name.replace("_", " ").capitalize()
    return f'"{label}"' if value is None or value is True else f'"{label}" set to {value}'


def _time(text: str) -> str:
    """A span, such as 24h, stays as it was typed."""
    return f"{found[1]} {found[2]} UTC" if (found := _TIME.fullmatch(text)) else text
