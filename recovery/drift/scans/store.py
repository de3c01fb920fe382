"""Loading an agent's watchers and baselines, and turning them back into rows."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from django.db.models import F, Q

from papayya.core.record import OUTPUT
from papayya.ledger import bulk
from recovery.drift.detector import limits, stored
from recovery.drift.detector.agents import Detector
from recovery.drift.detector.baselines import BaselineState
from recovery.drift.detector.keys import MEASURES, TIGHT
from recovery.drift.detector.live_episodes import LiveEpisode
from recovery.drift.detector.watchers import POOLED, Watcher
from recovery.drift.models import AgentWatch, Baseline, Watch
from recovery.drift.scans.lookback import StoredLedger


@dataclass
class Writes:
    """Rows that are ready, so that the transaction which takes them is short."""

    agent: int
    unwatched_steps: int
    episodes: str | None  # None if they are as they were stored
    watches: list[dict[str, Any]] = field(default_factory=list)
    baselines: list[dict[str, Any]] = field(default_factory=list)

    def save(self) -> None:
        if self.episodes is not None:
            AgentWatch.objects.update_or_create(agent_id=self.agent, defaults={"state": self.episodes})
        for model, rows in ((Watch, self.watches), (Baseline, self.baselines)):
            bulk.insert_rows(model, [row for row in rows if "id" not in row])
            for learned in (True, False):
                bulk.update_rows(model, [row for row in rows if "id" in row and ("learned" in row) == learned])
        if self.unwatched_steps:
            counted = F("unwatched_steps") + self.unwatched_steps
            Watch.objects.filter(agent=self.agent, label=OUTPUT).update(unwatched_steps=counted)


class _StoredBaselines:
    """This is not part of `Store`, so that no reference cycle keeps a finished stretch in memory."""

    def __init__(self, agent: int, tenants: Collection[str]) -> None:
        self.agent = agent
        self.keys: dict[tuple[str, str], int] = {}  # of those fetched, by label and scope
        self._tenants = tenants

    @cached_property
    def _likely(self) -> dict[tuple[str, str], Any]:
        return self._rows(Q(pooled=True) | Q(tenant__in=self._tenants))

    def fetch(self, label: str, scope: str) -> BaselineState:
        found = self._likely.pop((label, scope), None) or self._rows(Q(label=label, tenant=scope))[label, scope]
        self.keys[label, scope] = found["id"]
        return BaselineState.load(stored.loads(found["state"]), found["learned"])

    def _rows(self, which: Q) -> dict[tuple[str, str], Any]:
        rows = Baseline.objects.filter(which, agent=self.agent)
        return {
            (row["label"], POOLED if row["pooled"] else row["tenant"]): row
            for row in rows.values("id", "label", "pooled", "tenant", "state", "learned")
        }


class Store:
    """Only what a stretch of items touches is loaded. `tenants` are those whose baselines it will probably need."""

    def __init__(self, agent: int, tenants: Collection[str] = ()) -> None:
        self.agent = agent
        self.unwatched_steps = 0
        self.ledger = StoredLedger(agent)
        self._baselines = _StoredBaselines(agent, tenants)
        self._watchers: dict[str, Watcher] = {}
        self._keys: dict[str, int | None] = dict(Watch.objects.filter(agent=agent).values_list("label", "pk"))
        self._episodes = AgentWatch.objects.filter(agent=agent).values_list("state", flat=True).first()

    def detector(self) -> Detector:
        detector = Detector.load(stored.loads(self._episodes) if self._episodes else {}, self.watcher, self.ledger)
        if not self._episodes:
            for label, state in Watch.objects.filter(agent=self.agent).order_by("pk").values_list("label", "state"):
                detector.episodes += [
                    LiveEpisode.of_one_step(label, one) for one in stored.loads(state).get("stories", ())
                ]
        return detector

    def watcher(self, label: str, declares: bool = False) -> Watcher | None:
        """None for a label past the limit."""
        if label not in self._watchers:
            if key := self._keys.get(label):
                saved = stored.loads(Watch.objects.values_list("state", flat=True).get(pk=key))
                self._watchers[label] = Watcher.load(saved, partial(self._baselines.fetch, label))
            elif label == OUTPUT or len(self._keys) < limits.STEPS * (1 + declares):
                self._keys[label], self._watchers[label] = None, Watcher()
            else:
                self.unwatched_steps += 1
        return self._watchers.get(label)

    def writes(self, detector: Detector) -> Writes:
        episodes = stored.versioned(detector)
        writes = Writes(self.agent, self.unwatched_steps, None if episodes == self._episodes else episodes)
        for label, watcher in self._watchers.items():
            named = {"agent_id": self.agent, "label": label}
            key = self._keys[label]
            writes.watches.append(({"id": key} if key else named) | {"state": stored.versioned(watcher)})
            for scope, baseline in watcher.changed.items():
                key = self._baselines.keys.get((label, scope))
                new = named | {"pooled": scope == POOLED, "tenant": "" if scope == POOLED else scope}
                writes.baselines.append(({"id": key} if key else new) | _columns(baseline))
        return writes


def _columns(baseline: BaselineState) -> dict[str, Any]:
    rates = baseline.rates
    levels = rates.levels if rates else {}
    columns = {
        "armed": rates is not None,
        "seen": baseline.seen,
        **{kind.column: levels.get(name, {}).get(TIGHT) for name, kind in MEASURES.items() if kind.column},
        "watched_fields": len(rates.fields) if rates else 0,
        "unwatched": rates.unwatched if rates else 0,
        "relearning": baseline.relearning,
        "state": stored.versioned(baseline),
    }
    return columns | ({"learned": stored.dumps(baseline.newly_learned)} if baseline.newly_learned else {})
