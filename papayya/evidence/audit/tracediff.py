"""What differs between two traces: by event order, tool result, claim content, step output and metadata."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

from papayya.core.diffing import changes
from papayya.core.sealing import canonical
from papayya.evidence.format.reading import Json, Trace

SECTIONS = ("event_order", "tool_results", "claims", "outputs", "metadata")
MOST_CHANGES = 200  # listed in one section; `totals` counts them all
_VALUE_CHARS = 500
_SECTION_OF = {"call": "tool_results", "result": "tool_results", "evidence": "tool_results", "claim": "claims"}
_Key = tuple[str, str, int]  # kind, step, and how many such came before


def diff(before: Trace, after: Trace) -> Json:
    """The nth event of a kind in a step meets the nth in the step of the same name."""
    found: dict[str, list[Json]] = {section: [] for section in SECTIONS}
    totals = dict.fromkeys(SECTIONS, 0)
    for section, entry in () if before is after else _entries(before, after):
        totals[section] += 1
        if totals[section] <= MOST_CHANGES:
            found[section].append({key: _shown(value) for key, value in at_the_difference(entry, _VALUE_CHARS).items()})
    pairs = () if before is after else zip_longest(before.events, after.events)
    first = next((idx for idx, (one, other) in enumerate(pairs) if canonical(one) != canonical(other)), None)
    return {
        "identical": first is None and not totals["metadata"],
        "same_final_answer": _answer(before) == _answer(after),
        "first_mismatch_idx": first,
        **found,
        "totals": totals,
    }


def at_the_difference(entry: Json, width: int) -> Json:
    """Two long texts without the start that they share, so that cutting them to `width` still shows what differs."""
    sides = {side: entry.get(side) for side in ("before", "after")}
    texts = [text for text in sides.values() if type(text) is str]
    if len(texts) < 2 or max(map(len, texts)) <= width:
        return entry
    shared = next((at for at, (one, other) in enumerate(zip_longest(*texts)) if one != other), 0)
    if (start := shared - width // 4) <= 0:
        return entry
    return entry | {side: f"…{text[start:]}" for side, text in zip(sides, texts, strict=True)}


def _answer(trace: Trace) -> bytes | None:
    """An item that raised has no answer, and is not the same as one that returned None."""
    if trace.final is None:
        return None
    detail = trace.final.get("detail")
    return canonical([trace.final.get("final_answer"), detail.get("error") if type(detail) is dict else None])


def _entries(before: Trace, after: Trace) -> Iterator[tuple[str, Json]]:
    old, new = _keyed(before), _keyed(after)
    shared = [[key for key in one if key in other] for one, other in ((old, new), (new, old))]
    in_place = set(shared[0])
    if shared[0] != shared[1]:
        blocks = SequenceMatcher(None, shared[0], shared[1], autojunk=False).get_matching_blocks()
        in_place = {key for block in blocks for key in shared[0][block.a : block.a + block.size]}
    for key in old | new:
        where = {"event": key[0], "step": key[1]}
        if key not in in_place:
            change = "added" if key not in old else "dropped" if key not in new else "moved"
            places = {side: events[key]["idx"] for side, events in (("before", old), ("after", new)) if key in events}
            yield "event_order", {**where, "change": change, **places}
        payloads = [_payload(events[key]) if key in events else {} for events in (old, new)]
        if all(payloads) or "claim" in payloads[0] | payloads[1]:
            section = _SECTION_OF.get(next(iter(payloads[0] or payloads[1])), "outputs")
            yield from ((section, where | change) for change in changes(*payloads))
    headers = [{key: value for key, value in trace.header.items() if key != "id"} for trace in (before, after)]
    yield from (("metadata", change) for change in changes(*headers))


def _payload(event: Json) -> Json:
    """Without the ids that follow from the rest, which would only repeat each change."""
    derived = ("id", "call_id", "step_id", "content_path")
    parts = {key: value for key, value in event.items() if type(value) is dict}
    return {key: {name: value for name, value in part.items() if name not in derived} for key, part in parts.items()}


def _keyed(trace: Trace) -> dict[_Key, Json]:
    """A step is named by its output, since the ids of two runs' nodes need not be the same."""
    names, name = [], ""
    for event in reversed(trace.events):
        if output := event.get("output"):
            name = output.get("label", "derive" if output["type"] == "insufficient_evidence" else output["type"])
        names.append(name)
    seen: Counter[tuple[str, str]] = Counter()
    keyed = {}
    for event, name in zip(trace.events, reversed(names), strict=True):
        keyed[event["kind"], name, seen[event["kind"], name]] = event
        seen[event["kind"], name] += 1
    return keyed


def _shown(value: Any) -> Any:
    text = value if type(value) is str else canonical(value).decode()
    return value if len(text) <= _VALUE_CHARS else f"{text[:_VALUE_CHARS]}… ({len(text):,} characters)"
