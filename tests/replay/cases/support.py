from recovery.drift.scanning import scan
from recovery.probes.search import search_like
from replay.cases import actions
from replay.cases.summary import Summary
from replay.cases.watching import catch_up
from tests.factories import RecordFactory, store
from tests.replay.releases.support import execute, preview_of, start

HOLLOW = {"output": {"summary": ""}}


def open_case(project, **terms):
    return actions.open_case(project, terms or {"agent": "summarizer"}, title="Blank", owner=None, actor="user:ops")


def like(item):
    return search_like(item, actor="tests").proposals[0].selection


def release(case, result, **options):
    started = start(case.project, preview_of(case.project, case=str(case)), **options)
    execute(result)
    return started


def counts(case):
    case.refresh_from_db()
    total = Summary(catch_up(case)).total
    return total.affected, total.recovered, total.dismissed, total.outstanding


def traffic(project, count, every=0, bad=HOLLOW, **fields):
    """`count` items, of which one in `every` is bad, and then a scan."""
    records = [RecordFactory(**fields, **(bad if every and n % every == every - 1 else {})) for n in range(count)]
    items = store(project, records)
    scan(project)
    return items


def state(case):
    case.refresh_from_db()
    return case.state
