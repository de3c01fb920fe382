"""An integration's expected shape, and what it declares."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import asdict, replace
from functools import reduce
from typing import Any

from django.db import transaction

from papayya.core import jsontext
from papayya.core.errors import Refused
from papayya.core.repair import schemas
from papayya.core.repair.addresses import parse
from papayya.core.repair.given import read_schema
from papayya.core.repair.payload_shapes import MOST_VALUES, Shape
from papayya.core.text import identifier, suggestion
from papayya.ledger import audit
from papayya.ledger.models import Project
from replay.repairs import erasing
from replay.repairs.models import Integration


def lock(integration: Integration) -> Integration:
    """Needs a transaction. Returns the fresh row."""
    return Integration.objects.select_for_update(no_key=True).get(pk=integration.pk)


def locked_or_new(project: Project, name: str) -> Integration:
    return lock(Integration.objects.get_or_create(project=project, name=identifier(name, "integration"))[0])


@transaction.atomic
def declare(project: Project, name: str, *, actor: str, forget_healthy: bool = False, **given: Any) -> Integration:
    """Change what is `given`: `schema`, or a field of the contract. Data keys that were stored are erased."""
    integration = locked_or_new(project, name)
    changed = sorted(given)
    if "schema" in given:
        schema = given.pop("schema")
        integration.given = "" if schema is None else jsontext.dumps(read_schema(schema))
    if forget_healthy:
        integration.observations.filter(accepted=True).delete()
        integration.learned, integration.learned_from = "", 0
    contract = replace(integration.contract, **given)
    contract.check()
    if text := integration.given or integration.learned:
        _check_known(sorted(set(contract.optional) - set(integration.contract.optional)), json.loads(text))
    integration.declared = asdict(contract)
    if contract.data_keys:
        erasing.erase_keys(integration, actor=actor)
    integration.save()
    integration.observations.exclude(replayed_with=None).update(replayed_with=None)  # the rules may have changed
    audit.note(project, actor, "integration.declare", integration, changed=changed, forgot=forget_healthy)
    return integration


def learn(integration: Integration, shapes: Iterable[Shape], count: int) -> None:
    """Widen the expected shape of a locked integration to hold these healthy ones, from `count` payloads."""
    known = [json.loads(integration.learned)] if integration.learned else []
    if known := known + [schemas.schema_of(shape) for shape in shapes]:
        integration.learned = jsontext.dumps(reduce(schemas.merge, known))
        if integration.learned.count('{"type"') > 2 * MOST_VALUES:
            raise Refused(
                f"The expected shape would have over {2 * MOST_VALUES:,} paths, so some keys must be data. "
                "Name their objects with `papayya repair declare --forget-healthy --data-keys PATH`.",
                code="too_large",
            )
        integration.learned_from += count
        integration.save(update_fields=["learned", "learned_from"])


def expected_of(integration: Integration) -> schemas.Schema:
    if (expected := integration.expected) is None:
        raise Refused(
            f'"{integration}" has no expected shape to compare with. Give it approved healthy payloads '
            "(`papayya repair observe --healthy FILE`) or a JSON Schema (`papayya repair declare --schema FILE`).",
            code="no_expected_shape",
            status=409,
        )
    return expected


def _check_known(paths: Iterable[str], schema: schemas.Schema) -> None:
    for text in paths:
        path = parse(text)
        fields = (schemas.schema_at(schema, path[:-1]) or {}).get("properties", {})
        if not path or path[-1] not in fields:
            hint = suggestion(str(path[-1]), fields) if path else ""
            raise Refused(f"The expected shape has no field {text}, so it cannot be optional.{hint}", code="bad_path")
