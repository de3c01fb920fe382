"""Flagged items: those that someone called bad, or corrected."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from django.db.models import Q

from papayya.core import jsontext
from papayya.core.record import output_of
from papayya.core.verdicts import Symptom, output_digest
from papayya.ledger.models import ItemRecord, Project
from signals.models import STANDING_FLAG, Signal
from signals.naming import named_by, near

_AT_ONCE = 500


def flagged(project: Project) -> Q:
    """A filter on items."""
    return named_by(project, **STANDING_FLAG)


def praised(project: Project) -> Q:
    """A filter on items: someone called them good."""
    return named_by(project, verdict="good", withdrawn_at=None)


def flagged_among(project: Project, keys: Sequence[int]) -> set[int]:
    """For one page of items."""
    return set(flags_near(project, keys).values_list("named", flat=True)) & set(keys)


def flag_symptoms(project: Project, keys: Sequence[int]) -> dict[int, Symptom]:
    """For the flagged items among `keys`: the output that was called wrong, and the latest correction of it."""
    symptoms: dict[int, Symptom] = {}
    for start in range(0, len(keys), _AT_ONCE):
        corrections = _corrections(project, keys[start : start + _AT_ONCE])
        for stored in ItemRecord.objects.filter(item__in=list(corrections)).iterator(25):
            symptom = symptoms[stored.pk] = {"flagged_output": output_digest(output_of(stored.load()))}
            # A "correction" that changes nothing must not make unfixed code pass.
            if corrections[stored.pk] not in ("", symptom["flagged_output"]):
                symptom["corrected_output"] = corrections[stored.pk]
    return symptoms


def _corrections(project: Project, keys: Sequence[int]) -> dict[int, str]:
    """The digest of each flagged item's latest correction, or "" if it has none."""
    signals = flags_near(project, keys).order_by("occurred_at", "pk")
    wanted, found = set(keys), dict[int, str]()
    for key, correction in signals.values_list("named", "correction").iterator():
        if key in wanted:
            found[key] = output_digest(jsontext.loads(correction)) if correction else found.get(key, "")
    return found


def flags_near(project: Project, keys: Sequence[int]) -> Any:
    return near(Signal.objects.filter(project=project, **STANDING_FLAG), keys)
