"""Finding the source of every lost path, in rounds: restoring an object shows what was lost inside it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, TypedDict, cast

from papayya.core.repair import names, schemas
from papayya.core.repair.addresses import MOST_LEVELS, Path, parse, spell, within
from papayya.core.repair.choices import CHOSEN, Choices
from papayya.core.repair.offers import Offer, conversion, is_among_many, is_beside, offers_for, reachable
from papayya.core.repair.payload_shapes import Shape, type_of
from papayya.core.repair.samples import sample
from papayya.core.repair.schemas import Schema
from papayya.core.repair.sources import Source, restore
from papayya.core.repair.survey import Loss, Survey

_MOST_OPTIONS = 10


class Unresolved(TypedDict):
    path: str
    problem: str  # "ambiguous" or "gone"
    absent: bool  # and not there with the wrong type
    optional: bool  # healthy payloads may lack it too
    options: list[str]
    message: str


def trace(
    shapes: list[Shape], expected: Schema, choices: Choices, unneeded: list[str]
) -> tuple[list[Source], list[Unresolved]]:
    """`unneeded` are the paths that a person has said their code does without."""
    return _Tracer(shapes, expected, choices, unneeded).run()


class _Tracer:
    def __init__(self, shapes: list[Shape], expected: Schema, choices: Choices, unneeded: list[str]) -> None:
        self.unneeded = set(map(parse, unneeded))
        self.payloads = [sample(shape) for shape in shapes]
        self.expected = expected
        self.choices = {parse(path): choice for path, choice in choices.items()}
        self.sources: list[Source] = []
        self.served: dict[Path, set[int]] = {}  # the payloads in which a path's sources so far occur
        self.tried: set[tuple[Path, Path]] = set()

    def run(self) -> tuple[list[Source], list[Unresolved]]:
        for _ in range(2 * MOST_LEVELS):
            self.survey = Survey(self.payloads, self.expected)
            self.unresolved: dict[Path, Unresolved] = {}
            if not (found := self._envelope() or self._round() or self._renamed() or self._last_resorts()):
                break
            for source in found:
                self.payloads = [restore(payload, source)[0] for payload in self.payloads]
            self.sources += found
        return self.sources, sorted(self.unresolved.values(), key=lambda entry: entry["path"])

    def _envelope(self) -> list[Source]:
        """The whole payload has gone under one new key."""
        wanted, seen = set(self.expected.get("required", ())), self.survey.seen
        lost = {loss.path[0] for loss in self.survey.losses if len(loss.path) == 1 and not loss.optional}
        outer = seen[()].keys & set(self.expected.get("properties", ())) - lost
        holders = [p for p in self.survey.new if len(p) == 1 and isinstance(p[0], str) and outer <= seen[p].keys]
        holders = [path for path in holders if 4 * len(seen[path].keys & lost) >= 3 * len(wanted) > 0]
        if len(holders) != 1 or self.sources:
            return []
        at = spell(holders[0])
        return [Source(path="$", observed=at, now_at=at, replace=["object"], why="the payload is now inside it")]

    def _round(self) -> list[Source]:
        losses = [loss for loss in self.survey.losses if not loss.optional or loss.path in self.choices]
        losses += self._translated(losses)
        taken = self._settle(losses, [self._offers(loss) for loss in losses])
        # An object with no source of its own may have been spread out.
        gone = {path for path, entry in self.unresolved.items() if not entry["options"]}
        for part in (part for loss in losses if loss.path in gone and not loss.tags for part in self._parts(loss)):
            offers = [offer for offer in self._offers(part) if offer.rank[0] == names.SAME or part.path in self.choices]
            if offer := self._clear_winner(offers):
                taken.append((part, offer))
        taken += self._optional(taken)
        taken.sort(key=lambda pair: bool(pair[0].tags))  # a value is read before anything takes its place
        return [self._source(loss, offer, [other for _, other in taken]) for loss, offer in taken]

    def _translated(self, losses: list[Loss]) -> list[Loss]:
        """Paths whose shape is right, and whose values a person has said are not."""
        return [
            Loss(path, schema, set(seen.tags), seen.payloads)
            for path, choice in self.choices.items()
            if "values" in choice and path not in {loss.path for loss in losses}
            if (schema := schemas.schema_at(self.expected, path)) is not None and (seen := self.survey.seen.get(path))
        ]

    def _settle(self, losses: list[Loss], offers: list[list[Offer]]) -> list[tuple[Loss, Offer]]:
        claims: dict[Path, list[tuple[int, Path]]] = {}
        for loss, found in zip(losses, offers, strict=True):
            for offer in found:
                if offer.rank[0] == found[0].rank[0]:
                    claims.setdefault(offer.path, []).append((offer.rank[0], loss.path))
        taken = []
        for loss, found in zip(losses, offers, strict=True):
            if loss.path not in self.choices:
                found = [self._contested(offer, loss, claims.get(offer.path, [])) for offer in found]  # type: ignore[misc]
                found = [offer for offer in found if offer]
            if winner := self._clear_winner(found):
                taken.append((loss, winner))
            elif "default" not in loss.schema or loss.tags or found:
                self._give_up(loss, found)
        return taken

    @staticmethod
    def _contested(offer: Offer, loss: Loss, claims: list[tuple[int, Path]]) -> Offer | None:
        """One observed path is the source of one lost path: of the one whose name is closest, if there is one."""
        rival = max((likeness for likeness, path in claims if path != loss.path), default=-1)
        if rival > offer.rank[0]:
            return None
        exact = names.spelt_alike(loss.path, offer.path)
        return replace(offer, sure=offer.sure and (exact or rival < offer.rank[0]))

    def _clear_winner(self, offers: list[Offer]) -> Offer | None:
        """An equal that never occurs in the same payload is no rival: it gets its turn in the next round."""
        if not offers or not offers[0].sure:
            return None
        best, seen = offers[0], self.survey.seen
        equals = (offer for offer in offers[1:] if offer.rank == best.rank)
        return None if any(seen[offer.path].payloads & seen[best.path].payloads for offer in equals) else best

    def _offers(self, loss: Loss) -> list[Offer]:
        served = self.served.get(loss.path, set())
        found = self._chosen(loss) if loss.path in self.choices else offers_for(loss, self.survey)
        by_origin: dict[Path, Offer] = {}  # a copy shows the same observed path twice
        for offer in found:
            again = within(offer.path, loss.path) or served.isdisjoint(self.survey.seen[offer.path].payloads)
            if again and (loss.path, offer.path) not in self.tried:
                by_origin.setdefault(self._observed(offer.origin), offer)
        return list(by_origin.values())

    def _chosen(self, loss: Loss) -> list[Offer]:
        choice = self.choices[loss.path]
        for path, origin in reachable(loss, self.survey):
            if choice["from"] in (spell(self._observed(origin)), spell(origin)) and loss.path not in self.served:
                tags = loss.tags if path == loss.path else self.survey.seen[path].tags
                change = {"values": choice["values"]} if "values" in choice else conversion(tags, loss.schema)
                if change is not None:
                    return [Offer(path, origin, change, (names.SAME + 2,), CHOSEN, True)]
        return []

    def _parts(self, loss: Loss) -> list[Loss]:
        fields = loss.schema.get("properties", {})
        parts = [
            Loss((*loss.path, key), fields[key], payloads=loss.payloads) for key in loss.schema.get("required", ())
        ]
        return [inner for part in parts for inner in [part, *self._parts(part)] if not inner.schema.get("required")]

    def _optional(self, taken: list[tuple[Loss, Offer]]) -> list[tuple[Loss, Offer]]:
        """An optional field follows only a new field of its own name, beside it or where its siblings went."""
        homes = {(loss.path[:-1], offer.path[:-1]) for loss, offer in taken}
        found = []
        for loss in self.survey.losses:
            if loss.optional and loss.path not in self.survey.seen and loss.path not in self.choices:
                offers = [
                    offer
                    for offer in self._offers(loss)
                    if offer.rank[0] == names.SAME and offer.path in self.survey.new
                    if self.survey.seen[offer.path].tags != {"null"}
                    if is_beside(offer.path, loss.path) or (loss.path[:-1], offer.path[:-1]) in homes
                ]
                found += [(loss, winner)] if (winner := self._clear_winner(offers)) else []
        return found

    def _renamed(self) -> list[Source]:
        """An absent optional field may have become a new field that nothing else accounts for."""
        losses = [
            loss
            for loss in self.survey.losses
            if loss.optional and not (loss.path in self.choices or loss.path in self.unneeded)
            if not schemas.only_null(loss.schema)
        ]
        taken = self._settle(losses, [self._unclaimed(loss) for loss in losses])
        return [self._source(loss, offer, [other for _, other in taken]) for loss, offer in taken]

    def _unclaimed(self, loss: Loss) -> list[Offer]:
        """A field that occurs together with the old one is not its new name. While that one occurs, we ask."""
        seen = self.survey.seen
        holders = seen[loss.path].payloads if loss.path in seen else set()
        return [
            replace(
                offer,
                sure=offer.sure and is_beside(offer.path, loss.path) and (offer.rank[0] == names.SAME or not holders),
            )
            for offer in self._offers(loss)
            if offer.path in self.survey.new and seen[offer.path].tags != {"null"}
            if holders.isdisjoint(seen[offer.path].payloads)
            if not any(within(offer.path, used) or within(used, offer.path) for _, used in self.tried)
        ]

    def _last_resorts(self) -> list[Source]:
        """What the user's JSON Schema says itself: a default for a lost field, and no place for a new one."""
        found = [
            Source(path=spell(loss.path), default=loss.schema["default"], why="the default in the JSON Schema")
            for loss in self.survey.losses
            if "default" in loss.schema and not (loss.optional or loss.tags or loss.path in self.unresolved)
        ]
        if not self.unresolved:
            surplus = sorted(spell(path) for path in self.survey.surplus if isinstance(path[-1], str))
            found += [Source(path=path, drop=True, why="the JSON Schema forbids it") for path in surplus]
        return found

    def _source(self, loss: Loss, offer: Offer, round: list[Offer]) -> Source:
        self.tried.add((loss.path, offer.path))
        self.served.setdefault(loss.path, set()).update(self.survey.seen[offer.path].payloads)
        source: dict[str, Any] = {"path": spell(loss.path), "why": offer.why, **offer.conversion}
        source |= {"observed": spell(self._observed(offer.origin)), "now_at": spell(offer.origin)}
        shared = any(within(o.path, offer.path) or within(offer.path, o.path) for o in round if o is not offer)
        if offer.path in self.survey.new and is_beside(offer.path, loss.path) and not shared:
            source["moved"] = True
        if is_among_many(offer.origin, offer.path, self.survey):
            source["first_of_many"] = True
        if loss.tags and offer.path != loss.path:
            source["replace"] = sorted({type_of(tag) for tag in loss.tags})
        return cast(Source, source)

    def _observed(self, path: Path) -> Path:
        for source in reversed(self.sources):
            if "now_at" in source and within(path, target := parse(source["path"])):
                path = parse(source["now_at"]) + path[len(target) :]
        return path

    def _give_up(self, loss: Loss, offers: list[Offer]) -> None:
        if loss.optional and (loss.path in self.choices or not offers):
            return
        if loss.tags and all(schemas.allows(loss.schema, tag) for tag in loss.tags):
            return
        path, wanted = spell(loss.path), schemas.wanted(loss.schema)
        options = [spell(self._observed(offer.origin)) for offer in offers[:_MOST_OPTIONS]]
        if loss.optional:
            message = (
                f"{path} is optional, but may have been renamed to {' or '.join(options)}. Choose, or do without it."
            )
        elif options:
            message = f"{path} may come from {' or '.join(options)}. Shapes and names cannot settle it, so choose."
        elif loss.tags:
            found = " or ".join(sorted({type_of(tag) for tag in loss.tags}))
            message = f"{path} is not repairable: {wanted} was expected, and the {found} there does not convert to it."
        else:
            message = f"{path} is not repairable: it is gone, and no observed path could be its source."
        problem = "ambiguous" if options else "gone"
        entry = Unresolved(
            path=path, problem=problem, absent=not loss.tags, optional=loss.optional, options=options, message=message
        )
        self.unresolved.setdefault(loss.path, entry)
