"""A JSON value as foldable HTML. Strings keep their line breaks, and everything is escaped."""

from __future__ import annotations

import json
import re
from difflib import SequenceMatcher
from itertools import islice
from typing import Any

from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe

from papayya.core.text import counted, printable

MOST_VALUES = 1_500
MOST_ENTRIES = 200  # of one list or object
MOST_CHARS = 60_000
_LONG = 600  # a longer string starts folded
_OPEN_DEPTH = 3
_DEEPEST = 30
_COMPARED = 3_000  # characters of a text that is compared word by word


def fold(value: Any) -> SafeString:
    return mark_safe(f'<div class="pp-json">{_Folder().entry("", value, 0)}</div>')


def sides(change: dict[str, Any]) -> list[SafeString | None]:
    """`before` and `after`, where each exists. Two texts that are alike have the words that differ marked."""
    before, after = change.get("before"), change.get("after")
    if isinstance(before, str) and isinstance(after, str) and max(len(before), len(after)) <= _COMPARED:
        old, new = (re.findall(r"\s*\S+|\s+", text) for text in (before, after))
        matcher = SequenceMatcher(None, old, new)
        if matcher.ratio() >= 0.5:
            edits = matcher.get_opcodes()
            return [
                _marked("del", [(kind, old[start:end]) for kind, start, end, _, _ in edits]),
                _marked("ins", [(kind, new[start:end]) for kind, _, _, start, end in edits]),
            ]
    return [fold(change[side]) if side in change else None for side in ("before", "after")]


def _marked(tag: str, runs: list[tuple[str, list[str]]]) -> SafeString:
    texts = ((kind, escape(readable("".join(words)))) for kind, words in runs if words)
    body = "".join(text if kind == "equal" else f"<{tag}>{text}</{tag}>" for kind, text in texts)
    return mark_safe(f'<div class="pp-json pp-string">"{body}"</div>')


def readable(value: object) -> str:
    text = str(value).replace("\r\n", "\n")
    return "\n".join("\t".join(map(printable, line.split("\t"))) for line in text.split("\n"))


class _Folder:
    def __init__(self) -> None:
        self.values, self.chars = MOST_VALUES, MOST_CHARS

    def entry(self, key: str, value: Any, depth: int) -> str:
        self.values -= 1
        if isinstance(value, str):
            return self._text(key, value)
        if not value or not isinstance(value, dict | list):
            kind = "number" if isinstance(value, int | float) else "blank"
            return f'<div>{key}<span class="pp-{kind}">{escape(json.dumps(value, default=str))}</span></div>'
        is_object = isinstance(value, dict)
        pairs = value.items() if isinstance(value, dict) else enumerate(value)
        rows = []
        for name, inner in islice(pairs, MOST_ENTRIES if depth < _DEEPEST else 0):
            if self.values <= 0:
                break
            label = f'<span class="pp-{"key" if is_object else "index"}">{escape(printable(str(name)[:300]))}:</span> '
            rows.append(self.entry(label, inner, depth + 1))
        if len(rows) < len(value):
            rows.append(f'<div class="pp-cut">and {len(value) - len(rows):,} more, not shown</div>')
        if depth == 0 and is_object:
            return "".join(rows)
        size = f"{{{counted(len(value), 'key')}}}" if is_object else f"[{counted(len(value), 'item')}]"
        opened = " open" if depth == 0 or (depth < _OPEN_DEPTH and len(value) <= 20) else ""
        return f'<details{opened}><summary>{key}<span class="pp-index">{size}</span></summary>{"".join(rows)}</details>'

    def _text(self, key: str, text: str) -> str:
        shown = text[: max(self.chars, 200)]
        self.chars -= len(shown)
        body = f'<span class="pp-{"string" if text.strip() else "blank"}">"{escape(readable(shown))}"</span>'
        if len(shown) < len(text):
            body += f' <span class="pp-cut">and {len(text) - len(shown):,} more characters, not shown</span>'
        if len(text) <= _LONG:
            return f"<div>{key}{body}</div>"
        start = f'<span class="pp-string pp-start">"{escape(printable(text[:240]))}…</span>'
        size = f'<span class="pp-index">{len(text):,} characters</span>'
        return f"<details><summary>{key}{start} {size}</summary><div>{body}</div></details>"
