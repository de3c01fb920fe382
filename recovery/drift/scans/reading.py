"""The next stretch of a project's finished items, in order, as facts and searchable text. It opens no record."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from papayya.core import limits
from papayya.core.facts import Facts, ItemFacts
from papayya.core.record import OUTPUT
from papayya.ledger.models import Item, Project, SearchLines, Shape, Step
from recovery.drift.detector.content.answers import Answers, answers_by_label
from recovery.drift.detector.content.effort import Effort
from recovery.drift.detector.samples import Profile, Sample, measures_of

ITEMS = 2_000
_STEPS = 2 * limits.STEPS_PER_ITEM
_OF_ITEM = (
    "item__sequence",
    "item__agent",
    "item__tenant",
    "item__version__name",
    "item__model",
    "item__cost",
    "item__duration_ms",
)


class Arrival(NamedTuple):
    agent: int
    sequence: int
    tenant: str
    answers: dict[str, Answers] | None  # by label; None if the item has no search document
    samples: dict[str, Sample]  # by label, in the order of their last steps
    models: dict[str, str]  # by label: the model that the step itself was answered by


@dataclass
class Stretch:
    through: int  # its last sequence number
    rows: list[Any]
    answers: dict[int, dict[str, Answers]]  # by sequence number

    def agents(self) -> list[int]:
        return list(dict.fromkeys(row[1] for row in self.rows))

    def tenants(self) -> set[str]:
        return {row[2] for row in self.rows}

    def arrivals(self) -> Iterator[Arrival]:
        shapes = Shape.objects.prefetch_related("layout").in_bulk({row[len(_OF_ITEM)] for row in self.rows})
        facts_of = lru_cache(_STEPS)(lambda shape, variants, size, count: shapes[shape].facts(size, count, variants))
        profiles: dict[tuple[Any, ...], Profile] = {}
        for of_item, rows in groupby(self.rows, itemgetter(*range(len(_OF_ITEM)))):
            sequence, agent, tenant, version, last_model, cost, duration_ms = of_item
            by_label: dict[str, tuple[list[Any], list[Facts]]] = {}
            models, every_step = {}, []
            for *_, shape_id, variants, size, count, model, billable in rows:
                shape = shapes[shape_id]
                ids, steps = by_label[shape.label] = by_label.pop(shape.label, ([], []))
                ids.append((shape_id, variants))
                steps.append(facts_of(shape_id, variants, size, count))
                every_step.append(steps[-1])
                if model and billable and not shape.error_type:
                    models[shape.label] = model
            samples, answers = {}, self.answers.get(sequence)
            for label, (ids, steps) in by_label.items():
                if (key := tuple(ids)) not in profiles:
                    profiles[key] = Profile(list(dict(zip(ids, steps, strict=True)).values()))
                profile, model = profiles[key], models.get(label, last_model)
                own = answers.get(label) if answers and not (label == OUTPUT and steps[-1].echo) else None
                values = own.values(profile.paths) if own else {}
                samples[label] = Sample(
                    sequence, tenant, version or "", model, profile, steps, measures_of(steps), own, values
                )
            if (output := samples.get(OUTPUT)) and not output.profile.failed:  # a failure explains the steps it lacks
                runs = {label: len(steps) for label, (_, steps) in by_label.items() if label != OUTPUT}
                samples[OUTPUT] = output._replace(
                    item=ItemFacts(every_step, cost, duration_ms), effort=Effort(runs, cost, duration_ms)
                )
            yield Arrival(agent, sequence, tenant, answers, samples, models)


def read(project: Project, after: int, last: int) -> Stretch:
    """Re-drives are left out."""
    through = min(last, after + ITEMS)
    steps = Step.objects.filter(item__project=project, item__sequence__gt=after, item__sequence__lte=through)
    steps = steps.exclude(item__origin=Item.Origin.RELEASE).order_by("item__sequence", "position")
    rows = list(steps.values_list(*_OF_ITEM, "shape", "variants", "size", "count", "model", "billable")[: _STEPS + 1])
    if len(rows) > _STEPS:
        through = rows[-1][0] - 1  # the last item may be cut, so it waits for the next stretch
        rows = [row for row in rows if row[0] <= through]
    documents = SearchLines.objects.filter(item__project=project, item__sequence__range=(after + 1, through))
    lines = documents.exclude(item__origin=Item.Origin.RELEASE).values_list("item__sequence", "text").iterator(100)
    return Stretch(through, rows, {sequence or 0: answers_by_label(text) for sequence, text in lines})
