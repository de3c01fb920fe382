import json
import random
import tracemalloc

import pytest

from papayya.alerts.models import Alert
from papayya.ledger.models import Item
from recovery.drift import tasks
from recovery.drift.episodes import accept, items_of
from recovery.drift.models import Baseline, Cursor, Episode, Notice, Watch
from recovery.drift.scanning import scan
from recovery.drift.scans import episode_rows, reading
from tests.factories import ProjectFactory
from tests.recovery.drift.support import BLANK, GOOD, feed, records, send, texts
from tests.support import race


def history(seed):
    """Two large tenants and many small ones, through a fault, a fix, a new model and a terse newcomer."""
    chance = random.Random(seed)
    batch = []
    for count, median, blank, version, model, only in (
        (600, 400, 0.02, "v1", "a", None),
        (40, 30, 0, "v1", "a", "newcomer"),
        (80, 400, 0.5, "v2", "a", None),
        (250, 400, 0.02, "v3", "a", None),
        (100, 100, 0.02, "v3", "b", None),
    ):
        for text in texts(count, median, seed):
            tenant = only or chance.choice(["acme", "acme", "globex", "globex", f"t{chance.randrange(30)}"])
            output = {"summary": "" if chance.random() < blank else text}
            steps = [{"label": "ask", "output": output, "llm": {"model": model}}]
            batch += records([output], [tenant], steps=steps, agent_version=version)
    return batch


def knowledge(project):
    episodes = ("label", "number", "state", "thresholds", "outside", "tenants", "count", "rate_before", "rate_after")
    moments = ("changes", "first_sequence", "last_sequence", "first_item__item_id", "detected_item__item_id")
    baselines = Baseline.objects.filter(agent__project=project).order_by("label", "pooled", "tenant")
    return (
        list(Episode.objects.filter(project=project).order_by("label", "number").values(*episodes, *moments)),
        list(Notice.objects.filter(project=project).values("before", "after", "first_item__item_id")),
        [(json.loads(b.state), json.loads(b.learned)) for b in baselines],
        [json.loads(watch.state) for watch in Watch.objects.filter(agent__project=project).order_by("label")],
        sorted(Alert.objects.filter(project=project).values_list("kind", flat=True)),
    )


def test_many_scans_as_items_arrive_give_what_one_scan_of_the_history_gives(project):
    batch, chance, other = history(1), random.Random(1), ProjectFactory()
    send(project, batch)
    scan(project)

    while batch:
        size = chance.choice([1, 2, 7, 30, 90])
        send(other, batch[:size])
        scan(other)
        batch = batch[size:]

    assert knowledge(other) == knowledge(project)
    assert [episode["state"] for episode in knowledge(project)[0]] == ["closed", "open"]
    assert all(episode.count == items_of(episode).count() for episode in Episode.objects.all())


def test_overlapping_scans_count_each_item_once(transactional_db, monkeypatch):
    project, other, batch = ProjectFactory(), ProjectFactory(), history(0)
    send(other, batch)
    scan(other)
    send(project, batch)
    monkeypatch.setattr(reading, "ITEMS", 150)

    results = race(*[lambda: scan(project)] * 3)

    assert sum(result.items for result in results) == len(batch)
    assert knowledge(project) == knowledge(other)


def test_a_scan_that_dies_while_saving_loses_and_repeats_nothing(project, monkeypatch):
    def die(episode):
        episode.save()
        raise SystemExit

    send(project, records([GOOD] * 200 + [BLANK] * 10))
    monkeypatch.setattr(reading, "ITEMS", 70)
    with monkeypatch.context() as patched:
        patched.setattr(episode_rows, "record", die)
        with pytest.raises(SystemExit):
            scan(project)
    assert (Cursor.objects.get().sequence, Episode.objects.count()) == (140, 0)

    assert scan(project).items == 70
    assert (Episode.objects.get().count, Alert.objects.count()) == (10, 1)


def test_accepting_during_a_scan_is_not_overwritten_by_it(project, monkeypatch):
    feed(project, [GOOD] * 200 + [BLANK] * 10)
    send(project, records([BLANK] * 5))
    row_of = episode_rows.row_of

    def meanwhile(*arguments):
        accept(Episode.objects.get(), actor="user:ops")
        return row_of(*arguments)

    monkeypatch.setattr(episode_rows, "row_of", meanwhile)
    scan(project)

    episode = Episode.objects.get()
    assert (episode.state, episode.count, Baseline.objects.get(tenant="acme").seen) == ("accepted", 10, 5)


def test_a_scan_reads_only_new_items_and_no_payload(project, django_assert_max_num_queries):
    feed(project, [GOOD] * 300)
    send(project, records([GOOD] * 3))

    with django_assert_max_num_queries(35) as queries:
        assert scan(project).items == 3

    assert not any("itemrecord" in query["sql"] for query in queries.captured_queries)
    assert scan(project).items == 0


def test_a_scan_with_little_time_says_how_far_behind_it_is(project, monkeypatch):
    send(project, records([GOOD] * 30))
    monkeypatch.setattr(reading, "ITEMS", 20)

    assert [(turn.items, turn.behind) for turn in (scan(project, seconds=0), scan(project))] == [(20, 10), (10, 0)]


def test_an_item_is_never_split_between_stretches(project, monkeypatch):
    monkeypatch.setattr(reading, "_STEPS", 10)
    feed(project, [GOOD] * 7, steps=[{"label": "turn", "output": "x"}] * 3)

    assert [baseline.seen for baseline in Baseline.objects.all()] == [7, 7]


def test_back_dated_items_and_those_that_finish_late_are_not_missed(project):
    [slow] = records([GOOD], steps=[{"label": "ask", "output": "x", "key": "1"}])
    send(project, [{name: value for name, value in slow.items() if name != "output"} | {"running": True}])
    feed(project, [GOOD] * 2)
    feed(project, [GOOD], created_at="2020-01-01")
    send(project, [slow])
    scan(project)

    assert Baseline.objects.get(label="output").seen == Item.objects.count() == 4


def test_items_that_were_purged_before_their_scan_are_passed_over(project):
    send(project, records([GOOD] * 5))
    Item.objects.all().delete()
    feed(project, [GOOD] * 2)

    assert (Cursor.objects.get().sequence, Baseline.objects.get().seen) == (7, 2)


def test_a_longer_backlog_takes_no_more_memory(project, monkeypatch):
    monkeypatch.setattr(reading, "ITEMS", 200)
    feed(project, [GOOD] * 2_100)  # fills the baseline's window of sizes
    peaks = []
    for backlog in (400, 1_600):
        send(project, records([GOOD] * backlog))
        tracemalloc.start()
        scan(project)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()

    assert peaks[1] < 1.5 * peaks[0]


def test_beat_asks_for_a_scan_of_those_projects_only_that_have_new_items(project, monkeypatch):
    asked, idle = [], ProjectFactory()
    feed(idle, [GOOD])
    before = Cursor.objects.get().scanned_at
    send(project, records([GOOD]))
    monkeypatch.setattr(tasks, "after_commit", lambda task, project_id: asked.append(project_id))

    tasks.scan_projects()

    assert asked == [project.pk]
    assert Cursor.objects.get(project=idle).scanned_at > before
