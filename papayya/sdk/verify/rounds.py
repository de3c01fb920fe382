"""Verifying all the fixtures, once or several times over. Answers are also compared with one another here."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from papayya.core.doubts.examining import doubt_about, sameness
from papayya.sdk.verify.cases import Case
from papayya.sdk.verify.verification import Result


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
            doubt_sameness(results)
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


def doubt_sameness(results: Sequence[Result]) -> None:
    """Guards are compared among themselves, so that their variety does not hide a fix that gives one answer."""
    for guards in (False, True):
        own = [r for r in results if r.examined and r.case.fixture and r.case.fixture.guard == guards]
        same = sameness([result.examined for result in own if result.examined])
        for result in own:
            if result.examined and (reason := doubt_about(result.examined.likenesses, same)):
                result.doubt(reason)
