"""The observed paths that could be the source of a lost one, judged by shapes and names alone."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from papayya.core.repair import names, schemas
from papayya.core.repair.addresses import ANY, EACH, Path, Wild, scope, within
from papayya.core.repair.names import CONTAINED, RELATED, SAME
from papayya.core.repair.schemas import Schema
from papayya.core.repair.survey import Loss, Survey

_IN_PLACE = SAME + 1
_TELLING = {"string:email", "string:uri"}
Conversion = dict[str, Any]  # the `cast` and `wrap` of a source


@dataclass
class Offer:
    path: Path  # as the survey has it
    origin: Path  # the same, with [0] for each list that the lost path is not inside
    conversion: Conversion
    rank: tuple[int, ...]
    why: str
    sure: bool  # it may be taken without asking, if it has no equal


def offers_for(loss: Loss, survey: Survey) -> list[Offer]:
    """Best first."""
    found = (_offer(loss, path, origin, survey) for path, origin in reachable(loss, survey))
    return sorted(filter(None, found), key=lambda offer: offer.rank, reverse=True)


def reachable(loss: Loss, survey: Survey) -> Iterator[tuple[Path, Path]]:
    """The paths in the same element as the lost one or in an element around it, in a payload that has lost it."""
    element = scope(loss.path)
    for path, seen in survey.seen.items():
        if seen.payloads.isdisjoint(loss.payloads) or (path != loss.path and within(loss.path, path)):
            continue
        shared = max(
            n
            for n in range(len(element) + 1)
            if n == 0 or (isinstance(element[n - 1], Wild) and within(path, element[:n]))
        )
        if ANY not in path[shared:]:
            yield path, path[:shared] + tuple(0 if step is EACH else step for step in path[shared:])


def conversion(tags: set[str], schema: Schema) -> Conversion | None:
    """What makes values with these tags fit `schema`, or None if nothing in the vocabulary does."""
    unfit = {tag for tag in tags if not schemas.allows(schema, tag)}
    if unfit and unfit != {"null"}:
        unfit -= {"null"}
    if not unfit or (unfit == {"null"} and len(tags) > 1):
        return {}
    types, format = schema["type"], schema.get("format")
    if len(set(types) - {"null"}) > 1:  # converting to one of them would change healthy values of another
        return None
    if "string" in types and (
        unfit <= {"integer", "number"} if format in (None, "integer", "decimal") else unfit == {"boolean"} == {format}
    ):
        return {"cast": "string"}
    for cast, readable in (("number", ("integer", "decimal")), ("integer", ("integer",)), ("boolean", ("boolean",))):
        if cast in types and unfit <= {f"string:{name}" for name in readable}:
            return {"cast": cast}
    if "array" in types and "null" not in unfit:
        return _wrapped(unfit, schema.get("items", {}), None)
    if "object" in types and len(schema["properties"]) == 1 and "null" not in unfit:
        [(key, inner)] = schema["properties"].items()
        return _wrapped(unfit, inner, key)
    return None


def is_beside(one: Path, other: Path) -> bool:
    return len(one) == len(other) and one[:-1] == other[:-1]


def is_among_many(origin: Path, path: Path, survey: Survey) -> bool:
    return any(step == 0 and survey.seen[path[:n]].many for n, step in enumerate(origin))


def _wrapped(tags: set[str], schema: Schema, key: str | None) -> Conversion | None:
    inner = conversion(tags, schema)
    return None if inner is None or "wrap" in inner else inner | {"wrap": key}


def _offer(loss: Loss, path: Path, origin: Path, survey: Survey) -> Offer | None:
    if path == loss.path:
        change = conversion(loss.tags, loss.schema)
        if not change or not _same_structure(path, loss.schema, survey, change):
            return None
        return Offer(path, origin, change, (_IN_PLACE,), "its type changed", True)
    new, tags = path in survey.new, survey.seen[path].tags
    likeness = names.likeness(loss.path, path)
    sibling, inside = is_beside(path, loss.path), within(path, loss.path)
    near = likeness == CONTAINED and scope(path) == scope(loss.path)
    if not (likeness == SAME or near or (new and (sibling or inside))):
        return None
    change = conversion(tags, loss.schema)
    if change is None or ("wrap" in change and likeness < (CONTAINED if sibling else SAME)):
        return None
    if likeness < SAME and not _same_structure(path, loss.schema, survey, change):
        return None
    if inside:
        why, sure = "the value is now inside it", len(path) == len(loss.path) + 1
        likeness = SAME if likeness == SAME or path[-1] == "value" else RELATED
    elif likeness == SAME and (new or names.spelt_alike(loss.path, path)):
        why, sure = "the same name", sibling or _belongs(loss, path, survey)
    elif new:
        why = "a similar name" if likeness else "the one new field of its type beside it"
        sure = sibling and (likeness >= CONTAINED or (not change and _known_by_shape(loss, path, tags)))
    elif sibling and not change and names.last_words(loss.path)[-1:] == names.last_words(path)[-1:]:
        why, sure = "a similar name, on a field that was there before", not names.is_generic(path)
        if not sure or not set(names.last_words(path)) < set(names.last_words(loss.path)):
            return None
    else:
        return None
    sure = sure and not is_among_many(origin, path, survey) and (inside or not names.changes_unit(loss.path, path))
    sure = sure and not names.changes_meaning(loss.path, path)
    same_format = f"string:{loss.schema.get('format')}" in tags
    exact = names.spelt_alike(loss.path, path)
    return Offer(path, origin, change, (likeness, new, exact, sibling or inside, same_format, not change), why, sure)


def _known_by_shape(loss: Loss, path: Path, tags: set[str]) -> bool:
    """An object is known by its fields and an address by its format. Any text, number or time looks like any other.

    Names that share only a word, as `support_email` and `billing_email` do, are two things of one kind.
    """
    if set(names.last_words(loss.path)) & set(names.last_words(path)):
        return False
    fields = loss.schema.get("items", loss.schema).get("required", ())
    return len(fields) > 1 or any(tag == f"string:{loss.schema.get('format')}" for tag in tags & _TELLING)


def _same_structure(path: Path, schema: Schema, survey: Survey, change: Conversion) -> bool:
    """Whether an object, or the elements of a list, have at least half of the expected fields."""
    if "wrap" in change:
        schema = schemas.inside(schema, change["wrap"] or EACH) or {}
    elif "items" in schema and (*path, EACH) in survey.seen:
        path, schema = (*path, EACH), schema["items"]
        if conversion(survey.seen[path].tags, schema) is None:
            return "object" in survey.seen[path].tags
    if "object" not in survey.seen[path].tags:
        return True
    wanted = {names.words(key) for key in schema.get("required", ())}
    return 2 * len(wanted & {names.words(key) for key in survey.seen[path].keys}) >= len(wanted)


def _belongs(loss: Loss, path: Path, survey: Survey) -> bool:
    """Whether a field of the same name elsewhere is the lost one. `owner.id` need not be the lost `id`."""
    if not names.is_identity(path) or names.spelt_alike(loss.path, path):
        return True
    if all(map(names.is_envelope, set(names.names_in(path[:-1])) - set(names.names_in(loss.path)))):
        return True
    lost_beside = {
        other.path[-1:] for other in survey.losses if other.path[:-1] == loss.path[:-1] and not other.optional
    }
    return any((key,) in lost_beside for key in survey.seen[path[:-1]].keys if key != path[-1])
