"""Items that were ok all along: grading alone would call unfixed code fixed."""

import json
import textwrap
from datetime import timedelta
from pathlib import Path

import pytest
from django.utils import timezone

from papayya.core.errors import Refused
from papayya.ledger.models import Item
from recovery.cohorts.previews import reuse_preview
from recovery.cohorts.selection import select
from recovery.drift.models import Episode
from recovery.drift.scanning import scan
from recovery.models import Probe
from recovery.probes.search import search_like
from signals.recording import record_signal
from tests.factories import make_item, make_items
from tests.replay.releases.support import deploy, execute, preview_of, start

FINE, HOLLOW, WRONG = {"summary": "A fine day."}, {"summary": ""}, {"summary": "A foul day."}


def answer(output, label="summarize"):
    return {"steps": [{"label": label, "output": output}], "output": output}


def probe_for(item):
    return search_like(item, actor="tests").proposals[0].selection


def flag(item, **sent):
    record_signal(item.project, {"item": item, **sent}, actor="tests")


def verdicts(release):
    return list(release.members.order_by("pk").values_list("verdict", "reason"))


@pytest.fixture
def verify(cli):
    """Verify ./fixtures against an agent whose one step gives `output`. Returns the exit code and the verdicts."""

    def run(output, label="summarize"):
        source = f"""
            import papayya

            @papayya.agent(name="summarizer")
            def summarizer(run, doc):
                return run.step({label!r}, lambda: {output!r})()
        """
        module = Path(f"agent_{len(list(Path().glob('*.py')))}.py")
        module.write_text(textwrap.dedent(source))
        result = cli("verify", "--fixtures", "fixtures", "--agent-module", module, "--json")
        return result.code, sorted({(row["verdict"], row["reason"]) for row in result.json["results"]})

    return run


def test_fixtures_of_a_probe_fail_until_the_condition_is_gone(cli, project, verify):
    make_items(project, 3, **answer(FINE))
    make_item(project, item_id="hollow", **answer(HOLLOW))
    command = cli("pull", "--like", "hollow", "--json").json["proposals"][0]["command"]
    assert cli(*command.split()[1:]).code == 0

    assert verify(HOLLOW) == (1, [("still_not_ok", "field_blank:summary")])
    assert verify(FINE) == (0, [("fixed", "")])
    code, [(verdict, reason)] = verify(HOLLOW, label="renamed")
    assert (code, verdict, '"summarize"' in reason) == (1, "no_verdict", True)


def test_fixtures_of_a_flag_pass_only_on_the_corrected_output(cli, project, verify):
    item = make_item(project, **answer(WRONG))
    flag(item, verdict="corrected", corrected_output={"summary": "An earlier try."}, occurred_at="2026-01-01")
    flag(item, verdict="corrected", corrected_output=FINE)
    flag(item)
    cli("pull", "--flagged")

    outcomes = [verify(output) for output in (WRONG, FINE, {"summary": "Other."})]
    assert [(code, found[0][0]) for code, found in outcomes] == [(1, "still_not_ok"), (0, "fixed"), (1, "no_verdict")]
    shown = cli("verify", "--fixtures", "fixtures", "--agent-module", "agent_2.py").out
    assert WRONG["summary"] in shown
    assert "Other." in shown


def test_guards_are_healthy_neighbours_good_ones_first_and_catch_a_fix_that_hollows_them(cli, project, verify):
    plain, _, good, flagged = make_items(project, 4, **answer(FINE))
    flag(good, verdict="good")
    flag(flagged, verdict="good")
    flag(flagged)
    for other in ({"partition_key": "globex"}, {"agent": "translator"}, {"output": ""}, {"input_loss": "cut"}):
        make_item(project, **answer(FINE) | other)
    probe = probe_for(make_item(project, **answer(HOLLOW)))["probe"]
    make_item(project, **answer(HOLLOW))  # no member, and not healthy

    def guards(number):
        pulled = cli("pull", "--probe", probe, "--guards", number, "--json")
        return [guard["id"] for guard in pulled.json["guards"]], pulled

    assert guards(0)[0] == []
    assert guards(1)[0] == [str(good.uuid)]
    ids, pulled = guards(9)
    assert (len(ids), str(plain.uuid) in ids, "have 3 healthy items" in pulled.err) == (3, True, True)
    assert [json.loads(Path(file).read_text())["papayya"]["guard"] for file in pulled.json["files"]].count(True) == 3

    assert verify(FINE) == (0, [("fixed", ""), ("still_ok", "")])
    assert ("newly_broken", "field_blank:summary") in verify(HOLLOW)[1]
    deploy(project)
    assert (
        cli("release", "--preview", pulled.json["preview"], "--latest", "-y", "--no-wait", "--json").json["released"]
        == 1
    )


@pytest.mark.parametrize(
    ("result", "verdict"),
    [(answer(HOLLOW), "still_not_ok"), (answer(FINE), "recovered"), (answer(FINE, "renamed"), "needs_review")],
)
def test_a_release_by_probe_is_judged_by_its_condition(project, result, verdict):
    deploy(project)
    release = start(project, preview_of(project, **probe_for(make_item(project, **answer(HOLLOW)))))
    execute(result)

    assert verdicts(release)[0][0] == verdict


@pytest.mark.parametrize("terms", [{"flagged": True}, {"agent": "summarizer"}])
def test_a_release_of_flagged_items_is_judged_by_their_outputs(project, terms):
    deploy(project)
    outputs = {"same": WRONG, "corrected": FINE, "other": {"summary": "Other."}, "uncorrected": WRONG}
    for name in outputs:
        item = make_item(project, input=name, output=WRONG)
        flag(item, verdict="corrected", corrected_output=WRONG if name == "uncorrected" else FINE)
    release = start(project, preview_of(project, outcome="any", **terms))
    execute(lambda work: {"output": outputs[work["input"]]})

    assert [v for v, _ in verdicts(release)] == ["still_not_ok", "recovered", "needs_review", "still_not_ok"]


def test_a_release_of_flags_needs_an_outcome_only_on_a_written_predicate(project):
    deploy(project)
    one, other = make_items(project, 2, output=HOLLOW)
    flag(one)

    with pytest.raises(Refused, match="--outcome any"):
        start(project, preview_of(project, agent="summarizer", flagged=True))
    narrowed = preview_of(project, preview=str(preview_of(project, **probe_for(other))), flagged=True)
    assert set(narrowed.members.get().symptom) == {"signs", "flagged_output"}
    assert start(project, preview_of(project, **probe_for(other), flagged=True)).members.get().source == one


def test_previews_hold_redrives_and_releases_count_them_out(project):
    deploy(project)
    first = make_item(project, item_id="order-7", **answer(HOLLOW))
    start(project, preview_of(project, **probe_for(first)))
    execute(answer(HOLLOW))
    redrive, second = first.redrives.get(), make_item(project, **answer(HOLLOW))
    landed = record_signal(project, {"item_id": "order-7", "partition_key": "acme"}, actor="tests").item
    flag(second)

    by_flag, by_probe = preview_of(project, flagged=True, outcome="any"), preview_of(project, **probe_for(second))
    assert landed == redrive
    assert set(by_flag.items) == set(by_probe.items) - {first} == {redrive, second}
    release = start(project, by_probe)
    assert (release.released, release.skipped["redrive"]) == (2, 1)


def test_a_release_by_probe_holds_nothing_that_the_preview_lacked(project):
    seen, hidden = make_items(project, 2, output=HOLLOW)
    Item.objects.filter(pk=hidden.pk).update(triage="dismissed")
    probe = probe_for(seen)
    pulled = preview_of(project, **probe)
    make_item(project, output=HOLLOW, created_at=str(seen.created_at))
    Item.objects.update(triage="")

    taken = reuse_preview(select(project, probe), actor="tests")

    assert (taken, list(taken.items)) == (pulled, [seen])
    assert "1 item that joined since" in taken.notes[-1]


@pytest.mark.parametrize(
    ("pulled", "released", "count"),
    [
        ({"since": "24h"}, {"since": "24h"}, 1),
        ({"since": "24h", "until": "1h"}, {"since": "24h", "until": "1h"}, 1),
        ({"since": "7d"}, {"since": "24h"}, 1),
        ({"since": "24h"}, {"since": "7d"}, 2),
        ({"until": "3h"}, {"until": "1h"}, 2),
        ({"since": "24h"}, {}, 2),
    ],
)
def test_a_release_takes_the_preview_whose_window_holds_its_own(project, monkeypatch, pulled, released, count):
    now = timezone.now()
    old = {"output": HOLLOW, "created_at": str(now - timedelta(hours=5))}
    probe = probe_for(make_item(project, **old))
    preview_of(project, **probe, **pulled)
    Probe.objects.update(sequence=99)  # so that, as with an episode, later items can join
    make_item(project, **old)
    monkeypatch.setattr(timezone, "now", lambda: now + timedelta(minutes=20))

    assert reuse_preview(select(project, probe | released), actor="tests").total == count


def test_an_episode_is_pulled_with_its_symptom_and_released_as_it_was_previewed(cli, project, verify):
    deploy(project)
    make_items(project, 210, **answer(FINE))
    make_items(project, 8, **answer(HOLLOW))
    scan(project)
    episode = str(Episode.objects.get())
    assert cli("pull", "--drift-episode", episode, "--agent", "summarizer").code == 2
    assert cli("pull", "--drift-episode", episode[:8], "--json").json["total"] == 8
    assert cli("pull", "--drift-episode", episode, "--flagged", "--json").json["total"] == 0
    assert (verify(HOLLOW)[1][0][0], verify(FINE)) == ("still_not_ok", (0, [("fixed", "")]))
    make_items(project, 3, **answer(HOLLOW))

    def release():
        return cli("release", "--drift-episode", episode, "--latest", "-y", "--no-wait", "--json")

    first, second = release(), release()
    assert (first.json["released"], "3 items that joined since" in first.err) == (8, True)
    assert (second.code, "3 items that joined since" in second.err) == (2, True)
    cli("pull", "--drift-episode", episode, "--dry-run")
    assert release().json["released"] == 3


def test_each_tenant_of_an_episode_is_judged_by_its_own_threshold(project):
    sizes = {"acme": 100, "globex": 1000}
    for tenant, size in sizes.items():
        make_items(project, 250, partition_key=tenant, output="x" * size)
    for _ in range(12):
        for tenant, size in sizes.items():
            make_item(project, partition_key=tenant, output="x" * (size // 2))
    scan(project)

    preview = preview_of(project, drift_episode=str(Episode.objects.get()))

    members = preview.members.select_related("item")
    floors = {(m.item.tenant, sign["condition"]) for m in members for sign in (m.symptom or preview.symptom)["signs"]}
    assert (preview.total, floors) == (24, {("acme", "below_size_floor:80"), ("globex", "below_size_floor:800")})
