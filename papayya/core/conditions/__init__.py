"""The kinds of condition, one subject to a module. Each module here is loaded, so a new kind needs no entry in a list.

Their SQL forms are in `papayya.ledger.matching`, and a property test holds the two equal.
"""

from importlib import import_module
from pkgutil import iter_modules

from papayya.core.conditions.base import (
    KINDS,
    Condition,
    Example,
    FieldCondition,
    ItemCondition,
    MarkCondition,
    Threshold,
    kinds,
    outcomes_of,
)

__all__ = [
    "KINDS",
    "Condition",
    "Example",
    "FieldCondition",
    "ItemCondition",
    "MarkCondition",
    "Threshold",
    "kinds",
    "outcomes_of",
]

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
