"""Did running an item again help? `verify` and the release diff ask the same function, and name its answers apart."""

from __future__ import annotations

from typing import Any, NamedTuple, TypedDict

from papayya.core import jsontext
from papayya.core.conditions import Condition
from papayya.core.grading import OK, Grade
from papayya.core.history import lacks_history
from papayya.core.record import Record, holder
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
    flagged_output: str  # `jsontext.digest` of the output that a person called wrong
    corrected_output: str  # the digest of the output that they gave instead
    healthy: bool  # a guard: the item did not show the signs, and must not begin to


class Judgement(NamedTuple):
    verdict: str
    reason: str


def judge(
    before: str, symptom: Symptom | None, record: Record, after: Grade, original: Record | None = None
) -> Judgement:
    """Judge `record`, graded `after`, as a new attempt at the item `original`, whose outcome was `before`."""
    found = _by_symptom(before, symptom, record, after)
    if found.verdict == FIXED and original and lacks_history(original, record):
        return Judgement(NO_VERDICT, "the original call carried earlier turns of a conversation, which this one lacked")
    return found


def _by_symptom(before: str, symptom: Symptom | None, record: Record, after: Grade) -> Judgement:
    symptom = symptom or {}
    was_bad = before != OK or (bool(symptom) and not symptom.get("healthy"))
    signs = symptom.get("signs", [])
    for sign in signs:
        condition = Condition.parse(sign["condition"])
        if any(step.label == sign["label"] and condition.holds(step) for step in after.steps):
            return Judgement(STILL_NOT_OK if was_bad else NEWLY_BROKEN, sign["condition"])
    if not after.ok:
        return Judgement(STILL_NOT_OK if was_bad else NEWLY_BROKEN, after.reason)
    flag = _judge_flag(symptom, holder(record["steps"], -1).get("output")) if "flagged_output" in symptom else None
    if flag and flag.verdict == STILL_NOT_OK:
        return flag
    if not was_bad:
        return Judgement(STILL_OK, "")
    ran = {step.label for step in after.steps if step.size is not None}
    if absent := next((sign["label"] for sign in signs if sign["label"] not in ran), None):
        return Judgement(NO_VERDICT, f'the "{absent}" step, which showed the symptom, gave no answer to judge')
    return flag or Judgement(FIXED, "")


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
