"""The adapter file: an approved repair, as it goes into the user's repository."""

from __future__ import annotations

import json
from typing import Any

from papayya.core.errors import Refused
from papayya.core.repair.vocabulary import VOCABULARY, Operation, operations_of, version_of

ADAPTER_VERSION = 1


def adapter_text(operations: list[Operation], *, integration: str, proposal: str, dataset: str) -> str:
    """One operation a line, for whoever reviews the change."""
    head = {
        "papayya_adapter_version": ADAPTER_VERSION,
        "integration": integration,
        "version": version_of(operations),
        "proposal": proposal,
        "dataset": dataset,
        "vocabulary": VOCABULARY,
    }
    lines = ",\n".join(f"    {json.dumps(operation)}" for operation in operations)
    return f'{json.dumps(head, indent=2)[:-2]},\n  "operations": [\n{lines}\n  ]\n}}\n'


def read_adapter(document: Any) -> list[Operation]:
    if type(document) is not dict or "papayya_adapter_version" not in document:
        raise Refused("This is not an adapter. `papayya repair adapter INTEGRATION` writes one.", code="bad_adapter")
    if document["papayya_adapter_version"] != ADAPTER_VERSION:
        raise Refused("This adapter was written by a newer Papayya. Upgrade the SDK.", code="bad_adapter")
    operations = operations_of(document)
    if document.get("version") != version_of(operations):
        raise Refused(
            "The adapter's operations were changed after approval. Fetch it again, or prove the change with "
            "`papayya repair propose INCIDENT --candidate FILE`.",
            code="bad_adapter",
        )
    return operations
