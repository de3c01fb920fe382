import shlex

from papayya.ledger.models import AgentVersion, Project
from papayya.site.admin.display import url_of
from signals.recording import record_signal
from tests.console.support import Page, incident, press, see, signed_in
from tests.factories import ProjectFactory, make_item, make_items
from tests.replay.releases.support import EMPTY, bad_items, deploy, execute, preview_of, start

RECOVERY = "/admin/recovery/preview/"


def confirm(client, preview, page=None, **fields):
    return press(client, url_of(preview, "release"), **(page or see(client, url_of(preview))).hidden | fields)


def test_browsing_saves_nothing_and_its_command_selects_the_same(project, staff, cli):
    tenant = "-it's $HOME"
    bad_items(project, 3, partition_key=tenant)
    bad_items(project, 2)

    response = staff.get(f"{RECOVERY}cohort/", {"tenant": tenant, "agent": "", "since": "1h", "include_triaged": "on"})

    assert "3 items" in Page(response)
    assert not project.previews.exists()
    assert "The cohort is 3 items" in cli(*shlex.split(response.context["pull"])[1:], "--dry-run").out


def test_an_example_gives_proposals_with_counts_and_refusals(project, staff):
    fine = make_items(project, 5)
    make_items(project, 3, output={"summary": "", "language": "en"}, item_id="hollow")
    assert "That id names 3 items" in press(staff, f"{RECOVERY}search/", like="hollow")

    page = press(staff, f"{RECOVERY}search/", like=project.items.last().uuid)

    assert "Not available for this item" in page
    assert "3 items Where" in see(staff, page.link('whose "output" step gave no value for "summary"'))
    assert "That search has expired" in see(staff, f"{RECOVERY}like/", search="unknown")
    assert "No predicate fits" in press(staff, f"{RECOVERY}search/", like=make_item(project, agent="lone").uuid)
    assert "not a time" in press(staff, f"{RECOVERY}search/", like=fine[0].uuid, since="Tuesday")


def test_a_double_click_releases_once_with_the_options_given_and_nothing_unseen(project, staff):
    bad_items(project, 4)
    deploy(project, "v2")
    preview = preview_of(project)
    page = see(staff, url_of(preview))
    assert "Re-drive up to 4 items" in page
    bad_items(project, 2)
    options = {"canary": 2, "rate": "120/m", "max_cost": "1.50", "min_recovered": 50, "defer_effects": "on"}

    assert "Write a rate such as" in confirm(staff, preview, page, rate="fast")
    assert "Released 4 items" in confirm(staff, preview, page, **options, reuse_recorded="on")
    assert "Nothing was released twice" in confirm(staff, preview, page)

    stored = project.releases.values_list("canary", "rate", "max_cost", "min_recovered", "effects", "reuse_recorded")
    assert list(stored) == [(2, 2.0, 15 * 10**11, 0.5, "defer", True)]


def test_a_stale_tab_releases_no_other_version_and_no_more_than_it_showed(project, staff):
    bad_items(project, 2)
    bad_items(project, 3, agent="other")
    deploy(project, "v2")
    preview = preview_of(project, tenant="acme")
    stale = see(staff, url_of(preview))
    assert "3 skipped" in stale

    deploy(project, agent="other")
    assert "You confirmed up to 2, but 5 items can now be released" in confirm(staff, preview, stale)
    deploy(project, "v3")
    assert "it is now at v3, not v2" in confirm(staff, preview, stale)
    assert (project.releases.count(), project.items.count(), project.usage_set.count()) == (0, 5, 0)
    assert "Released 5 items" in confirm(staff, preview)


def test_the_confirmation_names_skips_quota_and_a_missing_worker(project, staff):
    first, *_ = bad_items(project, 3)
    make_item(project, item_id=first.item_id)
    AgentVersion.objects.filter(pk=deploy(project).pk).update(home="worker")
    Project.objects.update(monthly_quota=2)
    preview = preview_of(project, include_triaged=True)

    page = see(staff, url_of(preview))
    for shown in (
        "up to 2 items",
        '"Include superseded" takes them',
        "needs 2 of the 2 left",
        "No worker is connected",
    ):
        assert shown in page
    assert "does not fit the quota" in see(staff, url_of(preview), superseded="on")
    assert '"Yes, of every agent".' in confirm(staff, preview)
    assert "Released 2 items" in confirm(staff, preview, all="on")


def test_items_picked_in_the_feed_are_previewed_and_one_dismissed_since_is_skipped(project, staff):
    items = bad_items(project, 4)
    deploy(project)
    page = press(staff, "/admin/ledger/item/", action="release", index=0, _selected_action=[i.pk for i in items[:3]])
    assert not project.releases.exists()

    press(staff, url_of(items[0], "mark"), action="dismiss")

    assert "Released 2 items" in confirm(staff, project.previews.get(), page)


def test_a_release_is_paused_resumed_cancelled_and_tried_again(project, staff):
    bad_items(project, 6)
    deploy(project)
    release = start(project)
    press(staff, url_of(release, "pause"))
    stale = see(staff, url_of(release)).hidden
    assert execute() == []
    press(staff, url_of(release, "resume"), **stale, max_failures=3)
    execute(EMPTY, batch=2, rounds=1)
    execute(batch=1, rounds=1)
    press(staff, url_of(release, "pause"))
    assert "paused again since you looked" in press(staff, url_of(release, "resume"), **stale)

    page = press(staff, url_of(release, "cancel"))

    for shown in (
        "3 of 6 items re-driven, 3 cancelled",
        "Recovered 1 Still",
        "Still not ok 2",
        "3 failures",
    ):
        assert shown in page
    assert len(staff.get(page.link("Results as JSONL")).getvalue().splitlines()) == 6
    assert "Re-drive up to 5 items" in press(staff, url_of(release, "again"))


def test_results_that_need_review_are_settled_singly_and_in_bulk(project, staff):
    for item in make_items(project, 3):
        record_signal(project, {"item": item, "reason": "It rained"}, actor="tests")
    deploy(project)
    release = start(project, preview_of(project, flagged=True, outcome="any"))
    execute({"output": {"summary": "A wet day."}})
    listing = see(staff, url_of(release), verdict="needs_review")
    diff = see(staff, listing.link(item.item_id))
    assert "It rained" in diff
    assert 'summary "A fine day." "A wet day."' in diff
    assert {"del", "ins"} <= {tag for tag, _ in diff.tags}

    review, everything = url_of(release, "review"), {"select_across": 1, "decision": "accept"}
    after = press(staff, review, **diff.hidden, decision="reject")
    assert f"2 left to review {item} was rejected." in after
    assert "had been rejected by" in press(staff, review, **diff.hidden, decision="accept")
    assert "Nothing was reviewed" in press(staff, review, **listing.hidden | everything)
    assert "2 items now recovered" in press(staff, review, **everything, shown=2)
    assert "1 left to review" in press(staff, review, **diff.hidden, decision="undo")
    assert "no decision to undo" in press(staff, review, **diff.hidden, decision="undo")


def test_an_episode_shows_its_move_and_leads_to_its_cohort(project, staff):
    incident(project, bad=10)
    episode = project.episodes.get()
    page = see(staff, url_of(episode))
    for shown in ("from v1 to v2", "onset", "version v2", 'summary: "A fine day"', 'summary: ""', "normal: 0%"):
        assert shown in page
    elsewhere = ProjectFactory()
    colleague = signed_in("viewer", project, elsewhere)
    press(colleague, "/admin/switch/", in_project=elsewhere.pk)
    assert "Left out: 5 triaged items" in see(colleague, page.link("Open its cohort"))
    assert "acknowledged" in press(staff, url_of(episode, "acknowledge"))


def test_baselines_show_their_arming_and_a_size_episode_its_threshold(project, staff):
    make_items(project, 57, output="word " * 40)
    assert "Scanned 57 new items" in press(staff, "/admin/drift/episode/scan/")
    assert "57 of 200" in see(staff, "/admin/drift/baseline/")

    make_items(project, 160, output="word " * 40)
    make_items(project, 20, output="short")
    press(staff, "/admin/drift/episode/scan/")

    episode = project.episodes.get()
    assert f"threshold: {episode.threshold}" in see(staff, url_of(episode))


def test_a_page_names_its_own_fields_and_leaves_a_users_text_alone(project, staff):
    cohort, tenant = "/admin/recovery/preview/cohort/", "--since 2026-08-01T00:00:00Z --max-cost"
    saved = press(staff, f"/admin/recovery/preview/save/?tenant={tenant}&since=2026-08-02T00:00:00Z")

    for page in (see(staff, cohort, tenant=tenant), saved):
        assert f'No item has the tenant "{tenant}"' in page
    assert "from 2026-08-02 00:00:00 UTC" in saved
    assert tenant in see(staff, "/admin/recovery/preview/")
    assert tenant in see(staff, "/admin/ledger/item/", tenant=tenant)
    assert '"Since": "--until x" is not a time' in see(staff, cohort, since="--until x")
