"""Deploying and archiving. Nothing here imports the code that it stores."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from django.db import transaction
from django.utils import timezone

from papayya.core.errors import Refused
from papayya.core.text import identifier
from papayya.ledger import audit, locks
from papayya.ledger.lookup import find_agent
from papayya.ledger.models import Agent, AgentVersion, Bundle, Deployment, Project
from papayya.sdk.bundle.archive import digest_of, version_name

LIMITS = ("concurrency", "max_duration_seconds")


class Deployed(NamedTuple):
    name: str
    version: str
    previous_version: str | None


def deploy(
    project: Project, archive: bytes, entry: str, agents: Sequence[dict[str, Any]], *, actor: str
) -> list[Deployed]:
    """Make `archive` the current version of each of `agents`, which have `name` and their limits."""
    check_names(agents)
    digest = digest_of(archive, entry)
    with transaction.atomic():
        locks.lock_items(project)  # ingest creates agents and versions under the same lock
        bundles = Bundle.objects.defer("archive")
        stored, _ = bundles.get_or_create(project=project, digest=digest, defaults={"archive": archive})
        return [_deploy(project, stored, entry, declared, actor) for declared in agents]


def check_names(agents: Sequence[dict[str, Any]]) -> None:
    names = [identifier(declared["name"], "agent") for declared in agents]
    if len(set(names)) < len(names):
        raise Refused("Two of the agents have the same name. Give each its own.")


def make_current(agent: Agent, version: AgentVersion, *, actor: str) -> None:
    if agent.current_version != version or agent.archived_at:
        Agent.objects.filter(pk=agent.pk).update(current_version=version, archived_at=None)
        Deployment.objects.create(version=version)
        audit.note(agent.project, actor, "agent.deploy", agent.name, version=version.name)


def _deploy(project: Project, stored: Bundle, entry: str, declared: dict[str, Any], actor: str) -> Deployed:
    agent, _ = Agent.objects.get_or_create(project=project, name=declared["name"])
    version, _ = AgentVersion.objects.get_or_create(agent=agent, name=version_name(stored.digest))
    if version.home and version.bundle_id != stored.pk:
        message = f'"{agent}" already has other code as version {version}. Change any file and deploy again.'
        raise Refused(message, code="conflict", status=409)
    limits = {key: declared[key] for key in LIMITS}
    AgentVersion.objects.filter(pk=version.pk).update(
        home=AgentVersion.Home.SERVER, bundle=stored, entry=entry, **limits
    )
    previous = agent.current_version
    make_current(agent, version, actor=actor)
    return Deployed(agent.name, version.name, previous.name if previous else None)


@transaction.atomic
def archive(project: Project, name: str, *, actor: str) -> Agent:
    """The agent takes no new run or release until it is deployed again. Its items stay, and queued ones still run."""
    agent = find_agent(project, name)
    if Agent.objects.filter(pk=agent.pk, archived_at=None).update(archived_at=timezone.now()):
        audit.note(project, actor, "agent.archive", agent.name)
    return agent
