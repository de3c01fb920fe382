"""The profile: what an agent's healthy answers are like. It holds counts, lengths and field names, and no value."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import Any, TypedDict

from papayya.core import jsontext
from papayya.core.doubts.parts import Given, Part, parts_of
from papayya.core.errors import Refused
from papayya.core.grading import grade
from papayya.core.record import Record

PROFILE_VERSION = 1
SUFFIX = ".profile"  # not `.json`, which `verify` would read as a fixture
FEWEST_HEALTHY = 20
_MOST_PATHS = 100


class PathProfile(TypedDict):
    items: int
    seen: dict[str, int]  # the items with each of `Part.words`
    sizes: dict[str, list[int]]  # by measure: from the first percentile to the last
    commonest: dict[str, int]  # for each of `Part.likenesses`: the most items that were the same


class StepProfile(TypedDict):
    items: int
    anywhere: dict[str, int]  # the items with each trait, at any path
    paths: dict[str, PathProfile]


class FaultRate(TypedDict):
    items: int
    of: int


class Profile(TypedDict):
    papayya_profile_version: int
    agent: str
    healthy: int
    fault: FaultRate | None
    steps: dict[str, StepProfile]


def profile_of(
    agent: str, healthy: Iterable[Record], labels: Collection[str], fault: FaultRate | None = None
) -> Profile:
    tallies, count = {label: _StepTally() for label in labels}, 0
    for record in healthy:
        graded, given, count = grade(record), Given(record), count + 1
        for label, tally in tallies.items():
            if (parts := parts_of(record, graded, label, given)) is not None:
                tally.add(parts, given)
    steps = {label: tallies[label].profile() for label in sorted(labels)}
    return {
        "papayya_profile_version": PROFILE_VERSION,
        "agent": agent,
        "healthy": count,
        "fault": fault,
        "steps": steps,
    }


def file_name(agent: str, symptom: object) -> str:
    """Cohorts with different symptoms have different healthy items, and may be pulled into one folder."""
    stem = re.sub(r"[^A-Za-z0-9_]+", "-", agent).strip("-")[:60]
    return f"{stem or 'agent'}-{jsontext.digest([agent, symptom])[:8]}{SUFFIX}"


def read_profile(document: Any) -> Profile:
    version = document.get("papayya_profile_version") if type(document) is dict else None
    if type(version) is int and version > PROFILE_VERSION:
        raise Refused("A newer Papayya wrote it. Upgrade to read it.")
    try:
        numbers = [version, document["healthy"], *(document["fault"] or {"items": 0, "of": 0}).values()]
        numbers += (
            [document["fault"]["items"], document["fault"]["of"] - document["fault"]["items"]]
            if document["fault"]
            else []
        )
        for step in document["steps"].values():
            numbers += [step["items"], *step["anywhere"].values()]
            for path in step["paths"].values():
                numbers += [path["items"], *path["seen"].values(), *path["commonest"].values()]
                numbers += [size for low, high in path["sizes"].values() for size in (low, high)]
    except (KeyError, TypeError, AttributeError, ValueError):
        numbers = [None]
    if not all(type(number) is int and 0 <= number < 2**53 for number in numbers):
        raise Refused("It is damaged. Pull again.")
    return document


class _StepTally:
    def __init__(self) -> None:
        self._items = Counter[str]()
        self._anywhere = Counter[str]()
        self._seen = defaultdict[str, Counter[str]](Counter)
        self._sizes = defaultdict[str, defaultdict[str, list[int]]](lambda: defaultdict(list))
        self._same = defaultdict[str, Counter[tuple[str, int]]](Counter)

    def add(self, parts: dict[str, Part], given: Given) -> None:
        self._items.update(parts.keys())
        self._anywhere.update({word for part in parts.values() for word in part.words if word.startswith("is:")})
        for path, part in parts.items():
            self._seen[path].update(part.words)
            self._same[path].update((way, hash(text)) for way, text in part.likenesses(given).items())
            for measure, size in part.sizes():
                self._sizes[path][measure].append(size)

    def profile(self) -> StepProfile:
        """A key that few items have says little, and may be somebody's name."""
        common = [path for path, items in self._items.items() if items >= max(FEWEST_HEALTHY, self._items[""] / 4)]
        paths = {path: self._path(path) for path in sorted(common, key=lambda path: (len(path), path))[:_MOST_PATHS]}
        return {"items": self._items[""], "anywhere": dict(sorted(self._anywhere.items())), "paths": paths}

    def _path(self, path: str) -> PathProfile:
        ordered = {
            measure: sorted(sizes) for measure, sizes in self._sizes[path].items() if len(sizes) >= FEWEST_HEALTHY
        }
        commonest: dict[str, int] = {}
        for (way, _), items in self._same[path].items():
            commonest[way] = max(items, commonest.get(way, 0))
        return {
            "items": self._items[path],
            "seen": dict(sorted(self._seen[path].items())),
            "sizes": {
                name: [sizes[len(sizes) // 100], sizes[-1 - len(sizes) // 100]] for name, sizes in ordered.items()
            },
            "commonest": commonest,
        }
