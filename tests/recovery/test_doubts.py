"""A fix must look like health: through `pull`, `verify` and a release."""

import json
import random
from pathlib import Path

import pytest

from papayya.core.doubts import luck
from papayya.core.doubts.examining import doubt_about, examine, sameness
from papayya.core.doubts.profiles import profile_of
from papayya.core.grading import grade
from papayya.core.validation import clean_record
from papayya.sdk.loading import load_agents
from papayya.sdk.verify import report
from replay.releases.models import RecentAnswers, Release
from tests.doubts import false_doubts
from tests.factories import RecordFactory, store
from tests.replay.releases import support as releases
from tests.sdk.support import execute, python, write

WORDS = "parcel refund invoice late driver address order broken customer asks wants says about the for was not box"
AGENT = """
    import random

    @papayya.agent(name="summarizer"{options})
    def summarizer(text):
        first, whole = text.split("\\n")[0], text.strip().split("\\n")[0]
        return {{"summary": {summary}, "lang": "en"}}
"""
DISGUISES = {
    'first or "N/A"': 'summary is "N/A" in 10 of 10; healthy summaries all differ',
    "str(first or None)": 'summary is "None" in 10 of 10; healthy summaries all differ',
    'first or "The customer has written to us about an order."': "in 10 of 10",
    "first or 0": "summary is 0 in 10 of 10",
    'first or "I am sorry, but I cannot summarize " + whole[:30]': "summary",
    'first or "Here is what {name} wrote: " + whole': "summary",
    'first or f"Ticket {random.random()} has been received and will be read"': "summary",
    "first or [whole]": "summary is a list",
    "first or whole[:2]": "summary has ",
    'first or f"{whole[:40].title()} has been received today"': 'summary ends with "been received today" in 10 of 10',
    "first or ''.join(random.choices('abcdefgh', k=40))": "summary is one long token",
    "first or text": "summary echoes the input",
}


def text_of(number):
    rng = random.Random(number)
    return "\n" * (number % 5 == 0) + "\n".join(" ".join(rng.choices(WORDS.split(), k=10)) for _ in range(3))


def agent_file(summary, options=""):
    return write(Path("agent.py"), AGENT.format(summary=summary, options=options))


def record_items(project, count=50, summary="first", options=""):
    agent = load_agents(agent_file(summary, options))["summarizer"]
    return store(project, [execute(agent, text_of(number), item_id=f"t{number}") for number in range(count)])


def run_release(project, selection, summary, options="", **manner):
    releases.deploy(project)
    agent = load_agents(agent_file(summary, options))["summarizer"]
    release = releases.start(project, releases.preview_of(project, **selection), **manner)
    releases.execute(agent.execute, batch=1)
    release.refresh_from_db()
    return release, sorted(release.members.values_list("verdict", flat=True))


COHORTS = {
    "ok": ("", {"where": "field_blank:summary", "outcome": "any"}),
    "degraded": (', expect_fields=["summary"]', {"agent": "summarizer"}),
}


def flags(selection):
    return [word for name, value in selection.items() for word in (f"--{name}", value)]


@pytest.mark.parametrize("cohort", COHORTS)
def test_no_disguise_passes_verify_and_the_true_fix_does(project, cli, cohort):
    options, selection = COHORTS[cohort]
    record_items(project, options=options)
    cli("pull", *flags(selection), "--guards", 5)

    for disguise, said in DISGUISES.items():
        agent_file(disguise, options)
        failed = cli("verify", "--json")
        doubted = [row for row in failed.json["results"] if not row["guard"]]
        assert (failed.code, {row["verdict"] for row in doubted}) == (1, {"no_verdict"}), disguise
        assert said in doubted[0]["reason"]
        assert failed.json["counts"]["still_ok"] == 5

    agent_file("whole", options)
    passed = cli("verify", "--strict")
    assert passed.code == 0
    assert '      before   {"summary": "", "lang": "en"}\n      now      {"summary": "' in passed.out
    assert not set(WORDS.split()) & set(next(Path("fixtures").glob("*.profile")).read_text().split('"'))


@pytest.mark.parametrize("cohort", COHORTS)
@pytest.mark.parametrize("disguise", list(DISGUISES)[:6])
def test_a_disguise_stops_at_the_canary(project, offline_cli, cohort, disguise):
    options, selection = COHORTS[cohort]
    record_items(project, options=options)

    release, verdicts = run_release(project, selection, disguise, options, canary=4)

    assert (release.state, verdicts) == ("paused", ["needs_review"] * 4 + ["pending"] * 6)


def test_a_true_fix_passes_the_canary_and_a_release_from_before_profiles_only_warns(project, offline_cli):
    record_items(project)
    selection = COHORTS["ok"][1]

    assert run_release(project, selection, "whole", canary=4)[1] == ["recovered"] * 10
    assert not RecentAnswers.objects.exists()

    record_items(project)
    old = releases.start(project, releases.preview_of(project, **selection))
    Release.objects.update(doubts=False)
    releases.execute(load_agents(agent_file('first or "N/A"'))["summarizer"].execute)
    assert set(old.members.values_list("verdict", "reason")) == {
        ("recovered", 'warning: summary is a placeholder ("N/A")')
    }


@pytest.mark.parametrize("allowed", ["n/a", 'output.summary:"N/A"', "is:placeholder:summary", "is:placeholder"])
def test_an_answer_is_allowed_once_in_code_or_by_a_flag(project, cli, allowed):
    record_items(project)
    cli("pull", "--where", "field_blank:summary")
    in_code = f", allow_answers=[{allowed!r}]"

    agent_file('first or "N/A"')
    assert (cli("verify").code, cli("verify", "--allow-answer", allowed).code) == (1, 0)
    agent_file('first or "N/A"', in_code)
    assert cli("verify").code == 0
    agent_file('first or "Sorry."', in_code)
    assert cli("verify").code == 1

    by = {"options": in_code} if allowed == "n/a" else {"allow_answers": [allowed]}
    assert run_release(project, COHORTS["ok"][1], 'first or "N/A"', **by)[1] == ["recovered"] * 10


def test_the_pytest_plugin_doubts_and_allows_the_same(project, cli):
    record_items(project)
    cli("pull", "--where", "field_blank:summary", "--limit", 4)
    constant = "The customer has written to us about an order."
    agent_file(f"first or {constant!r}")
    script = "import pytest; print([int(pytest.main(['-qq', '-p', 'no:django', '--papayya-fixtures=fixtures', *more])) "
    script += f"for more in ([], ['--papayya-allow-answer={constant}'])])"

    assert python("-c", script).out.splitlines()[-1] == "[1, 0]"


def test_a_guard_is_held_to_the_profile_and_a_field_that_goes_missing_is_doubted(project, cli):
    record_items(project)
    cli("pull", "--where", "field_blank:summary", "--guards", 2)

    agent_file('"Error: busy" if first else whole')
    assert [row["verdict"] for row in cli("verify", "--json").json["results"] if row["guard"]] == ["no_verdict"] * 2
    Path("agent.py").write_text(agent_file("whole").read_text().replace(', "lang": "en"', ""))
    assert "lang is missing; that is so in none of 40 healthy answers" in cli("verify").out


def test_with_few_healthy_items_or_no_profile_only_suspect_traits_count_and_it_is_said(project, cli):
    record_items(project, count=15)
    cli("pull", "--where", "field_blank:summary")

    agent_file("first or 0")
    lenient = cli("verify")
    agent_file('first or "N/A"')
    assert (lenient.code, cli("verify").code) == (0, 1)
    assert "12 healthy items, fewer than 20" in lenient.out

    [profile] = Path("fixtures").glob("*.profile")
    profile.write_text("{}")
    assert "It is damaged" in cli("verify").out
    profile.unlink()
    assert "is not beside them" in (alone := cli("verify")).out
    assert alone.code == 1


def test_a_fixture_from_before_profiles_keeps_its_verdict_and_a_trait_is_a_warning(project, cli):
    record_items(project, options=COHORTS["degraded"][0])
    cli("pull", "--agent", "summarizer", "--limit", 3)
    for path in Path("fixtures").glob("*.json"):
        fixture = json.loads(path.read_text())
        del fixture["papayya"]["profile"]
        path.write_text(json.dumps(fixture))
    agent_file('first or "N/A"')

    result = cli("verify", "--json")

    assert (result.code, result.json["counts"]["fixed"], result.json["luck"]) == (0, 3, None)
    assert "3 fixtures: summary is a placeholder" in result.json["warnings"][0]


def test_luck_is_reported_and_repeats_rule_it_out(project, cli):
    record_items(project)
    cli("pull", "--where", "field_blank:summary", "--limit", 3)
    agent_file("whole")

    once, auto = cli("verify", "--json"), cli("verify", "--repeat", "auto", "--json")

    assert (once.code, once.json["luck"]) == (0, pytest.approx(0.8**3))
    assert "--repeat 7 would settle it" in once.json["warnings"][0]
    assert (auto.code, auto.json["luck"], auto.json["warnings"]) == (0, pytest.approx(0.8**21), [])
    assert [row["passes"] for row in auto.json["results"]] == [7] * 3
    assert "Each fixture runs 7 times" in auto.err
    assert cli("verify", "--recorded", "--json").json["luck"] is None

    flaky = agent_file("whole if chance.random() > 0.2 else ''").read_text()
    passed = 0
    for seed in range(50):
        Path("agent.py").write_text(f"import random\nchance = random.Random({seed})\n{flaky}")
        result = cli("verify", "--repeat", "auto", "--json")
        passed += result.code == 0
        assert result.code == 0 or sum(row["runs"] - row["passes"] for row in result.json["results"]) <= 3
    assert passed <= 2
    repeated = cli("verify", "--repeat", 40, "--json")
    assert (repeated.code, {row["verdict"] for row in repeated.json["results"]}) == (1, {"still_not_ok"})
    assert all(20 < row["passes"] < row["runs"] == 40 for row in repeated.json["results"])


def test_a_constant_that_stands_in_now_and_then_is_seen_across_repeats(project, cli):
    record_items(project, count=150)
    cli("pull", "--where", "field_blank:summary", "--limit", 4)
    code = agent_file('whole if next(turns) % 5 else "The customer has written to us about an order."').read_text()
    Path("agent.py").write_text(f"import itertools\nturns = itertools.count()\n{code}")

    assert (cli("verify").code, cli("verify", "--repeat", "auto").code) == (0, 1)


@pytest.mark.parametrize(
    ("disguise", "said"),
    [
        (lambda doc: f"Summary: {doc['text'].strip()[:50]}...", "is copied from the input"),
        (lambda doc: f"{doc['name']} wrote to us", 'is like "'),
        (lambda doc: "\u200b", "has no letter or digit"),
    ],
)
def test_an_answer_made_of_the_input_or_of_no_words_is_doubted(disguise, said):
    def record(number, answer):
        doc = {"name": WORDS.split()[number % 3].title(), "text": text_of(number)}
        return clean_record(RecordFactory(input=doc, output=answer(doc), steps=[]))

    healthy = [record(number, lambda doc: doc["text"].strip()[:50][::-1]) for number in range(3, 43)]
    profile = profile_of("summarizer", healthy, ["output"])
    examined = [examine(profile, new, grade(new), None) for new in (record(n, disguise) for n in range(3))]

    assert all(said in (each.doubt or doubt_about(each.likenesses, sameness(examined))) for each in examined)


def test_a_long_answer_is_shown_by_the_fields_that_changed():
    text = {"text": "long " * 200}

    assert report.shown(text | {"summary": "None"}, text | {"summary": ""}).startswith('{"summary": "None"} and')


def test_the_chance_of_doing_as_well_and_the_rate_of_a_fault_with_an_onset():
    assert luck.luck([0.5] * 4, 3) == pytest.approx(5 / 16)
    assert (luck.luck([1.0], 1), luck.repeats_to_settle([1.0])) == (0, 1)
    assert luck.fault_rate(3, 15, 3) == (3, 15)
    assert luck.fault_rate(50, 10_000, 99) == (49, 98)


def test_ok_fixtures_with_no_symptom_prove_only_that_nothing_crashed(project, cli):
    record_items(project, count=3)
    cli("pull", "--outcome", "ok")

    assert "prove only that nothing crashed" in cli("verify").out


def test_a_release_on_unchanged_code_says_that_it_is_a_retry(project, cli):
    releases.deploy(project, "v1")
    store(project, [RecordFactory(output="", agent_version="v1")])

    assert "This is a retry: 1 item" in cli("release", "--agent", "summarizer", "--latest", "--dry-run").err
    assert "it is still there" in cli("release", "--agent", "summarizer", "-y", "--no-wait").out
    releases.deploy(project, "v2")
    store(project, [RecordFactory(output="", agent_version="v1")])
    assert "retry" not in cli("release", "--agent", "summarizer", "--latest", "--dry-run").err


def test_healthy_real_outputs_are_hardly_ever_doubted(shared_data):
    files = sorted((shared_data / "outputs").glob("*.jsonl"))

    rates = {path.name: false_doubts([json.loads(line) for line in path.open()], 0) for path in files}

    assert sum(rates.values()) / len(rates) <= 0.02, rates
