from __future__ import annotations

from papayya.site.celery import WORK, after_commit, app, periodic
from replay.repairs import attempts, coverage

_SWEEP_SECONDS = 5


@app.task
def replay_proposal(key: int) -> None:
    attempt = attempts.Attempt(key)
    if attempt.claim():
        attempt.run()


app.conf.task_routes = {
    **(app.conf.task_routes or {}),
    **{f"{__name__}.{name}": {"queue": WORK} for name in ("replay_proposal", "check_coverage")},
}


@periodic(30)
def check_coverage() -> None:
    if coverage.check_next():
        after_commit(check_coverage)


@periodic(_SWEEP_SECONDS)
def resume_proposals() -> None:
    attempts.end_hopeless()
    for key in attempts.waiting().order_by("pk").values_list("pk", flat=True)[:100]:
        replay_proposal.apply_async((key,), expires=6 * _SWEEP_SECONDS)
