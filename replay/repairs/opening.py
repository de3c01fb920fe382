"""Opening an incident on recorded items, or on a stretch of an integration's timeline."""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import Min, QuerySet

from papayya.core import jsontext
from papayya.core.errors import Refused
from papayya.core.messages import Message, term
from papayya.core.record import Record, holder, input_problem
from papayya.core.repair.contracts import Contract
from papayya.core.repair.payload_shapes import shape_of
from papayya.core.text import counted, identifier, suggestion
from papayya.ledger.models import Agent, Item, ItemRecord, Shape
from recovery.cohorts.selection import Cohort, visible_items
from replay.repairs import evidence, integrations
from replay.repairs.models import Incident, Integration
from replay.repairs.observations import Receipt, Sighting, keep_failing, keep_healthy

MOST_ITEMS = 20_000
HEALTHY_ITEMS = 1_000


def open_on_cohort(cohort: Cohort, name: str, step: str = "", *, actor: str, data_keys: Sequence[str] = ()) -> Incident:
    """The payloads are the items' inputs, or the outputs of their `step`. Opening approves them as evidence.

    An integration with no expected shape learns one from the agent's last ok items before the cohort. Any
    `data_keys` are declared first.
    """
    items = cohort.items.filter(state=Item.State.FINISHED)
    agent = _agent_of(items, step)
    known = cohort.project.integrations.filter(name=identifier(name, "integration")).first()
    before = known.contract if known else Contract()
    reader = _Reader(replace(before, data_keys=list(dict.fromkeys([*before.data_keys, *data_keys]))), step)
    failing = list(reader.sightings(items, accepted=False))
    unread = reader.unread
    healthy = [] if known and known.expected else list(reader.sightings(_healthy(cohort, agent, items), accepted=True))
    where = f'the output of "{step}"' if step else "the input"
    with transaction.atomic():
        if (integration := integrations.locked_or_new(cohort.project, name)).contract != before:
            raise Refused(f'What "{name}" declares changed meanwhile. Open the incident again.', status=409)
        if reader.contract != before:
            integration = integrations.declare(cohort.project, name, actor=actor, data_keys=reader.contract.data_keys)
        receipt = Receipt(integration)
        keep_healthy(integration, healthy, actor, receipt)
        if not (departing := keep_failing(integration, failing, actor, receipt)):
            raise Refused(
                f"There is nothing to repair in {where}: {counted(len(failing), 'payload')} had the expected shape"
                f"{f', and {unread:,} were not recorded whole' if unread else ''}. Try another step, or the input.",
                code="no_shape_change",
                status=409,
            )
        incident = evidence.link(integration, departing, actor=actor, agent=agent, step=step)
        left_out = {"had the expected shape": receipt.matching, "had not been recorded whole": unread}
        incident.notes = [f"Left out: {counted(n, 'payload')} that {why}." for why, n in left_out.items() if n]
        incident.episode = incident.episode or cohort.terms.get("drift_episode")
        incident.save(update_fields=["notes", "episode"])
    return incident


@transaction.atomic
def open_on_timeline(
    integration: Integration, since: datetime | None, until: datetime | None, *, actor: str
) -> Incident:
    integrations.expected_of(integration)
    incident = evidence.open_incident(integration, actor, has_snapshot=False, since=since, until=until)
    if not evidence.observations_of(incident).exists():
        message = f'"{integration}" has no failing observation in that time. Send some first, or widen it.'
        raise Refused(message, code="no_evidence", status=409)
    return incident


def steps_of(agents: Any) -> list[str]:
    return sorted(Shape.objects.filter(agent__in=agents).values_list("label", flat=True).order_by().distinct()[:200])


def _agent_of(items: QuerySet[Item], step: str) -> Agent:
    agents = list(Agent.objects.filter(pk__in=items.values("agent"))[:2])
    if len(agents) != 1:
        problem = Message("items of several agents. Add ", term("agent")) if agents else "no finished item. Widen it"
        raise Refused(Message("The selection holds ", problem, "."), code="bad_selection")
    if (total := items.count()) > MOST_ITEMS:
        message = f"The selection holds {total:,} items, and an incident opens on {MOST_ITEMS:,}. Narrow it by time."
        raise Refused(message, code="too_large", limit=MOST_ITEMS, total=total)
    if step and not agents[0].shapes.filter(label=identifier(step, "step")).exists():
        labels = steps_of(agents)
        hint = suggestion(step, labels) or f" Its steps are: {', '.join(labels)}."
        raise Refused(f'"{agents[0].name}" has no step "{step}".{hint}', code="unknown_step")
    return agents[0]


def _healthy(cohort: Cohort, agent: Agent, items: QuerySet[Item]) -> QuerySet[Item]:
    """Earlier items come first, since one that is graded ok may already carry the change."""
    ok = visible_items(cohort.project).filter(agent=agent, outcome=Item.Outcome.OK).exclude(origin=Item.Origin.RELEASE)
    before = ok.filter(sequence__lt=items.aggregate(first=Min("sequence"))["first"])
    chosen = before if before.exists() else ok.exclude(pk__in=items.values("pk"))
    return Item.objects.filter(pk__in=list(chosen.order_by("-sequence").values_list("pk", flat=True)[:HEALTHY_ITEMS]))


class _Reader:
    def __init__(self, contract: Contract, step: str) -> None:
        self.contract, self.step = contract, step
        self.unread = 0
        self.shapes: dict[str, Any] = {}

    def sightings(self, items: QuerySet[Item], *, accepted: bool) -> Iterator[Sighting]:
        data_paths = self.contract.data_paths
        records = ItemRecord.objects.filter(item__in=items.values("pk")).select_related("item").order_by("item")
        for stored in records.iterator(100):
            payloads = self._payloads(stored.load())
            self.unread += not payloads
            for place, payload in payloads.items():
                try:
                    shape = shape_of(payload, data_paths)
                except Refused:
                    self.unread += 1
                    continue
                yield Sighting(
                    self.shapes.setdefault(jsontext.digest(shape), shape),
                    accepted,
                    id=uuid.uuid5(stored.item.uuid, f"{place} {accepted}"),
                    object_type=self.contract.object_type_of(payload),
                    observed_at=stored.item.created_at,
                    item=stored.pk,
                )

    def _payloads(self, record: Record) -> dict[str | int, Any]:
        """A value that was cut or redacted no longer has its own shape."""
        if not self.step:
            return {} if input_problem(record) not in ("", "lossy") else {"input": record.get("input")}
        steps = record["steps"]
        held = {n: holder(steps, n) for n, step in enumerate(steps) if step["label"] == self.step}
        return {n: s["output"] for n, s in held.items() if "output" in s and s.get("output_loss", "lossy") == "lossy"}
