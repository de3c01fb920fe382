"""Did running an item again help? `verify` and the release diff ask the same function, and name its answers apart."""

from __future__ import annotations

from typing import Any, NamedTuple, TypedDict

from papayya.core import jsontext
from papayya.core.conditions import Condition
from papayya.core.expressions.syntax import parse
from papayya.core.expressions.terms import Found, Meets, Subject
from papayya.core.expressions.tree import Expression, holds, symptom_in, terms_of
from papayya.core.facts import ItemFacts
from papayya.core.findings import ERROR, FOUND, UNREADABLE, findings_of
from papayya.core.grading import OK, Grade
from papayya.core.history import lacks_history
from papayya.core.record import OUTPUT, Record, holder, output_of
from papayya.core.values import plain

FIXED, STILL_NOT_OK, NEWLY_BROKEN, STILL_OK, NO_VERDICT = (
    "fixed",
    "still_not_ok",
    "newly_broken",
    "still_ok",
    "no_verdict",
)
IN_A_RELEASE = {FIXED: "recovered", NO_VERDICT: "needs_review"}


class Sign(TypedDict):
    label: str
    condition: str


class Symptom(TypedDict, total=False):
    """Why an item was selected, when its outcome alone does not say."""

    signs: list[Sign]  # any one of them selects
    where: str  # an expression
    checks: dict[str, str]  # the version of each check that it names
    flagged_output: str  # `jsontext.digest` of the output that a person called wrong
    corrected_output: str  # the digest of the output that they gave instead
    healthy: bool  # a guard: the item did not show the signs, and must not begin to


class Judgement(NamedTuple):
    verdict: str
    reason: str


def judge(
    before: str,
    symptom: Symptom | None,
    record: Record,
    after: Grade,
    original: Record | None = None,
    *,
    cost: int | None = None,
) -> Judgement:
    """Judge `record`, graded `after`, as a new attempt at the item `original`, whose outcome was `before`."""
    # An attempt that was given recorded answers has not shown what it would cost, or how long it would take.
    is_live = not any(step.get("reused") for step in record["steps"])
    facts = ItemFacts(after.steps, *((cost, record.get("duration_ms")) if is_live else ()))
    found = _by_symptom(before, symptom or {}, Subject(record, facts), after, original)
    if found.verdict == FIXED and original and lacks_history(original, record):
        return Judgement(NO_VERDICT, "the original call carried earlier turns of a conversation, which this one lacked")
    return found


def symptoms_of(symptom: Symptom | None, original: Record | None = None) -> dict[str, Expression]:
    """All that must not hold of a new attempt at `original`, each under the name that a verdict gives it."""
    symptom = symptom or Symptom()
    tests: dict[str, Expression] = {}
    for sign in symptom.get("signs", []):
        name = sign["condition"] if sign["condition"] not in tests else f"{sign['condition']} ({sign['label']})"
        tests[name] = Meets(sign["label"], Condition.parse(sign["condition"]))
    if "where" in symptom and (rest := symptom_in(parse(symptom["where"]), original and Subject(original))):
        tests[str(rest)] = rest
    return tests


def _by_symptom(before: str, symptom: Symptom, attempt: Subject, after: Grade, original: Record | None) -> Judgement:
    tests, steps = symptoms_of(symptom, original), attempt.record["steps"]
    # An expression may have selected the item for its tags alone, and then there was nothing to fix.
    showed = "flagged_output" in symptom or "signs" in symptom
    showed = showed or any(not original or holds(test, Subject(original)) is not False for test in tests.values())
    was_bad = before != OK or (showed and not symptom.get("healthy"))
    results = {name: holds(test, attempt) for name, test in tests.items()}
    if remaining := next((name for name, result in results.items() if result), None):
        return Judgement(STILL_NOT_OK if was_bad else NEWLY_BROKEN, remaining + _said(tests[remaining], attempt, FOUND))
    if not after.ok:
        return Judgement(STILL_NOT_OK if was_bad else NEWLY_BROKEN, after.reason)
    flag = _judge_flag(symptom, holder(steps, -1).get("output")) if "flagged_output" in symptom else None
    if flag and flag.verdict == STILL_NOT_OK:
        return flag
    if not was_bad:
        return Judgement(STILL_OK, "")
    ran = {step.label for step in after.steps if step.size is not None}
    for label in (getattr(term, "label", OUTPUT) for test in tests.values() for term in terms_of(test)):
        if label not in ran and (not original or any(step["label"] == label for step in original["steps"])):
            return Judgement(NO_VERDICT, f'the "{label}" step, which showed the symptom, gave no answer to judge')
    if unknown := next((name for name, result in results.items() if result is None), None):
        return Judgement(
            NO_VERDICT,
            f"it is not known whether {unknown} still holds{_said(tests[unknown], attempt, ERROR, UNREADABLE)}",
        )
    return flag or Judgement(FIXED, "")


def _said(test: Expression, attempt: Subject, *results: str) -> str:
    """What the checks in an expression had to say."""
    findings = findings_of(attempt.record)
    named = (findings[term.name] for term in terms_of(test) if isinstance(term, Found) and term.name in findings)
    return "".join(f": {finding.get('reason', '')}" for finding in named if finding["result"] in results)


def edited_checks(symptom: Symptom | None, attempt: Record) -> list[str]:
    """The names of those that judged the attempt in another version than the one that selected the item."""
    versions = (symptom or {}).get("checks", {})
    return [
        name
        for name, one in findings_of(attempt).items()
        if one.get("version", versions.get(name)) != versions.get(name)
    ]


def is_as_corrected(symptom: Symptom | None, attempt: Record) -> bool:
    """A person has said that this very output is right."""
    correction = (symptom or {}).get("corrected_output")
    return correction is not None and correction == output_digest(output_of(attempt))


def output_digest(output: Any) -> str:
    """Without its types: a person's correction is plain JSON, and an agent may return a dataclass."""
    return jsontext.digest(plain(output))


def _judge_flag(symptom: Symptom, output: Any) -> Judgement:
    digest = output_digest(output)
    if digest == symptom.get("corrected_output"):
        return Judgement(FIXED, "")
    if digest == symptom["flagged_output"]:
        return Judgement(STILL_NOT_OK, "the same output as the one that was flagged")
    return Judgement(NO_VERDICT, "the output differs from the flagged one, and only a person can say if it is right")
