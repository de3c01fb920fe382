"""Doubts about new answers. Only what an attempt changed is examined: the rest is not the fix's doing."""

from __future__ import annotations

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from math import exp, lgamma, log
from typing import Any, NamedTuple

from papayya.core import paths
from papayya.core.doubts import parts as ways
from papayya.core.doubts.allowing import is_allowed
from papayya.core.doubts.parts import Given, Part, parts_of
from papayya.core.doubts.profiles import FEWEST_HEALTHY, PathProfile, Profile, StepProfile
from papayya.core.grading import Grade, grade
from papayya.core.record import OUTPUT, Record
from papayya.core.text import clip, counted
from papayya.core.traits import TRAITS

HARDLY_EVER = 0.005
_FAR = 4  # times outside the healthy sizes
_FEWEST_SAME, _BY_CHANCE = 3, 0.01
_VARIED = 0.1  # a field whose commonest value has a larger share is a label
_MOST_LIKENESSES = 50
_OF_VALUES = {"zero": "is 0", "negative": "is negative", "filler": "is only a placeholder"}
_OF_VALUES |= {"wordless": "has no letter or digit", "token": "is one long token", "copied": "is copied from the input"}
_WORDS = {"blank": "is blank", "absent": "is missing"}
_WORDS |= {f"type:{name}": f"is {kind}" for name, kind in (("text", "text"), ("object", "an object"))}
_WORDS |= {f"type:{name}": f"is a {name}" for name in ("number", "boolean", "list")}
_WORDS |= {f"is:{name}": trait.wording for name, trait in TRAITS.items()} | _OF_VALUES
_SUSPECT = {f"is:{name}" for name, trait in TRAITS.items() if trait.hardly_ever_right}


class Likeness(NamedTuple):
    usual: float  # the share of healthy answers that are alike in this way, at most
    said: str  # of this answer
    healthy: str  # of the healthy ones


@dataclass
class Examined:
    given: str  # a digest of the input
    doubt: str = ""  # from this answer alone
    likenesses: dict[str, Likeness] = field(default_factory=dict)  # by a digest that equal answers share


def examine(
    profile: Profile | None, record: Record, after: Grade, original: Record | None, allowed: Collection[str] = ()
) -> Examined:
    """With no profile, or one of few items, only the traits that are hardly ever right raise a doubt."""
    source = record.get("input_ref", record.get("input"))
    found, given, before = Examined(_digest(source if source is not None else record["id"])), Given(record), None
    steps: dict[str, Any] = {OUTPUT: None, **(profile["steps"] if profile else {})}
    for label, healthy in steps.items():
        if (new := parts_of(record, after, label, given)) is None:
            continue
        healthy = healthy if healthy and healthy["items"] >= FEWEST_HEALTHY else None
        if not healthy and not any(part.words & _SUSPECT for part in new.values()):
            continue  # nothing could raise a doubt, so the original need not be graded
        before = before or (grade(original) if original else None)
        old = parts_of(original, before, label, given) if original and before else None
        for path, part in _to_examine(label, new, old, healthy, allowed):
            name = _name(label, path)
            found.doubt = found.doubt or _unlike(name, part, healthy, path)
            # With no answer before, every field is new, and a cohort may well share a label such as its language.
            if healthy and path in healthy["paths"] and len(found.likenesses) < _MOST_LIKENESSES:
                labels_too = not path or bool(old and paths.BLANK not in old[""].words)
                for way, likeness in _likenesses(name, part, healthy["paths"][path], given, labels_too):
                    found.likenesses[_digest([record["agent"], label, path, way])] = likeness
    return found


def sameness(
    new: Sequence[Examined], earlier: Iterable[tuple[str, Collection[str]]] = (), tries: int = 1
) -> dict[str, str]:
    """The likenesses that too many different inputs share, with why.

    `earlier` has those of earlier attempts, and `tries` is how many answers each input has given in all.
    """
    inputs, sharing = set(), defaultdict[str, set[str]](set)
    for given, keys in (*earlier, *((each.given, each.likenesses) for each in new)):
        inputs.add(given)
        for key in keys:
            sharing[key].add(given)
    found = {}
    for key, (usual, said, healthy) in {key: one for each in new for key, one in each.likenesses.items()}.items():
        same, of, chance = len(sharing[key]), len(inputs), 1 - (1 - usual) ** tries
        is_many = same >= _FEWEST_SAME and same / of >= min(2 * chance + 0.02, (1 + chance) / 2)
        if is_many and _by_chance(same - 1, of - 1, chance) < _BY_CHANCE:
            found[key] = f"{said} in {same:,} of {of:,}; {healthy}"
    return found


def doubt_about(keys: Iterable[str], same: dict[str, str]) -> str:
    return next((same[key] for key in keys if key in same), "")


def _to_examine(
    label: str, new: dict[str, Part], old: dict[str, Part] | None, healthy: StepProfile | None, allowed: Collection[str]
) -> Iterator[tuple[str, Part]]:
    """The fields that changed, and then the answer as a whole unless one of them is allowed."""
    for path in healthy["paths"].keys() - new.keys() if healthy and new[""].values else ():
        holders = [other for other in ("", *healthy["paths"]) if other != path and _is_in(path, other)]  # type: ignore[index]
        if all(other in new and not new[other].words & {paths.BLANK, paths.ABSENT} for other in holders):
            new = new | {path: Part({paths.ABSENT})}
    was = old or {}
    missing = Part({paths.ABSENT}) if old else None
    changed = [path for path in sorted(new, key=lambda path: (not path, path)) if new[path] != was.get(path, missing)]
    exempt = [path for path in changed if is_allowed(allowed, label, path, new[path])]
    for path in changed:
        if not any(_is_in(other, path) for other in exempt):
            yield path, new[path]


def _is_in(path: str, other: str) -> bool:
    return not other or path == other or path.startswith((f"{other}.", f"{other}[]"))


def _unlike(name: str, part: Part, step: StepProfile | None, path: str) -> str:
    known = step["paths"].get(path) if step else None
    shown = f" ({_shown(part)})" if part.values and not part.words & {"blank", "zero"} else ""
    for word in filter(part.words.__contains__, _WORDS):
        if step is None:
            if word in _SUSPECT:
                return f"{name} {_WORDS[word]}{shown}"
        elif known or word.startswith("is:"):
            count, of = _rate_in_step(word, known, step)
            if of >= FEWEST_HEALTHY and count <= HARDLY_EVER * of:
                return f"{name} {_WORDS[word]}{shown}; that is so in {count or 'none'} of {of:,} healthy answers"
    for measure, size in part.sizes() if known else ():
        low, high = known["sizes"].get(measure, (0, size))  # type: ignore[index]
        if size < low / _FAR or size > _FAR * high + 20:
            return f"{name} has {counted(size, measure[:-1])}{shown}; healthy ones have {low:,} to {high:,}"
    return ""


def _rate(word: str, known: PathProfile) -> tuple[int, int]:
    return known["seen"].get(word, 0), known["seen"].get(ways.READ, 0) if word in _OF_VALUES else known["items"]


def _rate_in_step(word: str, known: PathProfile | None, step: StepProfile) -> tuple[int, int]:
    if known is None:
        return step["anywhere"].get(word, 0), step["items"]
    count, of = _rate(word, known)
    return (count + step["items"] - of, step["items"]) if word == paths.ABSENT else (count, of)


def _likenesses(
    name: str, part: Part, known: PathProfile, given: Given, labels_too: bool
) -> Iterator[tuple[Any, Likeness]]:
    items, plural = known["items"], _plural(name)
    for way, text in part.likenesses(given).items():
        same = known["commonest"].get(way, 0)
        usual = (same + 1) / (items + 1)
        is_given = given.has(text) or (way == ways.FRAME and "copied" in part.words)
        if is_given or not same or (usual > _VARIED and not labels_too):
            continue
        ends = {ways.OPENING: "starts with", ways.ENDING: "ends with"}
        said = f'{ends[way]} "{clip(text, 60)}"' if way in ends else f"is {'like ' * (way == ways.FRAME)}{_shown(part)}"
        healthy = f"at most {same / items:.0%} of healthy {plural} are that much alike"
        healthy = f"healthy {plural} all differ" if same == 1 else healthy
        is_whole = way == ways.EXACT or (way == ways.FRAME and any(map(str.isalpha, text)))
        yield (way, text), Likeness(usual if is_whole else _within_a_topic(usual), f"{name} {said}", healthy)
    for word in sorted(part.words & (_SUSPECT | ({"blank", "zero", "copied"} if labels_too else set()))):
        count, of = _rate(word, known)
        usual, healthy = (count + 1) / (of + 1), f"that is so in {count:,} of {of:,} healthy ones"
        yield word, Likeness(_within_a_topic(usual) if word == "copied" else usual, f"{name} {_WORDS[word]}", healthy)


def _within_a_topic(usual: float) -> float:
    """A cohort may be all of one topic, whose right answers are more alike in form than the agent's are at large."""
    return (1 + 3 * usual) / 4


def _by_chance(count: int, of: int, chance: float) -> float:
    """The upper tail of the binomial distribution."""
    if chance >= 1:
        return 1.0
    ways_to = (lgamma(of + 1) - lgamma(k + 1) - lgamma(of - k + 1) for k in range(count, of + 1))
    return sum(exp(w + k * log(chance) + (of - k) * log(1 - chance)) for k, w in enumerate(ways_to, count))


def _name(label: str, path: str) -> str:
    return (path or "the answer") + ("" if label == OUTPUT else f' of the "{label}" step')


def _plural(name: str) -> str:
    if not name.isalpha():
        return "answers" if name == "the answer" else "ones"
    return (
        name
        if name.endswith("s")
        else f"{name[:-1]}ies"
        if name.endswith("y") and name[-2:-1] not in "aeiou"
        else f"{name}s"
    )


def _shown(part: Part) -> str:
    return clip(
        json.dumps(part.values[0] if len(part.values) == 1 else part.values, ensure_ascii=False, default=str), 60
    )


def _digest(value: Any) -> str:
    return hashlib.blake2b(ascii(value).encode(), digest_size=6).hexdigest()
