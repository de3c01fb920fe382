from datetime import timedelta

import pytest
from django.utils import timezone

from papayya.core.errors import Refused
from papayya.ledger.models import Item
from recovery.cohorts.sampling import spread
from recovery.cohorts.selection import select
from recovery.models import Preview
from recovery.tasks import expire_previews
from tests.factories import make_item
from tests.replay.releases.support import bad_items, deploy, preview_of, start

RUN = "7b0f6c1e-8a52-4a0b-9d57-3f1c7c0e9a41"


def names(project, **terms):
    return sorted(select(project, terms).items.values_list("item_id", flat=True))


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ({}, ["degraded", "failed"]),
        ({"outcome": "any"}, ["degraded", "failed", "ok"]),
        ({"outcome": "failed"}, ["failed"]),
        ({"agent": "other"}, ["failed"]),
        ({"tenant": "globex"}, ["degraded"]),
        ({"version": "v2"}, ["degraded"]),
        ({"run": RUN}, ["failed"]),
        ({"model": "first"}, ["degraded"]),
        ({"reason": "empty_string"}, ["degraded"]),
        ({"ids": ["failed", "ok", "unknown"]}, ["failed"]),
        ({"include_triaged": True}, ["degraded", "dismissed", "failed"]),
    ],
)
def test_each_term_narrows(project, terms, expected):
    calls = [{"label": "ask", "output": "x", "llm": {"model": model}} for model in ("first", "second")]
    make_item(project, item_id="ok")
    make_item(project, item_id="degraded", output="", partition_key="globex", agent_version="v2", steps=calls)
    make_item(project, item_id="failed", error="boom", agent="other", run=RUN)
    Item.objects.filter(pk=make_item(project, item_id="dismissed", output="").pk).update(triage="dismissed")

    assert names(project, **terms) == expected


@pytest.mark.parametrize("bound", ["2026-08-01T00:00:00Z", "2026-08-01T02:00+02:00", "2026-08-01 00:00", "2026-08-01"])
def test_the_window_is_half_open_and_no_zone_means_utc(project, bound):
    make_item(project, item_id="before", output="", created_at="2026-07-31T23:59:59.999999Z")
    make_item(project, item_id="on", output="", created_at="2026-08-01T00:00:00Z")

    assert (names(project, since=bound), names(project, until=bound)) == (["on"], ["before"])
    assert preview_of(project, since=bound).notes == ["Window: from 2026-08-01T00:00:00Z up to, not including, now."]


def test_a_span_counts_back_from_now(project):
    for hours in (23, 25):
        make_item(project, item_id=f"{hours}h", output="", created_at=str(timezone.now() - timedelta(hours=hours)))
    assert names(project, since="24h") == ["23h"]


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ({"agent": "sumarizer"}, 'Did you mean "summarizer"'),
        ({"tennant": "acme"}, 'Did you mean "tenant"'),
        ({"tenant": " "}, "blank"),
        ({"ids": []}, "lists 0 ids"),
        ({"version": "v9"}, "no version"),
        ({"run": RUN}, "no run"),
        ({"outcome": "bad"}, "must be one of not_ok"),
        ({"since": "tuesday"}, "a span such as 24h"),
        ({"until": "1970-01-01T00:00+02:00"}, "is not a time. Write a date from 1970 on"),
        ({"until": "8999-12-31T23:00-02:00"}, "is not a time. Write a date from 1970 on"),
        ({"since": "0001-01-01T00:00+02:00"}, "is not a time. Write a date from 1970 on"),
        ({"since": "2026-02-01", "until": "2026-01-01"}, "window is empty"),
        ({"preview": RUN, "agent": "summarizer"}, "cannot be combined with --agent"),
    ],
)
def test_a_slip_is_an_error_and_never_an_empty_or_a_wider_cohort(project, terms, words):
    make_item(project)
    with pytest.raises(Refused, match=words):
        select(project, terms)


def test_a_term_that_cannot_be_read_back_is_refused_and_not_dropped(project, monkeypatch):
    monkeypatch.setattr("recovery.cohorts.selection.iso", lambda moment: "garbled")
    with pytest.raises(Refused, match="until: "):
        select(project, {"until": "2026-01-01"})


def test_a_preview_can_only_be_narrowed(project):
    bad_items(project, 1, created_at="2026-01-01")
    [late] = bad_items(project, 1, created_at="2026-03-01")
    whole = preview_of(project)
    bad_items(project, 1, created_at="2026-03-01")

    assert preview_of(project, preview=str(whole)) == whole
    assert list(preview_of(project, preview=str(whole), since="2026-02-01").items) == [late]


def test_only_unreleased_previews_expire(project, monkeypatch):
    deploy(project)
    bad_items(project, 1)
    preview_of(project)
    release = start(project)
    later = timezone.now() + timedelta(days=31)
    monkeypatch.setattr(timezone, "now", lambda: later)

    expire_previews()

    assert list(Preview.objects.all()) == [release.preview]


def test_a_sample_shows_the_rare_reason_and_the_small_tenant(project):
    for tenant in ("a", "b", "c", "d"):
        bad_items(project, 20, partition_key=tenant)
    [rare] = bad_items(project, 1, partition_key="a", output=[])

    three, nine = (Item.objects.filter(pk__in=spread(Item.objects.all(), limit)) for limit in (3, 9))

    assert rare in three
    assert sorted(item.tenant for item in nine) == list("aaabbccdd")
