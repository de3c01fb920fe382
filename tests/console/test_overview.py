import re
from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from papayya.console.dashboard.figures import Figures
from papayya.ledger.costs.rates import set_rate
from papayya.site.admin.display import url_of
from tests.console.support import incident, press, see
from tests.factories import RecordFactory, make_item, make_items, store
from tests.replay.releases.support import bad_items, call, deploy, start


def ago(**span):
    return (timezone.now() - timedelta(**span)).isoformat()


def test_every_number_links_to_exactly_its_items(project, staff):
    set_rate(project, "house", actor="tests", input=Decimal(1_000), output=Decimal(0))
    make_items(project, 3, created_at=ago(days=2), **call(1_000))
    make_items(project, 2, created_at=ago(days=3), partition_key=None, **call(5, "unknown"))
    bad_items(project, 4, created_at=ago(hours=7), agent="other", partition_key="a&b")
    make_items(project, 1, error="boom")
    bad_items(project, 9, created_at=ago(days=20))

    page = see(staff, "/admin/")

    assert "Items 10 ok 5 degraded 4 failed 1" in page
    assert "Estimated cost $3.00 Items not priced 2" in page
    numbers = [(href, text) for href, text in page.links if "ledger/item/?" in href and text and "$" not in text]
    numbers += [
        (tag["href"], tag["title"]) for _, tag in page.tags if "pp-fill" in tag.get("class", "") and "href" in tag
    ]
    counts = {
        (href, int(found[1])) for href, text in numbers if "$" not in text if (found := re.search(r"\b(\d+)\b", text))
    }
    assert len(counts) >= 18
    for href, count in counts:
        assert staff.get(href).context["page"].paginator.count == count, href
    assert "Items 19" in see(staff, "/admin/", span="30d")


@pytest.mark.parametrize(("age", "span"), [(0.01, "1h"), (0.5, "24h"), (3, "7d"), (50, "90d"), (900, "all")])
def test_the_default_period_holds_the_latest_items(project, staff, age, span):
    make_item(project, created_at=ago(days=age))
    context = staff.get("/admin/").context
    assert (context["window"].name, context["total"].items) == (span, 1)


def test_what_needs_attention_leaves_when_it_is_dealt_with(project, staff, api):
    incident(project, bad=10)
    bad_items(project, 2, agent="other")
    deploy(project, agent="other")
    release = start(project, project.previews.last())
    press(staff, url_of(release, "pause"))
    api.post("/api/v1/ingest/", {"items": [], "lost": 12})

    page = see(staff, "/admin/")
    for concern in ("Drift in summarizer, open: 10 items", "is paused", "2 items are not ok", "1 item is flagged"):
        assert concern in page
    assert page.text.index("Case, open: 5 of 10 items outstanding") < page.text.index("Drift in summarizer")
    assert "lost: 12" in see(staff, page.link("An SDK lost 12 records"))

    press(staff, url_of(release, "cancel"))
    press(staff, url_of(project.episodes.get(), "accept"))
    press(staff, "/admin/ledger/item/", action="dismiss", select_across=1, _selected_action=0, index=0)
    press(staff, url_of(project.cases.get(), "resolve"), reason="The rest do not matter.")
    project.audit_log.update(at=timezone.now() - timedelta(days=8))
    assert "Nothing needs you now" in see(staff, "/admin/")


def test_an_agents_page_says_how_much_could_be_redriven(project, staff):
    make_items(project, 3)
    item = make_item(project, input_loss="redacted")
    page = see(staff, url_of(item.agent))
    assert "75% can be verified (3 of 4)" in page
    assert "The input was redacted" in page
    assert "No version can run yet" in page


def test_only_the_worst_tenants_are_fetched_and_the_rest_are_a_page_away(project, staff):
    store(project, [RecordFactory(partition_key=f"t{n:02}") for n in range(30)])
    for agent in ("summarizer", "tagger"):
        bad_items(project, 1, partition_key="t29", agent=agent)
    bad_items(project, 1, partition_key=None)

    agents, tenants, total = Figures(project, "").by_agent_and_tenant(3)

    assert [(agent.name, tally.items, tally.not_ok) for agent, tally in agents] == [
        ("summarizer", 32, 2),
        ("tagger", 1, 1),
    ]
    assert [(tally.name, tally.items, tally.not_ok) for tally in tenants] == [("t29", 3, 2), ("", 1, 1), ("t00", 1, 0)]
    assert (total, "All 31" in see(staff, "/admin/")) == (31, True)
    last = see(staff, "/admin/ledger/agent/tenants/", p=2)
    assert re.findall(r"\bt\d\d\b", last.text) == [f"t{n}" for n in range(23, 29)]
