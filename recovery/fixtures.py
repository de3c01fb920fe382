"""A preview's members as fixture documents."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from django.db.models import Exists, OuterRef, Q

from papayya.core.conditions import Condition
from papayya.core.fixture import write_fixture
from papayya.ledger.matching import item_matches
from papayya.ledger.models import Item
from papayya.ledger.serializers import ItemDetailSerializer, for_detail
from recovery.models import Preview
from recovery.sampling import spread
from signals.flags import flagged, praised

_AT_ONCE = 25  # records in memory


def sample_of(preview: Preview, limit: int) -> list[int]:
    """An item that has not finished, or whose record is gone, has nothing to pull."""
    return spread(preview.items.filter(state=Item.State.FINISHED, record__isnull=False), limit)


def guards_of(preview: Preview, limit: int) -> list[int]:
    """Healthy items of the same agents and tenants, those that someone called good first. None is a member."""
    if not limit:
        return []
    members = preview.items.order_by()
    neighbours = Q(pk__in=[])
    for agent in members.values_list("agent", flat=True).distinct():
        like = Q(agent=agent, tenant__in=members.filter(agent=agent).values("tenant"))
        for sign in (preview.symptom or {}).get("signs", []):
            like &= ~item_matches(agent, sign["label"], Condition.parse(sign["condition"]))
        neighbours |= like
    healthy = Item.objects.filter(
        neighbours,
        ~flagged(preview.project),
        ~Exists(preview.members.filter(item=OuterRef("pk"))),
        outcome=Item.Outcome.OK,
        triage=Item.Triage.OPEN,
        input_problem="",
        record__isnull=False,
    ).exclude(origin=Item.Origin.RELEASE)
    good = spread(healthy.filter(praised(preview.project)), limit)
    return good + (spread(healthy.exclude(pk__in=good), limit - len(good)) if len(good) < limit else [])


def fixtures_of(preview: Preview, keys: Sequence[int], *, guard: bool = False) -> Iterator[dict[str, Any]]:
    # A listing of ids would be repeated in every file, and a preview's id would make each pull differ.
    cohort = {name: value for name, value in preview.terms.items() if name not in ("ids", "preview")}
    describe = ItemDetailSerializer().to_representation
    for start in range(0, len(keys), _AT_ONCE):
        some = keys[start : start + _AT_ONCE]
        symptoms = dict(preview.members.filter(item__in=some).values_list("item", "symptom"))
        for item in for_detail(Item.objects.filter(pk__in=some)).order_by("pk"):
            symptom = symptoms.get(item.pk) or preview.symptom
            if guard and symptom:
                symptom = symptom | {"healthy": True}
            yield write_fixture(describe(item), cohort=cohort, symptom=symptom, guard=guard)
