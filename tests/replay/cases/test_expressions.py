import pytest

from papayya.ledger.search import scans
from papayya.operations import purging
from papayya.sdk.loading import load_agents
from recovery.probes.search import search_like
from replay.cases import actions
from replay.cases.summary import Summary
from tests.factories import RecordFactory, store
from tests.recovery.checks.test_checks import AGENT, CHECK, module
from tests.replay.cases.support import counts, open_case, release, state, traffic
from tests.replay.releases.support import GOOD, deploy, execute

SORRY = {"output": {"summary": "I'm sorry, but I can't help with that request."}}


def purge(project, **terms):
    job = purging.start(project, actor="tests", **terms)
    while not job.finished_at:
        purging.advance(job)


@pytest.mark.parametrize("where", ['output:~"sorry"', "output.summary:/sorry/", "is:declines"])
def test_a_case_of_an_expression_from_a_failed_fix_to_a_regression(project, where):
    deploy(project)
    traffic(project, 20)
    traffic(project, 3, every=1, bad=SORRY)
    case = open_case(project, where=where)
    traffic(project, 2, every=2, bad=SORRY)

    assert release(case, SORRY).members.filter(verdict="still_not_ok").count() == 4
    assert counts(case) == (4, 0, 0, 4)
    release(case, GOOD)
    actions.resolve(case, actor="tests")
    traffic(project, 10)
    assert (state(case), counts(case)) == ("resolved", (4, 4, 0, 0))

    traffic(project, 10, every=10, bad=SORRY)
    assert (state(case), counts(case)) == ("regressed", (5, 4, 0, 1))


def test_a_search_that_takes_several_requests_opens_one_case(project, cli, monkeypatch):
    monkeypatch.setattr(scans, "SECONDS", 0)
    traffic(project, 3, created_at="2026-03-02T09:00:00Z")
    traffic(project, 2, every=1, bad=SORRY)

    opened = cli("cases", "open", "--title", "Sorry", "--where", "output:/sorry/", "--since", "2026-04-01", "--json")

    assert (opened.json["outstanding"], project.cases.get().items_before) == (2, 3)


def test_a_case_outlives_the_example_of_its_probe(project):
    traffic(project, 30)
    example, *_ = traffic(project, 4, every=1, bad={"output": {"summary": "Unknown vendor"}})
    probe = next(each.probe for each in search_like(example, actor="tests").proposals if each.probe.where)
    case = open_case(project, probe=str(probe))

    purge(project, item_id=example.item_id)
    traffic(project, 2, every=1, bad={"output": {"summary": "Unknown vendor"}})

    assert counts(case)[0] == 5


@pytest.mark.parametrize(("where", "kept"), [('output:~"sorry"', False), ("is:declines", True)])
def test_a_quotation_is_purged_with_the_last_item(project, api, where, kept):
    first, _ = traffic(project, 2, every=1, bad=SORRY)
    case = open_case(project, where=where)

    purge(project, item_id=first.item_id)
    assert api.get(f"/api/v1/cases/{case}/").json()["selection"]["where"] == where
    purge(project, tenant="acme", payloads_only=True)

    shown = api.get(f"/api/v1/cases/{case}/")
    assert ("sorry" in shown.text, shown.json()["selection"]["where"] == where) == (False, kept)


def test_a_case_whose_selection_is_now_refused_says_so_and_stops_no_other(project):
    traffic(project, 1, every=1, bad=SORRY)
    broken, sound = (open_case(project, agent="summarizer", where="is:declines") for _ in range(2))
    project.cases.filter(pk=broken.pk).update(terms={"where": "is:withdrawn_trait"})

    traffic(project, 1, every=1, bad=SORRY)

    assert (counts(broken)[0], counts(sound)[0]) == (1, 2)
    assert "is not watched" in Summary(broken).watch
    assert actions.resolve(broken, reason="Enough.", actor="tests").state == "resolved"


def test_a_case_of_a_check_is_judged_and_watched_by_that_check(project, cli):
    def invoices(*given):
        store(project, [RecordFactory(input=lines, output={"total": sum(lines[:2])}) for lines in given])
        cli("check", "run", "adds_up")

    def fix(lines):
        cli("release", "--case", id, "--latest", "-y", "--no-wait")
        execute(load_agents(module(AGENT, CHECK, lines=lines))["summarizer"].execute)
        return cli("cases", "show", id, "--json").json["outstanding"]

    module(CHECK)
    deploy(project)
    invoices([1, 2], [3, 4], [5, 6, 7], [8, 9, 1])
    id = cli("cases", "open", "--title", "Sums", "--where", "check:adds_up", "--json").json["case"]
    assert (fix(lines=2), fix(lines=3)) == (2, 0)
    resolved = cli("cases", "resolve", id, "--json").json
    assert (resolved["state"], "`papayya check watch`" in resolved["watch"]) == ("resolved", True)

    invoices([2, 3], [4, 5, 6])

    shown = cli("cases", "show", id, "--json").json
    assert (shown["state"], shown["recovered"], shown["outstanding"]) == ("regressed", 2, 1)
