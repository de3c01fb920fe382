"""The terms that select items. The CLI's options, the API's schema and the admin's form are built from this list.

What each term selects is in `recovery/cohorts/filters.py`.
"""

from __future__ import annotations

from typing import Literal, NamedTuple

from papayya.core.feedback import FLAGGED_AT_ANY_OUTCOME
from papayya.core.messages import Message, term

OUTCOMES = ("not_ok", "any", "ok", "degraded", "failed")


class Term(NamedTuple):
    kind: Literal[
        "name", "reason", "id", "ids", "time", "word", "switch", "expression"
    ]  # in capitals, it is the option's metavar
    help: str
    label: str = ""  # of its field in the admin's form; a term with no label has no field there
    choices: tuple[str, ...] = ()


TERMS = {
    "where": Term("expression", 'Only items that meet it, at any outcome: output:~"sorry" tag.env:prod', "Where"),
    "agent": Term("name", "Only this agent's items.", "Agent"),
    "tenant": Term("name", "Only this tenant's items.", "Tenant"),
    "run": Term("id", "Only the items of this run.", "Run id"),
    "version": Term("name", "Only items that ran on this version.", "Version"),
    "model": Term("name", "Only items that this model answered.", "Model"),
    "reason": Term("reason", "Only items graded with this reason.", "Reason"),
    "ids": Term("ids", "Only the items with these ids, ours or yours. A query separates them with commas."),
    "since": Term("time", "From this time on: 2026-08-01, 2026-08-01T14:30+02:00, 24h. No zone is UTC.", "Since"),
    "until": Term("time", "Up to, and not including, this time.", "Until"),
    "outcome": Term("word", "not_ok (the default), any, ok, degraded or failed.", "Outcome", OUTCOMES),
    "include_triaged": Term("switch", "Admit acknowledged, dismissed and replayed items.", "Include triaged"),
    "flagged": Term("switch", "Only items that someone called bad or corrected.", "Only flagged items"),
    "probe": Term("id", "The items of a proposal that `pull --like` made."),
    "drift_episode": Term("id", "The items that moved in an episode of `drift list`."),
    "preview": Term("id", "The members of a preview that `pull` saved."),
    "case": Term("id", "The outstanding items of a case of `cases list`."),
}

# With one of these and no outcome, a read selects at any outcome and says so, and a release asks for the outcome.
AT_ANY_OUTCOME = {
    "flagged": FLAGGED_AT_ANY_OUTCOME,
    "where": Message("An expression selects items at any outcome. ", term("outcome"), " narrows it."),
}
