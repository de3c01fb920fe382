"""A JSON value as foldable HTML. Strings keep their line breaks, and everything is escaped."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable
from difflib import SequenceMatcher
from itertools import islice
from typing import Any

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe

from papayya.core.text import counted, printable

MOST_VALUES = 1_500
MOST_ENTRIES = 200  # of one list or object
MOST_CHARS = 60_000
_LONG = 600  # a longer string starts folded
_OPEN_DEPTH = 3
_DEEPEST = 30
_COMPARED = 3_000  # characters of a text that is compared word by word
Finder = Callable[[str], Iterable[tuple[int, int]]]  # from a text to where each of its matches starts and ends


def fold(value: Any, find: Finder | None = None) -> SafeString:
    """With `find`, what it finds in a string is marked, and is not folded away."""
    return mark_safe(f'<div class="pp-json">{_Folder(find).entry("", value, 0)}</div>')


def matches(find: Finder | None, value: Any) -> bool:
    """Whether any string in `value` has a match."""
    if find is None or not isinstance(value, dict | list):
        return find is not None and isinstance(value, str) and any(True for _ in find(value))
    return any(matches(find, inner) for inner in (value.values() if isinstance(value, dict) else value))


def marked(text: str, find: Finder | None, most: int) -> SafeString:
    """At most `most` characters of `text`: its start, or else the part around its first match."""
    spans = sorted(find(text)) if find else []
    start = max(0, spans[0][0] - most // 4) if spans and spans[0][1] > most else 0
    end, at = min(len(text), start + most), start
    html = [f'<span class="pp-cut">{start:,} characters not shown, then</span> '] if start else []
    for first, last in spans:
        if (first := max(first, at)) < (last := min(last, end)):
            html += [escape(readable(text[at:first])), f"<mark>{escape(readable(text[first:last]))}</mark>"]
            at = last
    html.append(escape(readable(text[at:end])))
    if end < len(text):
        html.append(f' <span class="pp-cut">and {len(text) - end:,} more characters, not shown</span>')
    return mark_safe("".join(html))


def sides(change: dict[str, Any]) -> list[SafeString | None]:
    """`before` and `after`, where each exists."""
    if texts := words_changed(change.get("before"), change.get("after")):
        return [format_html('<div class="pp-json pp-string">"{}"</div>', text) for text in texts]
    return [fold(change[side]) if side in change else None for side in ("before", "after")]


def words_changed(before: Any, after: Any) -> tuple[SafeString, SafeString] | None:
    """Two texts that are alike, with the words that differ marked."""
    if not isinstance(before, str) or not isinstance(after, str) or max(len(before), len(after)) > _COMPARED:
        return None
    old, new = (re.findall(r"\s*\S+|\s+", text) for text in (before, after))
    matcher = SequenceMatcher(None, old, new)
    if matcher.ratio() < 0.5:
        return None
    edits = matcher.get_opcodes()
    return (
        _edited("del", [(kind, old[start:end]) for kind, start, end, _, _ in edits]),
        _edited("ins", [(kind, new[start:end]) for kind, _, _, start, end in edits]),
    )


def _edited(tag: str, runs: list[tuple[str, list[str]]]) -> SafeString:
    texts = ((kind, escape(readable("".join(words)))) for kind, words in runs if words)
    return mark_safe("".join(text if kind == "equal" else f"<{tag}>{text}</{tag}>" for kind, text in texts))


def readable(value: object) -> str:
    text = str(value).replace("\r\n", "\n")
    return "\n".join("\t".join(map(printable, line.split("\t"))) for line in text.split("\n"))


class _Folder:
    def __init__(self, find: Finder | None) -> None:
        self.find = find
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
        small = depth == 0 or (depth < _OPEN_DEPTH and len(value) <= 20)
        opened = " open" if small or any("<mark>" in row for row in rows) else ""
        return f'<details{opened}><summary>{key}<span class="pp-index">{size}</span></summary>{"".join(rows)}</details>'

    def _text(self, key: str, text: str) -> str:
        most = max(self.chars, 200)
        self.chars -= min(len(text), most)
        body = f'<span class="pp-{"string" if text.strip() else "blank"}">"{marked(text, self.find, most)}"</span>'
        if len(text) <= _LONG or "<mark>" in body:
            return f"<div>{key}{body}</div>"
        start = f'<span class="pp-string pp-start">"{escape(printable(text[:240]))}…</span>'
        size = f'<span class="pp-index">{len(text):,} characters</span>'
        return f"<details><summary>{key}{start} {size}</summary><div>{body}</div></details>"
