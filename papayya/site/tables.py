"""The operation of an app's first migration."""

from __future__ import annotations

from typing import Any

from django.db import migrations
from django.db.migrations.operations.base import Operation


class CreateTables(Operation):
    """Creates each model that `operations` describe in its final form, in one step.

    Applied one by one, each would make Django rebuild every related model, which took half of a first start.
    """

    def __init__(self, *operations: Operation) -> None:
        self.operations = operations
        self.names = [each.name for each in operations if isinstance(each, migrations.CreateModel)]

    def state_forwards(self, app_label: str, state: Any) -> None:
        vars(state).pop("apps", None)  # the built models, a cached property
        for operation in self.operations:
            operation.state_forwards(app_label, state)

    def database_forwards(self, app_label: str, schema_editor: Any, from_state: Any, to_state: Any) -> None:
        for name in self.names:
            schema_editor.create_model(to_state.apps.get_model(app_label, name))

    def database_backwards(self, app_label: str, schema_editor: Any, from_state: Any, to_state: Any) -> None:
        for name in reversed(self.names):
            schema_editor.delete_model(from_state.apps.get_model(app_label, name))

    def describe(self) -> str:
        return f"Create {', '.join(self.names)}"
