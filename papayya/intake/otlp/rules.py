"""What a project can change about the way its traces are read."""

from __future__ import annotations

from typing import Any

from django.db import transaction

from papayya.core.errors import Refused
from papayya.core.text import identifier
from papayya.intake.models import TraceIntake
from papayya.ledger import audit
from papayya.ledger.models import Project
from papayya.sdk.traces.names import Rules

MOST_NAMES = 100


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
