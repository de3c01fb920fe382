"""A preview's members as fixture documents."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from papayya.core.doubts.profiles import Profile, file_name
from papayya.core.fixture import write_fixture
from papayya.ledger.models import Item
from papayya.ledger.serializers import ItemDetailSerializer, for_detail
from recovery.cohorts.health import profiles_of
from recovery.cohorts.sampling import spread
from recovery.models import Preview

_AT_ONCE = 25  # records in memory


def sample_of(preview: Preview, limit: int) -> list[int]:
    """An item that has not finished, or whose record is gone, has nothing to pull."""
    return spread(preview.items.filter(state=Item.State.FINISHED, record__isnull=False), limit)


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
            yield write_fixture(
                describe(item),
                cohort=cohort,
                symptom=symptom,
                guard=guard,
                profile=file_name(item.agent.name, preview.symptom),
            )


def profile_files(preview: Preview) -> dict[str, Profile]:
    """By the names under which the fixtures look for them."""
    return {file_name(agent, preview.symptom): profile for agent, profile in profiles_of(preview).items()}
