"""The next stretch of a project's finished items, in order, as facts. It opens no payload."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from papayya.core import limits
from papayya.core.facts import Facts
from papayya.ledger.models import Item, Project, Shape, Step
from recovery.drift.detector.samples import Profile, Sample, measures_of

ITEMS = 2_000
_STEPS = 2 * limits.STEPS_PER_ITEM
_OF_ITEM = ("item__sequence", "item__agent", "item__tenant", "item__version__name", "item__model")


class Arrival(NamedTuple):
    agent: int
    samples: dict[str, Sample]  # by label, in the order of their last steps
    models: dict[str, str]  # by label: the model that the step itself was answered by


@dataclass
class Stretch:
    through: int  # its last sequence number
    rows: list[Any]

    def agents(self) -> list[int]:
        return list(dict.fromkeys(row[1] for row in self.rows))

    def tenants(self) -> set[str]:
        return {row[2] for row in self.rows}

    def arrivals(self) -> Iterator[Arrival]:
        shapes = Shape.objects.prefetch_related("layout").in_bulk({row[5] for row in self.rows})
        profiles: dict[tuple[Any, ...], Profile] = {}
        for (sequence, agent, tenant, version, last_model), rows in groupby(self.rows, itemgetter(0, 1, 2, 3, 4)):
            by_label: dict[str, tuple[list[Any], list[Facts]]] = {}
            models = {}
            for *_, shape_id, variants, size, count, model, billable in rows:
                shape = shapes[shape_id]
                ids, steps = by_label[shape.label] = by_label.pop(shape.label, ([], []))
                ids.append((shape_id, variants))
                steps.append(shape.facts(size, count, variants))
                if model and billable and not shape.error_type:
                    models[shape.label] = model
            samples = {}
            for label, (ids, steps) in by_label.items():
                if (key := tuple(ids)) not in profiles:
                    profiles[key] = Profile(list(dict(zip(ids, steps, strict=True)).values()))
                model = models.get(label, last_model)
                samples[label] = Sample(
                    sequence, tenant, version or "", model, profiles[key], steps, measures_of(steps)
                )
            yield Arrival(agent, samples, models)


def read(project: Project, after: int, last: int) -> Stretch:
    """Re-drives are left out."""
    through = min(last, after + ITEMS)
    steps = Step.objects.filter(item__project=project, item__sequence__gt=after, item__sequence__lte=through)
    steps = steps.exclude(item__origin=Item.Origin.RELEASE).order_by("item__sequence", "position")
    rows = list(steps.values_list(*_OF_ITEM, "shape", "variants", "size", "count", "model", "billable")[: _STEPS + 1])
    if len(rows) > _STEPS:
        through = rows[-1][0] - 1  # the last item may be cut, so it waits for the next stretch
        rows = [row for row in rows if row[0] <= through]
    return Stretch(through, rows)
