"""Seeded streams for the detector alone, with no database. The benchmark uses them too."""

import random

from papayya.core.facts import Facts
from recovery.drift.detector.agents import Detector
from recovery.drift.detector.samples import Profile, Sample, measures_of
from recovery.drift.detector.watchers import Watcher

QUIET, LONGEST = 2_000, 1_500
TARGETS = {(0, 1): 4, (0, 0.3): 12, (0, 0.05): 120, (0.02, 0.2): 50, (0.1, 0.3): 100}  # the most for a median delay
_PATHS = [{"summary": "filled"}, {"summary": "blank"}]
_PROFILES = [Profile([Facts("output", paths=paths)]) for paths in _PATHS]


def bits(seed, *stretches):
    """A stream of 0 and 1, from (items, rate) pairs."""
    chance = random.Random(f"{seed}:{stretches}")
    return [int(chance.random() < rate) for items, rate in stretches for _ in range(items)]


def change(seed, before, after):
    return bits(seed, (QUIET, before), (LONGEST, after))


class Stream:
    def __init__(self):
        self.watcher, self.items = Watcher(), 0
        self.detector = Detector(_watcher=lambda label, declares: self.watcher)

    def add(self, blank=0, size=100, tenant="acme", version="", model=""):
        self.items += 1
        steps = [Facts("output", paths=_PATHS[blank], size=size)]
        sample = Sample(self.items, tenant, version, model, _PROFILES[blank], steps, measures_of(steps))
        self.detector.observe({"output": sample})

    def sizes(self, count, median, tenants=("acme",), spread=0.4):
        chance = random.Random(f"{self.items}:{median}:{tenants}")
        for at in range(count):
            self.add(size=round(median * chance.lognormvariate(0, spread)), tenant=tenants[at % len(tenants)])

    @property
    def episodes(self):
        """Closed ones too."""
        return self.detector.changed


def alarms(stream_bits, stop_after=None):
    """The numbers of the items at which episodes opened, up to the first that is past `stop_after`."""
    stream, found = Stream(), []
    for bit in stream_bits:
        stream.add(bit)
        if stream.watcher.opened > len(found):
            found.append(stream.items)
            if stop_after is not None and stream.items > stop_after:
                break
    return found


def delay(found):
    return next((at - QUIET for at in found if at > QUIET), float("inf"))
