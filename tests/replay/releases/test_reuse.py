"""Real agents, run in this process on the work that the runner hands out."""

import pytest

import papayya
from papayya.core.record import output_of
from papayya.ledger.models import Rate
from papayya.runner.queue import Lease
from replay.releases.results import reports
from tests.factories import store
from tests.replay.releases.support import deploy, preview_of, start
from tests.sdk.support import chat, execute

calls, replies = [], {}


@pytest.fixture(autouse=True)
def _fresh():
    calls.clear()
    replies.clear()


@papayya.llm
def ask(question):
    calls.append(question)
    return replies.pop(question, None) or chat('{"answer": "yes"}')


@papayya.step(external=True)
def fetch():
    calls.append("fetch")
    return "page"


@papayya.step(effect=True)
def save(mode):
    calls.append(f"save in {mode}")


def redrive(project, before, after, signs=None, **options):
    """Record `before`, release it, and run `after`. Gives the member."""
    version = deploy(project)
    store(project, [execute(papayya.agent(before, name="summarizer"), {})])
    preview = preview_of(project, outcome="any")
    preview.symptom = signs and {"signs": [{"label": label, "condition": condition} for label, condition in signs]}
    preview.save()
    release = start(project, preview, **options)
    calls.clear()
    lease = Lease.take(version.pk)
    lease.record([papayya.agent(after).execute(work) for work in lease.claim(1)])
    return release.members.get()


def both():
    return [len(ask("first")), len(ask("second"))]


def test_unchanged_model_calls_are_reused_and_the_diff_says_what_that_saved(project, api):
    Rate.objects.create(project=project, model="gpt-4o", input=10, output=50)

    member = redrive(
        project,
        lambda: [fetch(), both()][:0],
        lambda: [fetch(), len(ask("first")), len(ask("changed"))],
        reuse_recorded=True,
    )

    assert (member.verdict, calls) == ("recovered", ["fetch", "changed"])
    shown = api.get(f"/api/v1/releases/{member.release}/").json()
    assert shown["reuse"] == {"calls": 1, "saved_usd": "0.002", "unpriced": 0}
    assert (shown["before_cost_usd"], shown["after_cost_usd"]) == ("0.004", "0.002")
    assert [step.get("reused") for step in reports.step_diff(member)] == [None, True, None, None]


def test_nothing_is_reused_unless_asked(project):
    member = redrive(project, both, both)

    assert (calls, reports.reuse(member.release)["calls"]) == (["first", "second"], 0)


@pytest.mark.parametrize(
    ("reply", "signs"), [(chat("cut o", "length"), None), (chat('{"answer": ""}'), [("ask", "field_blank:answer")])]
)
def test_a_step_that_was_not_ok_or_shows_the_symptom_is_made_again(project, reply, signs):
    replies["second"] = reply

    member = redrive(project, both, both, signs, reuse_recorded=True)

    assert (member.verdict, calls) == ("recovered", ["second"])


def test_nor_is_the_step_whose_answer_is_the_output_that_shows_it(project):
    replies["only"] = chat('{"answer": ""}')

    def only():
        return ask("only")

    member = redrive(project, only, only, [("output", "field_blank:answer")], reuse_recorded=True)

    assert (member.verdict, calls) == ("recovered", ["only"])


def test_nor_is_a_step_with_such_a_step_inside(project):
    replies["second"] = chat("cut o", "length")
    outer = papayya.llm("outer")(both)

    member = redrive(project, lambda: outer(), lambda: outer(), reuse_recorded=True)

    assert (member.verdict, calls) == ("recovered", ["second"])


@pytest.mark.parametrize(("effects", "made"), [("run", ["save in redrive"]), ("defer", [])])
def test_deferred_effects_are_left_out(project, effects, made):
    member = redrive(project, lambda run: save(run.mode), lambda run: save(run.mode) or "Fixed.", effects=effects)

    assert (member.verdict, calls, output_of(member.redrive.record.load())) == ("recovered", made, "Fixed.")
    assert reports.step_diff(member)[0].get("deferred", False) == (effects == "defer")
