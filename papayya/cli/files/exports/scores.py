"""Which of an export's scores become signals, and whether each is good or bad."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from papayya.cli.files.exports.fields import Score
from papayya.cli.files.formats.header import fold
from papayya.core import jsontext
from papayya.core.errors import Refused
from papayya.core.feedback import REASON_CHARS
from papayya.core.text import clip

_WORDS = {
    "good": "true yes good up thumbsup positive pass passed correct helpful like",
    "bad": "false no bad down thumbsdown negative fail failed incorrect wrong unhelpful dislike",
}
_VERDICTS = {word: verdict for verdict, words in _WORDS.items() for word in words.split()}


class Judging:
    def __init__(self, options: Sequence[str]) -> None:
        """Each option is `NAME`, or `NAME=BAD` with the highest number that is bad, or the labels that are."""
        self.wanted = {name.strip(): bad.strip() for name, _, bad in (option.partition("=") for option in options)}

    def signal(self, score: Score) -> dict[str, Any]:
        comment = f" {score.comment}" if score.comment else ""
        return {
            "item": score.trace,
            "verdict": self.verdict(score),
            "reason": f"{score.name}: {score.value}.{comment}"[:REASON_CHARS],
            "occurred_at": score.at,
            "external_id": f"papayya-score-{jsontext.digest([score.trace, score.id or score[1:4]])[:32]}",
        }

    def verdict(self, score: Score) -> str:
        bad = self.wanted[score.name]
        number, highest = _number(score.value), _number(bad) if bad else 0.5
        if highest is None:
            return "bad" if fold(score.value) in map(fold, bad.split(",")) else "good"
        if number is not None and (bad or -1 <= number <= 1):
            return "bad" if number <= highest else "good"
        if not bad and (verdict := _VERDICTS.get(fold(score.value))):
            return verdict
        what = "the highest number that is bad" if number is not None else "the labels that are bad"
        example = "2" if number is not None else "poor,unsafe"
        raise Refused(
            f'The score {clip(score.name, 40)} is "{clip(str(score.value), 40)}", which may be good or bad. '
            f"Give {what}, as in --score {clip(score.name, 40)}={example}.",
            code="unknown_score",
        )


def _number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return None
