import io
import json
import zipfile

from papayya.core.fixture import read_fixture
from papayya.site.admin import display, lists
from papayya.site.admin.display import url_of
from signals.recording import record_signal
from tests.console.support import press, see
from tests.factories import make_item, make_items
from tests.replay.releases.support import bad_items

FEED = "/admin/ledger/item/"


def listed(client, **query):
    return sorted(row.item.item_id for row in client.get(FEED, query).context["rows"])


def act(client, action, items, query="", **fields):
    return press(client, FEED + query, action=action, index=0, _selected_action=[item.pk for item in items], **fields)


def test_the_feed_holds_what_is_not_ok_or_flagged_and_each_filter_narrows_it(project, staff):
    run = "6f1d0c1e-8a57-4d0b-9d53-0c6a1b7e2f10"
    make_item(project, item_id="fine")
    make_item(project, item_id="empty", output="", agent_version="v2", run=run, created_at="2026-01-01")
    make_item(project, item_id="crashed", error="boom", agent="other", partition_key="globex")
    record_signal(project, {"item": make_item(project, item_id="wrong")}, actor="tests")

    assert listed(staff) == ["crashed", "empty", "wrong"]
    for query in ({"agent": "other"}, {"tenant": "globex"}, {"outcome": "failed"}):
        assert listed(staff, **query) == ["crashed"]
    for query in ({"reason": "empty_string"}, {"version": "v2"}, {"run": run}, {"until": "2026-01-02"}):
        assert listed(staff, **query) == ["empty"]
    assert listed(staff, flagged="true", agent="") == ["wrong"]
    assert listed(staff, since="24h") == ["crashed", "wrong"]
    assert listed(staff, q=" fine ") == listed(staff, q=str(project.items.get(item_id="fine").uuid)[:8]) == ["fine"]


def test_a_filter_that_cannot_be_read_selects_nothing_and_says_why(project, staff):
    items = bad_items(project, 1)
    assert 'Did you mean "summarizer"?' in see(staff, FEED, agent="sumarizer")
    assert "not a time" in see(staff, FEED, since="Tuesday")
    assert "Nothing was changed" in act(staff, "dismiss", items, "?tennant=acme", select_across=1)


def test_select_all_reaches_other_pages_and_nothing_that_came_later(project, staff):
    items = bad_items(project, 60)
    bad_items(project, 1, partition_key="globex", item_id="other")
    hidden = see(staff, FEED, tenant="acme").hidden
    bad_items(project, 1, item_id="later")

    page = act(staff, "acknowledge", items[:1], "?tenant=acme", select_across=1, up_to=hidden["up_to"])

    assert "Acknowledged 60 items" in page
    assert listed(staff) == ["later", "other"]
    assert "Reopened 2 items" in act(staff, "reopen", items[:2], "?triage=acknowledged")
    assert project.audit_log.get(action="triage.acknowledge").actor == f"user:{staff.user.username}"


def test_a_group_is_counted_and_acted_on_whole(project, staff):
    bad_items(project, 3)
    bad_items(project, 2, partition_key="globex")
    make_item(project, error="boom", item_id="crashed")
    largest = staff.get(FEED, {"group": "reason"}).context["page"][0]
    assert (largest["reason"], largest["items"], largest["tenants"]) == ("empty_string", 5, 2)
    assert len(staff.get(largest["url"]).context["rows"]) == 5

    assert "Dismissed 5 items" in act(staff, "dismiss", project.items.filter(pk=largest["key"]), "?group=reason")
    assert listed(staff) == ["crashed"]


def test_a_group_is_dismissed_though_a_colleague_took_one_of_its_items(project, staff):
    bad_items(project, 3)
    crashed = make_items(project, 2, error="boom")
    ticked = [project.items.get(pk=row["key"]) for row in staff.get(FEED, {"group": "reason"}).context["page"]]
    act(staff, "acknowledge", ticked[:1])

    assert "Dismissed 4 items" in act(staff, "dismiss", ticked, "?group=reason")
    act(staff, "reopen", crashed[:1], "?triage=any")
    assert "1 of those that you selected had left this list" in act(staff, "acknowledge", crashed)


def test_browsing_counts_up_to_a_cap_and_a_cohort_is_exact(project, staff, monkeypatch):
    for module in (lists, display):
        monkeypatch.setattr(module, "COUNT_CAP", 55)
    items = bad_items(project, 70)
    assert "Select all 55+" in see(staff, FEED)
    assert "70 items" in see(staff, "/admin/recovery/preview/cohort/")
    assert "Dismissed 70 items" in act(staff, "dismiss", items[:1], select_across=1)


def test_flagged_items_download_as_fixtures_that_carry_the_flag(project, staff):
    items = make_items(project, 3)
    assert "Flagged 2 items" in act(staff, "flag", items[:2], "?triage=any")

    response = staff.post(FEED, {"action": "download_fixtures", "select_across": 1, "_selected_action": 0, "index": 0})

    with zipfile.ZipFile(io.BytesIO(response.getvalue())) as archive:
        fixtures = [
            read_fixture(json.loads(archive.read(name))) for name in archive.namelist() if name.endswith(".json")
        ]
    assert [list(fixture.symptom) for fixture in fixtures] == [["flagged_output"]] * 2


def test_an_item_page_shows_its_steps_and_takes_one_flag_for_a_double_click(project, staff):
    call = {"model": "gpt-4o", "input_tokens": 1_000, "output_tokens": 100, "answer": "two\nlines \x00\ud800"}
    item = make_item(project, steps=[{"label": "ask", "output": {"id": 1}, "llm": call, "duration_ms": 1_500}])
    page = see(staff, url_of(item))
    for shown in ("ask ok", "1,000 → 100 tokens · $0.0035", "1.5 s", r"two lines \x00\ud800", "Find everything like"):
        assert shown in page

    for _ in range(2):
        after = press(staff, url_of(item, "wrong"), **page.hidden, reason="Wrong day", corrected_output='{"a": 1}')

    signal = project.signals.get()
    assert (signal.pinned, signal.verdict, signal.corrected_output) == (item, "corrected", {"a": 1})
    assert "ok flagged" in after
    assert "Wrong day" in after


def test_a_huge_item_opens_at_its_bad_step_and_says_what_is_cut(project, staff):
    steps = [{"label": f"step-{n}", "output": "" if n == 70 else n} for n in range(120)]
    item = make_item(project, input={"rows": list(range(5_000)), "text": "x" * 100_000}, steps=steps)
    page = see(staff, url_of(item))
    for shown in ("step-70 degraded", "51\N{EN DASH}100 of 121", "and 4,800 more", "40,000 more characters, not shown"):
        assert shown in page
    assert json.loads(staff.get(page.link("Record")).content)["input"]["rows"][-1] == 4_999
