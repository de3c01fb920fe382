"""Verifying all the fixtures, once or several times over. Answers are also compared with one another here."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from papayya.core.doubts.examining import Examined, doubt_about, sameness
from papayya.sdk.verify.cases import Case
from papayya.sdk.verify.verification import Result

_MOST_KEPT = 200  # inputs of one cohort, whose answers later ones are compared with


def verify_all(
    cases: Sequence[Case],
    verify: Callable[[Case], Result],
    *,
    repeats: int = 1,
    until_failure: bool = False,
    jobs: int = 1,
    progress: Callable[[int], None] = lambda done: None,
) -> list[Result]:
    """Each fixture's first run that did not pass, or else its last. Every fixture runs at least once.

    With one job the agent runs on the calling thread, where whatever it set up at import belongs.
    """
    kept: dict[int, Result] = {}
    answers = Comparison()
    pool = ThreadPoolExecutor(jobs)
    try:
        for turn in range(repeats):
            places = [at for at in range(len(cases)) if at not in kept or kept[at].record]
            results: list[Result] = []
            for result in (pool.map if jobs > 1 else map)(verify, [cases[at] for at in places]):
                results.append(result)
                progress(turn * len(cases) + len(results))
                if until_failure and turn and result.fails(strict=False):
                    break
            answers.doubt(results, tries=turn + 1)
            for at, result in zip(places, results, strict=False):
                earlier = kept.get(at)
                kept[at] = earlier if earlier and not earlier.passed and not _is_worse(result, earlier) else result
                kept[at].runs, kept[at].passes = turn + 1, (earlier.passes if earlier else 0) + result.passed
            if until_failure and any(result.fails(strict=False) for result in results):
                break
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return list(kept.values())


def _is_worse(result: Result, earlier: Result) -> bool:
    return result.fails(strict=False) and not earlier.fails(strict=False)


class Comparison:
    """Each cohort's answers are compared among themselves, and so are its guards'.

    Otherwise the variety of the others would hide a fix that gives one answer.
    """

    def __init__(self) -> None:
        self._earlier = defaultdict[object, dict[str, set[str]]](dict)  # the likenesses of each input's answers

    def doubt(self, results: Sequence[Result], *, tries: int = 1) -> None:
        """Doubts those that are too like one another, or like the answers that it was given before."""
        groups = defaultdict[object, list[tuple[Result, Examined]]](list)
        for result in results:
            if result.examined and (fixture := result.case.fixture):
                groups[fixture.profile, fixture.guard].append((result, result.examined))
        for group, own in groups.items():
            earlier = self._earlier[group]
            same = sameness([examined for _, examined in own], earlier.items(), tries)
            for result, examined in own:
                if reason := doubt_about(examined.likenesses, same):
                    result.doubt(reason)
                if len(earlier) < _MOST_KEPT or examined.given in earlier:
                    earlier.setdefault(examined.given, set()).update(examined.likenesses)
