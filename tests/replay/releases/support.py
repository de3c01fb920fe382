"""Tests here play the executor themselves, through the runner's real queue, so that they choose each result."""

from papayya.ledger.models import AgentVersion
from papayya.runner.queue import Lease
from recovery.cohorts.previews import save_preview
from recovery.cohorts.selection import select
from replay.releases.admission.admit import release_preview
from replay.releases.admission.options import Options
from tests.factories import VersionFactory, make_items

GOOD, EMPTY, CRASH = {"output": {"summary": "Fixed."}}, {"output": ""}, {"error": "boom"}


def deploy(project, name=None, agent="summarizer"):
    return VersionFactory(agent__project=project, agent__name=agent, **({"name": name} if name else {}))


def bad_items(project, count, **fields):
    return make_items(project, count, **({"output": ""} | fields))


def preview_of(project, **terms):
    return save_preview(select(project, terms or {"agent": "summarizer"}), actor="tests")


def start(project, preview=None, **options):
    return release_preview(preview or preview_of(project), Options(**({"latest": True} | options)), actor="tests")[0]


def call(input_tokens, model="house"):
    llm = {"model": model, "input_tokens": input_tokens, "output_tokens": 0}
    return GOOD | {"steps": [{"label": "ask", "output": "x", "llm": llm}]}


def results(works, result):
    return [
        {key: work[key] for key in ("id", "agent", "input")} | (result(work) if callable(result) else result)
        for work in works
    ]


def execute(result=GOOD, *, batch=500, rounds=10_000):
    """Run all that the runner is offered. Returns the work that ran."""
    ran = []
    for version in AgentVersion.objects.exclude(home=""):
        if not (lease := Lease.take(version.pk)):
            continue
        for _ in range(rounds):
            if not (works := lease.claim(batch)) and lease.next_due() != 0:
                break
            lease.record(results(works, result))
            ran += works
        lease.end()
    return ran
