"""Workers inside users' own applications: the versions that they run, whether they are connected, and their leases."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from papayya.core.errors import Refused
from papayya.core.text import clip, identifier
from papayya.ledger import audit, locks
from papayya.ledger.models import Agent, AgentVersion, Project
from papayya.runner import agents, jobs, queue
from papayya.runner.models import WorkerLease

SILENCE = timedelta(seconds=30)  # after this, a worker no longer counts as connected
_NOTED_EVERY = timedelta(seconds=5)  # so that an idle worker's polls are mostly reads
Home = AgentVersion.Home


class Registered(NamedTuple):
    name: str
    version: str
    current_version: str


@transaction.atomic
def register(
    project: Project, declared: Sequence[dict[str, Any]], *, make_current: bool = False, actor: str
) -> list[Registered]:
    """Each of `declared` has `name`, `version` and its limits."""
    agents.check_names(declared)
    locks.lock_items(project)  # ingest creates agents and versions under the same lock
    return [_register(project, each, make_current, actor) for each in declared]


def _register(project: Project, declared: dict[str, Any], make_current: bool, actor: str) -> Registered:
    agent, _ = Agent.objects.get_or_create(project=project, name=declared["name"])
    version, _ = AgentVersion.objects.get_or_create(agent=agent, name=identifier(declared["version"], "version"))
    if version.home == Home.SERVER:
        message = f'Version {version} of "{agent}" is deployed on the server. Give the worker\'s code another version.'
        raise Refused(message, code="conflict", status=409)
    limits = {key: declared[key] for key in agents.LIMITS}
    AgentVersion.objects.filter(pk=version.pk).update(home=Home.WORKER, worker_seen_at=timezone.now(), **limits)
    if not version.home:
        audit.note(project, actor, "agent.register", agent.name, version=version.name)
    # A worker that restarts, or one that is started to re-drive on old code, must not change what --latest means.
    current = agent.current_version
    if make_current or current is None or (not version.home and version.pk > current.pk):
        agents.make_current(agent, version, actor=actor)
        current = version
    return Registered(agent.name, version.name, current.name)


def lease_waiting(
    project: Project, offered: Sequence[dict[str, Any]], seconds: float | None, capacity: int | None = None
) -> list[queue.Lease]:
    """Note that a worker is connected, and give it a lease on each of the `offered` versions that could use it."""
    versions = _registered(project, offered)
    for version in versions:
        _note_contact(version)
    waiting = jobs.waiting_versions(1, among=AgentVersion.objects.filter(pk__in=[v.pk for v in versions]))
    return [lease for pk in waiting if (lease := queue.Lease.take(pk, seconds, capacity))]


def find_lease(project: Project, token: uuid.UUID, seconds: float | None = None) -> queue.Lease:
    leases = WorkerLease.objects.filter(version__in=_versions(project), token=token)
    if (row := leases.select_related("version__agent__project").first()) is None:
        raise lost()
    _note_contact(row.version)
    return queue.Lease(row, seconds)


def lost() -> Refused:
    return Refused("The lease has ended, and its items are queued again. Take another.", code="lost", status=404)


def leave(project: Project, offered: Sequence[dict[str, Any]]) -> None:
    """Another worker of the same version shows itself again at its next poll."""
    for version in _registered(project, offered):
        AgentVersion.objects.filter(pk=version.pk).update(worker_seen_at=None)


def is_connected(version: AgentVersion) -> bool:
    return version.worker_seen_at is not None and timezone.now() - version.worker_seen_at < SILENCE


def unattended(project: Project, named: Iterable[tuple[str, str]]) -> list[str]:
    """A sentence for each (agent, version) that runs on a worker and has none connected."""
    return [
        f'No worker is connected for "{version.agent}" at version {version}, so its items wait. '
        "Start `papayya worker --app MODULE` on that code."
        for version in _named(project, set(named))
        if not is_connected(version)
    ]


def _versions(project: Project) -> QuerySet[AgentVersion]:
    return AgentVersion.objects.filter(agent__project=project, home=Home.WORKER)


def _named(project: Project, pairs: set[tuple[str, str]]) -> list[AgentVersion]:
    rows = _versions(project).filter(agent__name__in={a for a, _ in pairs}, name__in={v for _, v in pairs})
    return [row for row in rows.select_related("agent").order_by("pk") if (row.agent.name, row.name) in pairs]


def _registered(project: Project, offered: Sequence[dict[str, Any]]) -> list[AgentVersion]:
    pairs = {(identifier(each["name"], "agent"), identifier(each["version"], "version")) for each in offered}
    versions = _named(project, pairs)
    if unknown := pairs - {(version.agent.name, version.name) for version in versions}:
        agent, name = min(unknown)
        message = f'No worker has registered "{clip(agent, 80)}" at version {clip(name, 80)}. Start the worker again.'
        raise Refused(message, code="not_registered", status=409)
    return versions


def _note_contact(version: AgentVersion) -> None:
    now = timezone.now()
    if version.worker_seen_at is None or now - version.worker_seen_at > _NOTED_EVERY:
        AgentVersion.objects.filter(pk=version.pk).update(worker_seen_at=now)
