"""The detector alone, on seeded streams."""

import random
import statistics

import pytest

from recovery.drift.detector import limits, stored
from recovery.drift.detector.watchers import POOLED, Watcher
from tests.recovery.drift.streams import QUIET, TARGETS, Stream, alarms, bits, change, delay

SMALL = [f"small-{n}" for n in range(30)]


@pytest.mark.parametrize(("before", "after"), TARGETS)
def test_a_rise_is_noticed_within_its_target(before, after):
    delays = [delay(alarms(change(seed, before, after), stop_after=QUIET)) for seed in range(15)]

    assert statistics.median(delays) <= TARGETS[before, after]


@pytest.mark.parametrize("rate", [0, 0.02, 0.1, 0.5, 1])
def test_a_steady_rate_opens_nothing(rate):
    assert alarms(bits(0, (12_000, rate))) == []


@pytest.mark.parametrize("tenants", [["acme"], ["a", "b", "c", "d"], SMALL], ids=len)
@pytest.mark.parametrize(("median", "measure"), [(200, "below_size_floor"), (800, "above_size_ceiling")])
def test_a_halved_or_doubled_median_size_opens_one_episode(tenants, median, measure):
    stream = Stream()
    stream.sizes(1_000, 400, tenants)
    stream.sizes(300, median, tenants)

    [episode] = stream.episodes
    assert 980 < episode.first < episode.detected < 1_050
    assert list(episode.parts["output"].recoveries) == [measure]
    assert set(episode.tenants) == set(tenants)


def test_a_deploy_that_breaks_twenty_large_tenants_shows_as_soon_as_in_one():
    stream = Stream()
    for n in range(4_000):
        stream.add(tenant=f"t{n % 20}", version="v1")
    for n in range(20):
        stream.add(blank=1, tenant=f"t{n}", version="v2")

    [episode] = stream.episodes
    assert (episode.first, episode.detected, len(episode.parts["output"].scopes)) == (4_001, 4_004, 20)
    assert episode.changes == [{"what": "version", "before": "v1", "after": "v2"}]


def test_a_deploy_is_named_although_the_first_bad_item_came_well_after_it():
    stream = Stream()
    for bit in bits(0, (1_000, 0)):
        stream.add(bit, version="v1")
    for bit in [*[0] * 19, 1] * 10:
        stream.add(bit, version="v2")

    [episode] = stream.episodes
    assert (episode.first, episode.changes[0]["after"]) == (1_020, "v2")


def test_a_deploy_long_before_the_onset_is_not_blamed():
    stream = Stream()
    for count, bit, version in ((300, 0, "v1"), (60, 0, "v2"), (10, 1, "v2")):
        for _ in range(count):
            stream.add(bit, version=version)

    assert [(episode.first, episode.changes) for episode in stream.episodes] == [(361, [])]


def test_models_that_take_turns_are_not_blamed():
    stream = Stream()
    for n in range(320):
        stream.add(int(n >= 300), model=["large", "small"][n % 2])

    assert [episode.changes for episode in stream.episodes] == [[]]


def test_new_tenants_with_shorter_outputs_are_not_drift_and_hide_none():
    stream = Stream()
    stream.sizes(600, 400, SMALL)
    for tenant in ("terse", "curt", "brief", "laconic"):
        stream.sizes(80, 40, [tenant])
    stream.sizes(100, 400, SMALL)
    assert stream.episodes == []

    stream.sizes(20, 40, SMALL)

    [episode] = stream.episodes
    assert episode.first == 1_021
    assert episode.outside == ["terse", "curt", "brief", "laconic"]


@pytest.mark.parametrize(("moving", "episodes"), [(2, 0), (3, 1)])
def test_it_takes_three_small_tenants_to_say_that_sizes_moved(moving, episodes):
    stream = Stream()
    stream.sizes(600, 400, SMALL)
    for tenant in SMALL[:moving]:
        stream.sizes(40, 40, [tenant])

    assert [(episode.first, list(episode.tenants)) for episode in stream.episodes] == [(601, SMALL[:3])] * episodes


def test_small_tenants_are_not_held_to_the_sizes_of_one_large_tenant():
    stream = Stream()
    stream.sizes(300, 4_000, ["large"])
    stream.sizes(1_000, 100, SMALL)

    assert stream.episodes == []


def test_a_partial_fix_does_not_close_an_episode_and_a_whole_one_does():
    stream = Stream()
    for bit in bits(0, (500, 0), (50, 1), (500, 0.2)):
        stream.add(bit)
    [episode] = stream.episodes
    assert episode.last is None

    for _ in range(100):
        stream.add()

    assert 1_050 < episode.last <= 1_150


@pytest.mark.parametrize("others", [["globex"], SMALL], ids=["large", "small"])
def test_an_episode_stays_open_until_its_last_tenant_recovers(others):
    stream = Stream()
    tenants = ["acme", others[0]]
    for n in range(600):
        stream.add(tenant="acme" if n % 2 else others[n // 2 % len(others)])
    for n in range(20):
        stream.add(1, tenant=tenants[n % 2])
    for n in range(300):
        stream.add(tenant=["acme", *others[1:]][n % len(others)])
    [episode] = stream.episodes
    assert (episode.last, set(episode.tenants)) == (None, set(tenants))

    for _ in range(50):
        stream.add(tenant=others[0])

    assert episode.last is not None


def test_memory_stops_growing_however_many_tenants_appear():
    stream, sizes = Stream(), []
    for wave in range(2):
        stream.sizes(3_000, 400, [f"{wave}-{n:04}" for n in range(3_000)])
        baselines = stream.watcher.changed
        sizes.append(len(stored.dumps([stream.watcher, baselines, baselines[POOLED].newly_learned])))

    assert len(stream.watcher.pool.learners) == limits.LEARNERS
    assert sizes[1] < sizes[0] * 1.05


@pytest.mark.parametrize("seed", range(3))
def test_any_traffic_leaves_sound_episodes_that_can_be_stored(seed):
    chance, stream = random.Random(seed), Stream()
    for _ in range(60):
        tenants = chance.choice([["a"], ["b"], ["a", "b", "c"], SMALL, SMALL[:3], [f"new-{chance.random()}"], [""]])
        median, blank = chance.choice([*[400] * 5, 0, 3, 2e9]), chance.choice([*[0] * 5, 0.05, 0.5, 1])
        for _ in range(chance.choice([3, 30, 250])):
            size = round(median * chance.random()) if median else None
            stream.add(int(chance.random() < blank), size, chance.choice(tenants), version=f"v{stream.items // 900}")
        if stream.detector.episodes and chance.random() < 0.3:
            stream.detector.accept(chance.choice(stream.detector.episodes), stream.items)
        saved = stored.versioned(stream.watcher)
        assert stored.versioned(Watcher.load(stored.loads(saved), None)) == saved

    assert stream.episodes
    for episode in stream.episodes:
        assert episode.first <= episode.detected <= (episode.last or stream.items)
        assert episode.tenants
        assert all(0 < recovery.rate <= 1 for recovery in episode.parts["output"].recoveries.values())
