"""Canonical JSON sorts keys and drops the sign of zero, and an agent must be given back exactly what it was given."""

from __future__ import annotations

import math
from typing import Any

from papayya.core.jsontext import TAG

ORDER = "$order"
_NEGATIVE_ZERO = {TAG: "float", "value": "-0.0"}


def kept(value: Any) -> Any:
    """`value` in a form that survives canonical JSON: an object whose keys are not sorted lists them under ORDER."""
    if type(value) is list:
        return [kept(child) for child in value]
    if type(value) is not dict:
        return _NEGATIVE_ZERO if type(value) is float and value == 0 and math.copysign(1, value) < 0 else value
    keys = list(value)
    if ORDER in value:
        return {ORDER: keys, "values": [kept(child) for child in value.values()]}
    found = {key: kept(child) for key, child in value.items()}
    return found if keys == sorted(keys) else found | {ORDER: keys}


def restored(value: Any) -> Any:
    if type(value) is list:
        return [restored(child) for child in value]
    if type(value) is not dict:
        return value
    if value == _NEGATIVE_ZERO:
        return -0.0
    keys = value.get(ORDER, sorted(value))
    if ORDER in keys:
        return dict(zip(keys, restored(value["values"]), strict=True))
    return {key: restored(value[key]) for key in keys}
