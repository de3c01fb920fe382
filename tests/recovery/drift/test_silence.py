from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from papayya.alerts.models import Alert
from papayya.ledger.recording.ingest import ingest
from papayya.site.admin.display import url_of
from recovery.drift import tasks
from recovery.drift.detector import limits
from recovery.drift.models import Heartbeat, Silence
from recovery.drift.scanning import scan
from recovery.drift.silence.rhythm import DAY, HOUR, Rhythm
from tests.console.support import press, see, signed_in
from tests.recovery.drift.support import GOOD, records

MONDAY = datetime(2026, 8, 3, tzinfo=UTC)


@pytest.fixture
def pipeline(project, monkeypatch):
    """Hours are counted from MONDAY, on a clock that the test moves."""

    class Pipeline:
        def at(self, hour):
            monkeypatch.setattr(timezone, "now", lambda: MONDAY + timedelta(hours=hour))

        def send(self, hours, tenants=("acme",), origin="sdk"):
            times = [MONDAY + timedelta(hours=hour) for hour in hours for _ in tenants]
            made = records([GOOD] * len(times), tenants)
            self.at(hours[-1])
            batch = [record | {"created_at": at.isoformat()} for record, at in zip(made, times, strict=True)]
            assert ingest(project, batch, origin=origin).stored == len(batch)
            return self.alerts_at(hours[-1])

        def alerts_at(self, hour):
            self.at(hour)
            scan(project)
            return list(Alert.objects.order_by("pk").values_list("title", flat=True))

    return Pipeline()


def every(minutes, start, end):
    return [start + step * minutes / 60 for step in range(int((end - start) * 60 / minutes))]


def test_an_agent_that_stops_is_reported_once_and_again_when_it_is_back(pipeline):
    pipeline.send(every(15, 0, 132), ["acme"])
    assert pipeline.alerts_at(132.2) == []

    assert pipeline.alerts_at(133) == pipeline.alerts_at(140) == ["Silence: summarizer stopped sending items"]
    assert pipeline.send([141])[1:] == ["The silence is over: summarizer is sending items as usual again"]
    assert len(pipeline.alerts_at(141.3)) == 2


def test_a_nightly_job_is_not_missed_by_day_and_is_when_its_night_has_passed(pipeline):
    pipeline.send([24 * day + 2 + n / 100 for day in range(5) for n in range(20)])

    assert [pipeline.alerts_at(96 + hour) for hour in (6, 14, 23, 26.5)] == [[]] * 4
    assert pipeline.alerts_at(96 + 30) == ["Silence: summarizer stopped sending items"]


def test_a_large_tenant_that_stops_is_reported_and_a_small_one_is_not(pipeline, monkeypatch):
    monkeypatch.setattr(limits, "NEEDED", 50)
    pipeline.send(every(30, 0, 100), ["acme", "globex"])
    pipeline.send([99.6], ["small"])

    assert pipeline.send(every(30, 100, 104)) == ["Silence: summarizer, for the tenant globex, stopped sending items"]


def test_far_fewer_items_than_usual_are_reported(pipeline):
    pipeline.send([24 * day + 2 + n / 1_000 for day in range(5) for n in range(100)])
    pipeline.send([122 + n / 100 for n in range(8)])

    assert pipeline.alerts_at(127) == ["Silence: summarizer sent 8 items where 100 or more are usual"]
    pipeline.send([146 + n / 1_000 for n in range(100)])
    assert len(pipeline.alerts_at(149)) == 2


def test_imported_history_teaches_the_rhythm_and_raises_no_alert(pipeline):
    pipeline.send(every(30, 0, 100), origin="import")
    assert pipeline.alerts_at(100.5) == []
    assert "imported" in Heartbeat.objects.get(tenant="").expectation

    pipeline.send([100.5])
    assert len(pipeline.alerts_at(104)) == 1


def test_history_that_was_imported_long_ago_is_never_missed(pipeline):
    pipeline.send(every(30, 0, 100), origin="import")

    assert pipeline.alerts_at(500) == []


def test_a_weekend_is_learned_and_so_is_a_weekday():
    week = [20 * (day < 5 and 9 * HOUR <= slot < 18 * HOUR) for day in range(7) for slot in range(DAY)]
    rhythm = Rhythm(0, week * 4)
    friday_evening, tuesday_noon = 25 * DAY + 18 * HOUR - 1, 22 * DAY + 12 * HOUR

    assert 28 * DAY + 9 * HOUR < rhythm.due(friday_evening) < 28 * DAY + 15 * HOUR
    assert rhythm.due(tuesday_noon) < tuesday_noon + HOUR
    assert rhythm.plus([26 * DAY + 10 * HOUR]).shortfall(26 * DAY + 11 * HOUR, 0) is None


def test_a_stated_period_needs_no_history_and_beat_checks_an_idle_project(pipeline, project, cli, monkeypatch):
    pipeline.send([0])
    stated = cli("drift", "expect", "summarizer", "--every", "1h", "--grace", "10m", "--json").json
    assert (stated["mode"], stated["due_at"][11:16]) == ("period", "01:10")
    assert pipeline.alerts_at(1.1) == []

    pipeline.at(1.2)
    monkeypatch.setattr(tasks, "after_commit", lambda task, project_id: task(project_id))
    tasks.scan_projects()

    assert Silence.objects.get().since == MONDAY
    scanned = cli("drift", "scan")
    assert (scanned.code, "summarizer stopped sending items" in scanned.out) == (1, True)
    assert "an item every 1h, with 10m of grace" in cli("drift", "silences").out
    assert cli("drift", "expect", "summarizer", "--off").code == cli("drift", "scan").code == 0
    assert [one["state"] for one in cli("drift", "silences", "--json").json["silences"]] == ["closed"]


def test_a_schedule_is_stated_in_the_admin_and_follows_its_time_zone(pipeline, project):
    pipeline.send([24 * 4 + 0.1])
    client = signed_in("administrator", project)
    page = url_of(Heartbeat.objects.get())
    assert page in dict(see(client, "/admin/drift/heartbeat/").links)
    assert "still learning" in see(client, page)

    press(client, page.replace("change", "expect"), schedule="0 2 * * 1-5", time_zone="Europe/Berlin", grace="30m")

    assert pipeline.alerts_at(24 * 7 + 0.4) == []
    assert len(pipeline.alerts_at(24 * 7 + 0.6)) == 1
    assert "summarizer stopped sending items" in see(client, "/admin/drift/silence/")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ((), "exactly one of"),
        (("--every", "hourly"), "like 90s"),
        (("--every", "0m"), "a second or more"),
        (("--schedule", "0 25 * * *"), "bad hour"),
        (("--schedule", "0 2 * * *", "--time-zone", "Europe/Berlim"), 'Did you mean "Europe/Berlin"'),
        (("--off", "--grace", "1h"), "Leave it out"),
        (("--every", "1h", "--tenant", "acne"), "no item of the tenant"),
    ],
)
def test_a_slip_in_an_expectation_is_refused(pipeline, cli, arguments, advice):
    pipeline.send([0])

    refused = cli("drift", "expect", "summarizer", *arguments)

    assert (refused.code, advice in refused.err, Heartbeat.objects.get().mode) == (2, True, "learned")
