import pytest

from tests.console.support import press, see
from tests.console.test_triage import FEED, act, listed
from tests.factories import make_item


@pytest.fixture
def orders(project):
    names = ("ORD-48201", "ORD-482019", "ORD-59211")
    make_item(project, item_id="unrelated", id="92110000-8a57-4d0b-9d53-0c6a1b7e2f10")
    return [make_item(project, item_id=name, output="") for name in names]


@pytest.mark.parametrize("typed", ["ord-48201", "48201", "#ORD-48201", "ord 48201", "ORD48201", "Order no. 48201."])
def test_an_id_is_found_as_a_customer_wrote_it(staff, orders, typed):
    assert listed(staff, q=typed) == ["ORD-48201"]
    assert "These are near matches" in see(staff, FEED, q=typed)


def test_an_exact_id_finds_only_itself_and_a_short_number_is_not_one_of_ours(staff, orders):
    assert "near matches" not in see(staff, FEED, q="ORD-48201")
    assert listed(staff, q="9211") == ["ORD-59211"]
    assert listed(staff, q="92110000") == ["unrelated"]
    assert listed(staff, q="%") == listed(staff, q="ORD-7") == []


def test_a_match_outside_the_tab_is_pointed_at(staff, orders):
    act(staff, "dismiss", orders[:1])
    page = see(staff, FEED, q="ord-48201", triage="acknowledged")
    assert "1 matching item is outside this tab" in page
    assert "ORD-48201 degraded dismissed" in see(staff, page.link("Show every match"))


def test_a_filter_takes_the_short_id_that_a_page_shows(project, staff, orders):
    make_item(project, item_id="in-the-run", output="", run="6f1d0c1e-8a57-4d0b-9d53-0c6a1b7e2f10")
    assert listed(staff, run="6f1d0c1e") == ["in-the-run"]
    assert "1 item" in see(staff, "/admin/recovery/preview/cohort/", run="6f1d0c1e")
    assert 'No id starts with "6f1d0c1f"' in see(staff, FEED, run="6f1d0c1f")


def test_backticks_in_what_someone_typed_stay_as_typed(staff, orders):
    for page in (FEED, "/admin/recovery/preview/cohort/"):
        assert 'No agent is named "`papayya up`"' in see(staff, page, agent="`papayya up`")


def test_a_search_by_example_offers_near_matches(staff, orders):
    page = press(staff, "/admin/recovery/preview/search/", like="#ord-48201")
    assert "near matches. Pick the one to search by. ORD-48201 degraded" in page
