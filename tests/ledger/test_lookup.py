import uuid

import pytest

from papayya.core.errors import Refused
from papayya.ledger.lookup import find_item
from replay.releases import controls
from replay.releases.results.reports import find_member, find_release
from tests.factories import make_item
from tests.replay.releases.support import bad_items, deploy, start


def test_a_redrive_that_was_cancelled_does_not_share_its_sources_name(project):
    deploy(project)
    [source] = bad_items(project, 1)
    release = controls.cancel(start(project), actor="tests")
    member = release.members.get()

    assert find_item(project, source.item_id) == source
    assert find_member(release, str(member.redrive.uuid)) == member


def test_a_short_number_is_never_the_start_of_our_id(project):
    item = make_item(project, id="12345678-0000-4000-8000-000000000000")
    lettered = make_item(project, id="123a0000-0000-4000-8000-000000000000")

    assert (find_item(project, "12345678"), find_item(project, "123A")) == (item, lettered)
    for number in ("1234", "1234567", "12-34"):
        with pytest.raises(Refused, match="No item has"):
            find_item(project, number)


def test_a_prefix_of_two_releases_is_ambiguous_and_not_unknown(project):
    deploy(project)
    for digit in "12":
        bad_items(project, 1)
        release = start(project)
        project.releases.filter(pk=release.pk).update(uuid=uuid.UUID(f"abcd{digit}".ljust(32, "0")))

    assert find_release(project, "abcd2").pk == release.pk
    for reference, status in (("abcd", 409), ("abce", 404), ("abc", 404)):
        with pytest.raises(Refused) as refusal:
            find_release(project, reference)
        assert refusal.value.status == status
