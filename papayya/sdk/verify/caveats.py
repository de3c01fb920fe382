"""What a pass does not prove: it may be luck, or there may have been little to compare with."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from papayya.core.doubts import luck
from papayya.core.doubts.profiles import FEWEST_HEALTHY
from papayya.core.errors import Refused
from papayya.core.record import input_problem
from papayya.core.text import counted
from papayya.core.verdicts import STILL_OK
from papayya.sdk.verify.cases import Case
from papayya.sdk.verify.verification import Answers, Result

_FEW = "only an answer that is a placeholder, declines, repeats itself, leaks tokens or is an error's text is doubted"


def auto_repeats(cases: Sequence[Case]) -> int:
    rates = [
        case.fault_rate for case in cases if case.fixture and case.fault_rate and not input_problem(case.fixture.record)
    ]
    if not rates:
        raise Refused("These fixtures do not say how often their fault occurred. Pull them again, or give --repeat N.")
    if (repeats := luck.repeats_to_settle(rates)) > luck.MOST_REPEATS:
        raise Refused(
            f"The fault is so rare that this would take {repeats:,} repeats. Pull more fixtures, or give --repeat N."
        )
    return repeats


def luck_of(results: Sequence[Result], answers: Answers) -> float | None:
    """None where the rate is not known, or recorded answers leave nothing to chance."""
    judged = _by_chance(results, answers)
    repeats = min((result.runs for result in judged), default=1)
    return luck.luck(_rates(judged), sum(result.passed for result in judged), repeats) if judged else None


def warnings_of(results: Sequence[Result], answers: Answers) -> list[str]:
    each = Counter(warning for result in results for warning in (*result.warnings, *_of_its_fixture(result)))
    warnings = [f"{counted(count, 'fixture')}: {warning}." for warning, count in each.most_common(10)]
    judged, chance = _by_chance(results, answers), luck_of(results, answers)
    if chance and chance >= luck.SETTLED and all(result.passed for result in judged):
        rate, repeats = min(_rates(judged)), luck.repeats_to_settle(_rates(judged))
        warnings.append(
            f"This may be luck: the fault was recorded in {rate * 100:.2g}% of items, so if it comes and goes, "
            f"unchanged code would do this well {chance:.0%} of the time. --repeat {repeats} would settle it."
        )
    return warnings


def _of_its_fixture(result: Result) -> Iterator[str]:
    fixture, profile = result.case.fixture, result.case.profile
    if not fixture or not result.record:
        return
    if result.verdict == STILL_OK and not fixture.guard and not fixture.symptom:
        yield "they were ok and carry no symptom, so they prove only that nothing crashed"
    if fixture.profile and not profile:
        yield f"their profile, {fixture.profile}, is not beside them, so {_FEW}"
    elif profile and profile["healthy"] < FEWEST_HEALTHY:
        yield f"the agent had {counted(profile['healthy'], 'healthy item')}, fewer than {FEWEST_HEALTHY}, so {_FEW}"


def _by_chance(results: Sequence[Result], answers: Answers) -> list[Result]:
    return [r for r in results if r.record and r.case.fault_rate and (answers == "live" or r.misses)]


def _rates(results: Sequence[Result]) -> list[float]:
    return [result.case.fault_rate or 0 for result in results]
