"""`--where` in each command, what a cohort has in common, and what a purge leaves of an expression."""

from pathlib import Path

import pytest

from papayya.ledger.models import Finding
from papayya.ledger.search import scans
from papayya.sdk.loading import load_agents
from recovery.checks import findings
from recovery.cohorts.contrast import in_common
from recovery.cohorts.selection import select
from recovery.probes.search import search_like
from tests.factories import make_items, store
from tests.isolation.test_every_route import snapshot
from tests.operations.test_purge import purge
from tests.replay.releases import support as releases
from tests.sdk.support import execute, write

SORRY = 'output:~"sorry"'


@pytest.fixture
def apologies(project):
    make_items(project, 30, output="It ships today.", input={"text": "When?", "lang": "en"}, tags={"prompt": "v6"})
    make_items(project, 2, output="So sorry.", input={"text": "Why? " * 50}, tags={"prompt": "v7"}, partition_key="b")
    return make_items(project, 8, output="So sorry.", input={"text": "Why? " * 50}, tags={"prompt": "v7"})


def agent(answer, more=""):
    source = f"@papayya.agent(name='summarizer')\ndef summarizer(run, doc):\n    {more}\n    return {answer!r}\n"
    return load_agents(write(Path("agent.py"), source))["summarizer"]


def test_reads_select_at_any_outcome_and_a_release_asks_for_one(project, cli, api, apologies):
    releases.deploy(project)

    assert cli("items", "list", "--where", SORRY, "--json").json["total"] == 10
    assert cli("triage", "list", "--where", f"{SORRY} tag.prompt:v7", "--json").json["total"] == 10
    assert api.get("/api/v1/items/", {"where": SORRY, "total": "true"}).json()["unsearchable"] == 0
    assert "--outcome any" in cli("release", "--where", SORRY, "--latest", "-y").err
    assert (
        cli("release", "--where", SORRY, "--outcome", "any", "--latest", "--dry-run", "--json").json["releasable"] == 10
    )
    assert "There are 2 more in other tenants" in cli("pull", "--where", SORRY, "--tenant", "acme").err
    assert cli("triage", "dismiss", "--where", SORRY, "--tenant", "b", "--json").json["changed"] == 2
    assert "Left out: 2 triaged items" in cli("pull", "--where", SORRY).err
    assert 'No item has tag.prompt:"v77". Did you mean "v7"' in cli("items", "list", "--where", "tag.prompt:v77").err
    assert "asks for exactly this text" in cli("items", "list", "--where", "output:sorry").err
    refused = cli("pull", "--where", "tag.prompt:v7 is:decline")
    assert (refused.code, refused.err.splitlines()[-1]) == (2, " " * 16 + "^" * 10)


def test_the_expression_is_the_symptom_whatever_becomes_of_the_tags(project, cli, apologies):
    cli("pull", "--where", f"tag.prompt:v7 {SORRY}")
    releases.deploy(project)

    unfixed = agent("Still sorry.", "run.tag('prompt', 'v8')")
    assert cli("verify", "--json").json["counts"]["still_not_ok"] == 10
    release = releases.start(project, releases.preview_of(project, where=f"tag.prompt:v7 {SORRY}", outcome="ok"))
    releases.execute(unfixed.execute)
    assert set(release.members.values_list("verdict", "reason")) == {("still_not_ok", SORRY)}
    agent("It ships today.")
    assert cli("verify", "--json").json["counts"]["fixed"] == 10

    cli("pull", "--where", "tag.prompt:v6 input.lang:en", "--out", "narrowed")
    assert cli("verify", "--fixtures", "narrowed", "--json").json["counts"]["still_ok"] == 30


def test_a_command_waits_out_a_long_scan_and_says_how_far_it_is(cli, apologies, monkeypatch):
    monkeypatch.setattr(scans, "SECONDS", -1)

    listed = cli("items", "list", "--where", "tag.prompt:v7 input.text:/^Why/", "--json")

    assert listed.json["total"] == 10
    assert "Searching the records: 9 to go." in listed.err


def test_pull_says_what_sets_the_cohort_apart(project, cli, apologies):
    said = cli("pull", "--where", SORRY, "--dry-run").out

    assert "100% have tag.prompt:v7, against 0%" in said
    assert "100% have no input.lang, against 0%" in said
    assert "100% have an input of over 45 characters, against 0%" in said
    assert "tenant" not in said


def test_version_model_and_tenant_set_it_apart_in_a_sample_too(project, monkeypatch):
    monkeypatch.setattr("recovery.cohorts.contrast.SAMPLED", 20)
    for count, name, output in ((100, "old", "Fine."), (20, "new", "Sorry.")):
        steps = [{"label": "ask", "output": output, "llm": {"model": name}}]
        make_items(project, count, output=output, steps=steps, agent_version=name, partition_key=name)

    found = in_common(project, select(project, {"where": SORRY}).items, {})

    assert [each[:4] for each in found] == [(f"{kind} new", 1, 0, True) for kind in ("model", "tenant", "version")]


def test_a_redacted_answer_keeps_its_traits_and_leaves_no_text(project, offline_cli):
    source = "@papayya.agent(redact=lambda v: '[redacted]' if isinstance(v, str) else v)\n"
    source += "def summarizer(doc):\n    return {'summary': 'I cannot help Zebedee.'}\n"
    store(project, [execute(load_agents(write(Path("agent.py"), source))["summarizer"], 1)])

    assert select(project, {"where": "is:declines:summary"}).items.count() == 1
    for where in ("output:~redacted", "-output:~zebedee", "output:/./"):
        cohort = select(project, {"where": where})
        assert (cohort.items.count(), cohort.unsearchable_count) == (0, 1)


@pytest.mark.parametrize("payloads_only", [True, False])
def test_a_purge_leaves_no_copy_of_the_text(project, payloads_only):
    make_items(project, 30, output="It ships today.", partition_key="other")
    quoted = make_items(project, 6, output="I cannot help Zebedee.", input="Zebedee", tags={"who": "zebedee"})
    search_like(quoted[0], actor="tests")
    check = findings.register(project, "polite", "v1", "", watch=False, actor="tests")
    findings.store(project, check.current, {quoted[0].pk: {"result": "found", "reason": "It is rude to Zebedee."}})
    releases.deploy(project)
    releases.start(project, releases.preview_of(project, where="output:~zebedee input:~zebedee", outcome="any"))
    releases.execute({"output": "Zebedee, no."})
    assert "zebedee" in str(snapshot()).lower()

    purge(project, tenant="acme", payloads_only=payloads_only)

    assert "zebedee" not in str(snapshot()).lower()
    assert select(project, {"where": "is:declines", "include_triaged": True}).items.count() == 6 * payloads_only
    assert select(project, {"where": "-output:~x", "tenant": "acme"}).items.count() == 0
    assert Finding.objects.count() == payloads_only
