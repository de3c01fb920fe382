"""Agents, versions and runs come into being when a record first names them. That takes `locks.lock_items`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

from django.db.models import Model

from papayya.core.record import Record
from papayya.ledger import bulk, locks
from papayya.ledger.models import Agent, AgentVersion, Project, Run

Key = TypeVar("Key")


def columns_for(project: Project, records: Sequence[Record], origin: str) -> list[dict[str, Any]]:
    """Each record's `agent_id`, `version_id` and `run_id`."""
    names = {record["agent"] for record in records}
    agents = _ensure(
        project,
        Agent,
        names,
        lambda: dict(Agent.objects.filter(project=project, name__in=names).values_list("name", "pk")),
        lambda name: {"project_id": project.pk, "name": name},
    )
    pairs = {(agents[record["agent"]], name) for record in records if (name := record.get("agent_version"))}
    rows = AgentVersion.objects.filter(agent__in=agents.values(), name__in={name for _, name in pairs})
    versions: dict[Any, int] = _ensure(
        project,
        AgentVersion,
        pairs,
        lambda: {(agent, name): pk for agent, name, pk in rows.values_list("agent", "name", "pk")},
        lambda pair: {"agent_id": pair[0], "name": pair[1]},
    )
    ids = {run for record in records if (run := record.get("run"))}
    runs: dict[Any, int] = _ensure(
        project,
        Run,
        ids,
        lambda: {str(id): pk for id, pk in Run.objects.filter(project=project, uuid__in=ids).values_list("uuid", "pk")},
        lambda id: {"project_id": project.pk, "uuid": id, "origin": origin},
    )
    return [
        {
            "agent_id": agents[record["agent"]],
            "version_id": versions.get((agents[record["agent"]], record.get("agent_version"))),
            "run_id": runs.get(record.get("run")),
        }
        for record in records
    ]


def _ensure(
    project: Project,
    model: type[Model],
    wanted: Collection[Key],
    find: Callable[[], dict[Key, int]],
    row: Callable[[Key], Any],
) -> dict[Key, int]:
    found = find() if wanted else {}
    if any(key not in found for key in wanted):
        locks.lock_items(project)
        found = find()
    if missing := [row(key) for key in wanted if key not in found]:
        bulk.insert_rows(model, missing)
        return find()
    return found
