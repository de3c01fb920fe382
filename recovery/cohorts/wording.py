"""Reasons, symptoms and selections as sentences."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from papayya.core.conditions import Condition
from papayya.core.expressions.syntax import parse
from papayya.core.expressions.tree import sentence
from papayya.core.verdicts import Sign, Symptom
from papayya.site.admin.display import term_value

_REASONS = {
    "llm_stop_reason:length": "The model was cut off at its token limit.",
    "llm_stop_reason:content_filter": "The provider's content filter stopped the answer.",
    "llm_stop_reason:refusal": "The model refused.",
    "llm_stop_reason:error": "The provider ended the answer with an error.",
    "conservation:count_short": "Fewer elements came back than were expected.",
    "conservation:count_over": "More elements came back than were expected.",
    "conservation:coverage": "Some of the expected ids are not accounted for.",
    "conservation:field:": 'The declared field "{}" has no value.',
    "empty_": "The result is empty.",
    "degenerate_embedding": "The embedding carries no information.",
    "user:": "One of your own checks objected.",
}
_PHRASES = {
    "where": "where {}",
    "picked": "picked in triage",
    "flagged": "flagged",
    "include_triaged": "triaged included",
    "probe": "by example",
    "drift_episode": "drift episode {:.8}",
    "again": "again, after release {:.8}",
    "preview": "from preview {:.8}",
    "case": "case {:.8}",
    "ids": "listed ids",
}


def explained(reason: str) -> str:
    return next((text.format(reason[len(start) :]) for start, text in _REASONS.items() if reason.startswith(start)), "")


def sign_sentence(sign: Sign) -> str:
    return f'the "{sign["label"]}" step {Condition.parse(sign["condition"]).sentence()}'


def symptom_sentence(symptom: Symptom | None) -> str:
    if symptom and "where" in symptom:
        return sentence(parse(symptom["where"]))
    signs = (symptom or {}).get("signs", [])
    return sign_sentence(signs[0]) + ", or a related condition holds" * (len(signs) > 1) if signs else ""


def terms_in_words(terms: Mapping[str, Any]) -> str:
    implied = ("outcome", "include_triaged") if terms.keys() & {"picked", "again"} else ()
    phrases = [
        _PHRASES.get(name, name + " {}").format(term_value(name, value))
        for name, value in terms.items()
        if name not in implied
    ]
    return ", ".join(phrases) or "everything that is not ok"
