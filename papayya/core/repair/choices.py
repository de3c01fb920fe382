"""A person's word on where an expected path comes from: `{"$.name": "$.full_name"}`, or with a table of values,
`{"$.status": {"from": "$.active", "values": [[true, "active"], [false, "closed"]]}}`."""

from __future__ import annotations

from typing import Any

from papayya.core.errors import Refused
from papayya.core.repair.addresses import parse, spell
from papayya.core.repair.vocabulary import MOST_OPERATIONS, pairs_of

CHOSEN = "a person's choice"
Choices = dict[str, dict[str, Any]]


def updated(choices: Choices, given: Any) -> Choices:
    """`choices` with those that are `given`, of which a null withdraws one."""
    if type(given) is not dict or len(given) > MOST_OPERATIONS:
        raise Refused('The choices must be a JSON object, such as {"$.name": "$.full_name"}.', code="bad_choice")
    choices = dict(choices)
    for text, choice in given.items():
        path = spell(parse(text))
        choices.pop(path, None)
        if choice is None:
            continue
        choice = choice if type(choice) is dict else {"from": choice}
        if not choice or not choice.keys() <= {"from", "values"}:
            raise Refused(f'The choice for {path} takes "from", "values", or both.', code="bad_choice")
        table = {"values": pairs_of(choice["values"])} if "values" in choice else {}
        choices[path] = {"from": spell(parse(choice.get("from", path)))} | table
    return dict(sorted(choices.items()))
