"""What a project can change about the way its traces are read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db import transaction

from papayya.core.errors import Refused
from papayya.core.text import identifier
from papayya.intake.models import TraceIntake
from papayya.ledger import audit
from papayya.ledger.models import Project

SPAN_NAME = "span.name"  # a fallback that is no attribute: the name of the span that stands for the agent
TAG_PREFIX = "papayya.tag."
MOST_NAMES = 100
_ASSOCIATED = "traceloop.association.properties."


@dataclass(frozen=True)
class Rules:
    agent: Sequence[str] = (
        "gen_ai.workflow.name",
        "traceloop.workflow.name",
        "gen_ai.agent.name",
        "agent.name",
        "service.name",
    )
    agent_version: Sequence[str] = ("gen_ai.agent.version", "service.version")
    item_id: Sequence[str] = (
        f"{_ASSOCIATED}item_id",
        "gen_ai.conversation.id",
        "session.id",
        f"{_ASSOCIATED}session_id",
    )
    tenant: Sequence[str] = (
        "tenant.id",
        f"{_ASSOCIATED}tenant_id",
        "user.id",
        "enduser.id",
        f"{_ASSOCIATED}user_id",
        "gen_ai.user",
        "llm.user",
    )
    allow_empty: Sequence[str] = ()  # labels
    wait_for_root: bool = True

    @cached_property
    def sources(self) -> dict[str, Sequence[str]]:
        """For each name in a record, the attributes that may give it, best first."""
        return {
            "agent": ("papayya.agent", *self.agent),
            "agent_version": ("papayya.agent_version", *self.agent_version),
            "item_id": ("papayya.item_id", *self.item_id),
            "partition_key": ("papayya.tenant", "papayya.partition_key", *self.tenant),
        }

    @cached_property
    def naming(self) -> frozenset[str]:
        return frozenset(name for names in self.sources.values() for name in names)


def rules_of(project: Project) -> Rules:
    return Rules(**TraceIntake.objects.filter(project=project).values_list("rules", flat=True).first() or {})


@transaction.atomic
def change_rules(project: Project, changes: dict[str, Any], *, actor: str) -> None:
    """None puts a rule back to its default. Items that are stored already stay as they are."""
    row = TraceIntake.objects.select_for_update().get_or_create(project=project)[0]
    rules = dict(row.rules)
    for rule, value in changes.items():
        if type(value) is list:
            if len(value) > MOST_NAMES:
                raise Refused(f"{rule} lists {len(value):,} names. List at most {MOST_NAMES}.", field=rule)
            value = list(dict.fromkeys(identifier(name, f"A name in {rule}") for name in value))
        if value is None or (tuple(value) if type(value) is list else value) == getattr(Rules, rule):
            rules.pop(rule, None)
        else:
            rules[rule] = value
    if rules != row.rules:
        row.rules = rules
        row.save(update_fields=["rules"])
        audit.note(project, actor, "otlp.rules", project, rules=rules)
