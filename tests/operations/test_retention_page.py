from datetime import timedelta

import pytest
from django.utils import timezone

from papayya.operations import retention, tasks
from tests.console.support import press, see, signed_in
from tests.factories import ProjectFactory, make_items

PAGE = "/admin/operations/retention/"


@pytest.fixture
def staff(project):
    for owner in (project, ProjectFactory()):
        for age, count in ((1, 1), (40, 2), (400, 4)):
            keys = [item.pk for item in make_items(owner, count)]
            owner.items.filter(pk__in=keys).update(created_at=timezone.now() - timedelta(days=age))
    return signed_in("administrator", project)


@pytest.mark.parametrize(
    ("payloads", "items", "deleted", "emptied"), [(30, 365, 4, 2), (30, "", 0, 6), (365, 30, 6, 0), ("", 365, 4, 0)]
)
def test_the_dry_run_foretells_what_saving_does(project, staff, payloads, items, deleted, emptied):
    page = see(staff, PAGE, payload_days=payloads, item_days=items)
    tasks.apply_retention()

    assert (f"Deleted {deleted} items" if items else "Deleted no items") in page
    assert (f"dropped {emptied} other items" if payloads else "dropped none") in page
    assert not project.purges.exists()

    press(staff, f"{PAGE}save/", **page.hidden)
    tasks.apply_retention()
    tasks.purge()

    assert (7 - project.items.count(), project.items.exclude(purged_at=None).count()) == (deleted, emptied)
    assert "finished" in see(staff, PAGE)


def test_a_refused_number_stays_in_its_field_and_cannot_be_saved(project, staff):
    page = see(staff, PAGE, payload_days=0, item_days=90)

    assert ("greater than or equal to 1" in page, "Save these" in page) == (True, False)
    assert [tag["value"] for _, tag in page.tags if tag.get("type") == "number"] == ["0", "90"]
    press(staff, f"{PAGE}save/", payload_days=0, item_days=90)
    assert retention.of(project).item_days is None


def test_only_an_administrator_changes_it(project):
    releaser = signed_in("releaser", project)

    assert "kept for ever" in see(releaser, PAGE)
    assert releaser.post(f"{PAGE}save/", {"item_days": 1}).status_code == 403
