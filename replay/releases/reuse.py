"""What a re-drive takes from its source's record: model answers that are paid for already, and effects' results."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from django.db.models import Q, QuerySet

from papayya.core.answers import answer_at
from papayya.core.expressions.document import searched_nodes
from papayya.core.expressions.terms import Meets, Term, Value
from papayya.core.expressions.tree import terms_of
from papayya.core.facts import Facts
from papayya.core.grading import OK, grade
from papayya.core.record import OUTPUT, Record, Step, is_model_call
from papayya.core.verdicts import Symptom, symptoms_of
from papayya.ledger.costs.prices import Pricer
from papayya.sdk.work import Work
from replay.releases.models import Member, Release


def prepare(works: Mapping[int, Work], sources: Mapping[int, Record], **signal: Any) -> None:
    """Add to claimed re-drives, by key, what their releases ask for."""
    for pk, own, shared, reuse, effects in _asking().filter(redrive__among=works):
        work, source = works[pk], sources[pk]
        if checks := (own or shared or {}).get("checks"):
            work["checks"] = list(checks)
        work["recorded"] = reusable(source, own or shared) if reuse else []
        if reuse:
            work["answers"] = "recorded_or_live"
        if effects == Release.Effects.DEFER:
            work["effects"] = "skip"
            for kind in ("effect", "tool"):  # a tool may have been declared an effect since it was recorded
                work["recorded"] += _sound(source, own or shared, kind, besides=work["recorded"])


@cache  # building this query takes longer than running it
def _asking() -> QuerySet[Member, tuple[Any, ...]]:
    asks = Q(release__reuse_recorded=True) | Q(release__effects=Release.Effects.DEFER)
    asks |= Q(symptom__has_key="checks") | Q(release__preview__symptom__has_key="checks")
    columns = ("redrive", "symptom", "release__preview__symptom", "release__reuse_recorded", "release__effects")
    return Member.objects.filter(asks).values_list(*columns)


def reusable(source: Record, symptom: Symptom | None) -> list[Step]:
    """Model calls alone: an external step reads the world, and a re-drive must see it as it is now."""
    return _sound(source, symptom, "llm", besides=[])


def savings(record: Record, pricer: Pricer) -> dict[str, Any]:
    """A member's columns for the model calls that its re-drive did not make."""
    costs = [pricer.cost(step["llm"]) for step in record["steps"] if step.get("reused") and is_model_call(step)]
    priced = [cost for cost in costs if cost is not None]
    return {"reused": len(costs), "saved": sum(priced) if priced else None, "saved_unpriced": len(costs) - len(priced)}


def _sound(source: Record, symptom: Symptom | None, kind: str, besides: list[Step]) -> list[Step]:
    """The steps that have the key `kind`, and are not at fault themselves or within; with the steps inside them."""
    steps: list[Any] = source["steps"]
    at_fault, taken = _at_fault(source, symptom or {}), set(map(id, besides))
    tainted, kept, inside = set(), [], set()
    for position, step in enumerate(steps):  # a step ends, and so is listed, before the one that it ran in
        if position in at_fault or _number(step, "number") in tainted:
            at_fault.add(position)
            tainted.add(_number(step, "parent") or -1)
    for position, step in reversed(list(enumerate(steps))):
        if _number(step, "parent") in inside or (kind in step and position not in at_fault):
            inside.add(_number(step, "number") or -1)
            if id(step) not in taken:
                kept.append(step)
    return kept[::-1]


def _at_fault(source: Record, symptom: Symptom) -> set[int]:
    steps: list[Any] = source["steps"]
    terms = [term for test in symptoms_of(symptom, source).values() for term in terms_of(test) if not term.narrows]
    found = {
        position
        for position, facts in enumerate(grade(source).steps)
        if facts.outcome != OK
        or steps[position].get("stream", "complete") != "complete"
        or any(_shows(term, source, position, facts) for term in terms)
    }
    if "checks" in symptom:  # nothing says which model call a check objects to
        found.update(at for at, step in enumerate(steps) if "llm" in step)
    if "flagged_output" in symptom:
        found.add(len(steps) - 1)
    found |= {position - 1 for position in found if steps[position].get("echo")}
    return found | {
        at for at, step in enumerate(steps) if "wire" in step and any(_passes_on(steps[p], step) for p in found)
    }


def _passes_on(step: dict[str, Any], call: dict[str, Any]) -> bool:
    """Whether a step is the LLM step around a call that `instrument()` recorded, or repeats that call's answer."""
    if "llm" in step and _number(step, "number") == (_number(call, "parent") or -1):
        return True
    return "output" in step and step["output"] == call.get("llm", {}).get("answer", call)


def _shows(term: Term, source: Record, position: int, facts: Facts) -> bool:
    """A phrase that is wrong in the output is also wrong in the model's reply that it was taken from."""
    if isinstance(term, Meets):
        return term.label == facts.label and term.condition.holds(facts)
    if isinstance(term, Value) and term.label != facts.label and (answer := answer_at(source["steps"], position)):
        return type(term.operand) is str and any(map(replace(term, path=()).matches, searched_nodes(answer)))
    return getattr(term, "label", OUTPUT) == facts.label


def _number(step: dict[str, Any], key: str) -> int:
    """Only the SDK numbers its steps; other senders may use these keys for anything."""
    return step[key] if type(step.get(key)) is int else 0
