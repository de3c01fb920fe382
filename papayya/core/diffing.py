"""What differs between two records of one item, step by step and path by path."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from papayya.core import jsontext, paths
from papayya.core.record import Record, holder

MOST_CHANGES = 200  # listed for one step; the rest are counted
CUT = ("", "", "cut")  # among an item's changed paths: it has more than are listed
_ABSENT: Any = object()
_Path = tuple[str | int, ...]


def diff_steps(before: Record, after: Record) -> list[dict[str, Any]]:
    """One entry a step: `added`, `dropped`, `changed` or `same`. The nth step of a label meets the nth of the other."""
    old, new = _answers(before), _answers(after)
    entries, steps = [], dict(zip(new, after["steps"], strict=True))
    for key in _in_order(list(old), list(new)):
        entry: dict[str, Any] = {"label": key[0], "changes": [], "total": 0}
        if key not in old or key not in new:
            entry["change"] = "added" if key in new else "dropped"
        else:
            found = _differences(old[key], new[key], ())
            entry["changes"] = [_change(*difference) for difference in islice(found, MOST_CHANGES)]
            entry["total"] = len(entry["changes"]) + sum(1 for _ in found)
            entry["change"] = "changed" if entry["total"] else "same"
        sides = {side: answers[key] for side, answers in (("before", old), ("after", new)) if key in answers}
        step: Any = steps.get(key, {})
        if step.get("skipped") or step.get("reused"):
            entry["deferred" if step.get("skipped") else "reused"] = True
        entries.append(entry | sides)
    return entries


def changed_paths(before: Record, after: Record, most: int = 50) -> list[tuple[str, str, str]]:
    """(label, path, change) in the paths of facts, where `lines[3].amount` is `lines[].amount`, so that they add up."""
    old, new = _answers(before), _answers(after)
    found: dict[tuple[str, str, str], None] = {}
    unread = False
    for key in _in_order(list(old), list(new)):
        if key in old and key in new:
            differences = _differences(old[key], new[key], ())
            for path, _, _ in islice(differences, 20 * MOST_CHANGES):
                found[key[0], _general(path), "changed"] = None
            unread |= next(differences, None) is not None
        else:
            found[key[0], "", "added" if key in new else "dropped"] = None
    kept = list(found)[-most:]  # the output is the last step, and matters most
    return [*kept, CUT] if unread or len(found) > most else kept


def changes(old: Any, new: Any) -> Iterator[dict[str, Any]]:
    """Each place where two JSON values differ, as `{path, before, after}`, without the side that lacks it."""
    return (_change(*difference) for difference in _differences(old, new, ()))


def _answers(record: Record) -> dict[tuple[str, int], Any]:
    """A model's answer rather than its envelope, whose id and time always differ; an error in place of an output."""
    seen: Counter[str] = Counter()
    answers = {}
    answer: Any
    for position, step in enumerate(record["steps"]):
        source = holder(record["steps"], position)
        if error := step.get("error"):
            answer = f"{error['type']}: {error.get('message', '')}"
        else:
            answer = source.get("llm", {}).get("answer", source.get("output"))
        answers[step["label"], seen[step["label"]]] = answer
        seen[step["label"]] += 1
    return answers


def _in_order(old: list[tuple[str, int]], new: list[tuple[str, int]]) -> list[tuple[str, int]]:
    """The new order, with each dropped step after the one that it used to follow."""
    kept, previous = set(new), None
    dropped: dict[Any, list[tuple[str, int]]] = {}
    for key in old:
        if key in kept:
            previous = key
        else:
            dropped.setdefault(previous, []).append(key)
    return [*dropped.get(None, ()), *(each for key in new for each in (key, *dropped.get(key, ())))]


def _differences(old: Any, new: Any, path: _Path) -> Iterator[tuple[_Path, Any, Any]]:
    if type(old) is dict and type(new) is dict and jsontext.TAG not in old and jsontext.TAG not in new:
        for key in old | new:
            yield from _differences(old.get(key, _ABSENT), new.get(key, _ABSENT), (*path, key))
    elif type(old) is list and type(new) is list:
        for index in range(max(len(old), len(new))):
            pair = [side[index] if index < len(side) else _ABSENT for side in (old, new)]
            yield from _differences(pair[0], pair[1], (*path, index))
    elif type(old) is not type(new) or old != new:
        yield path, old, new


def _change(path: _Path, old: Any, new: Any) -> dict[str, Any]:
    written = "".join(f"[{part}]" if type(part) is int else f".{part}" for part in path).removeprefix(".")
    return {"path": written} | {
        side: value for side, value in (("before", old), ("after", new)) if value is not _ABSENT
    }


def _general(path: _Path) -> str:
    return "".join("[]" if isinstance(part, int) else f".{paths.segment(part)}" for part in path).removeprefix(".")[
        :255
    ]
