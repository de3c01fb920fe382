import csv
import io
import json
from pathlib import Path

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from papayya.cli.client import Client
from papayya.cli.commands.releases import diffs
from papayya.core.diffing import CUT, changed_paths, diff_steps
from papayya.core.validation import clean_record
from papayya.ledger.models import Project
from replay.releases.models import Release
from tests.factories import RecordFactory, make_item
from tests.replay.releases.support import bad_items, deploy, execute, preview_of, start


def test_a_step_diff_names_what_was_added_dropped_and_changed():
    before = RecordFactory(
        steps=[{"label": "fetch", "output": 1}, {"label": "clean", "output": 2}],
        output={"id": 2**64, "lines": [{"n": 1}], "gone": None},
    )
    after = RecordFactory(
        steps=[{"label": "fetch", "output": 1}, {"label": "check", "output": 3}],
        output={"id": 2**64 + 1, "lines": [{"n": 1.0}, {"n": 2}]},
    )

    steps = diff_steps(clean_record(before), clean_record(after))

    assert [(step["label"], step["change"]) for step in steps] == [
        ("fetch", "same"),
        ("clean", "dropped"),
        ("check", "added"),
        ("output", "changed"),
    ]
    assert steps[-1]["changes"] == [
        {"path": "id", "before": 2**64, "after": 2**64 + 1},
        {"path": "lines[0].n", "before": 1, "after": 1.0},
        {"path": "lines[1]", "after": {"n": 2}},
        {"path": "gone", "before": None},
    ]


def test_show_rolls_changes_up_by_path_and_opens_one_item(cli, project):
    deploy(project)
    for total in (1, 2, 3):
        make_item(project, item_id=f"bill-{total}", output={"total": total, "currency": "EUR"})
    release = start(project, preview_of(project, outcome="ok"))
    execute({"output": {"total": 3, "currency": "EUR"}})

    assert '`total` of "output" step: changed in 2 of 3' in cli("releases", "show", str(release)[:8]).out
    assert "total: 1 -> 3" in cli("releases", "show", release, "--item", "bill-1").out
    assert cli("releases", "list", "--json").json["releases"][0]["counts"]["still_ok"] == 3


def test_a_roll_up_that_could_not_count_every_path_says_so(cli, project):
    deploy(project)
    for width in (50, 51):
        make_item(project, output={f"field{n}": 1 for n in range(width)})
    release = start(project, preview_of(project, outcome="ok"))
    execute({"output": {f"field{n}": 2 for n in range(50)}})

    shown = cli("releases", "show", release, "--json").json

    assert (shown["changes_of"], shown["changes_total"], shown["changes_undercounted"]) == (2, 51, 1)
    assert {change["change"] for change in shown["changes"]} == {"changed"}
    assert "1 item changed in too many places" in cli("releases", "show", release).out


def test_paths_that_a_long_list_kept_from_being_read_count_as_cut():
    before, after = (clean_record(RecordFactory(output={"lines": [n] * 4_000, "total": n})) for n in (1, 2))
    assert changed_paths(before, after) == [("output", "lines[]", "changed"), CUT]


@pytest.mark.parametrize("most", [3, 20])
def test_rows_that_arrive_after_the_counts_are_not_a_negative_rest(cli, project, capsys, most):
    deploy(project)
    bad_items(project, 3)
    release = start(project)
    earlier = Client().get(f"releases/{release}/")
    execute()

    diffs.report(Client(), earlier, as_json=False, most=most)

    assert " more: " not in capsys.readouterr().out


@pytest.mark.parametrize("name", ["=1+1", "007", "@a", "-2", "'quoted", "2026-01-02", "1e5"])
def test_an_exported_cell_stays_text(api, project, name):
    deploy(project)
    bad_items(project, 1, item_id=name)
    release = start(project)
    execute({"output": "=HYPERLINK(1); half \ud83d"})

    [row] = csv.DictReader(
        io.StringIO(b"".join(api.get(f"/api/v1/releases/{release}/export/?format=csv")).decode("utf-8-sig"))
    )

    assert row["item_id"] == f"'{name}"
    assert (row["output"][0], json.loads(row["output"])) == ('"', "=HYPERLINK(1); half \ud83d")


def test_the_export_holds_the_new_outputs(cli, project):
    deploy(project)
    [source] = bad_items(project, 1, item_id="007")
    release = start(project)
    execute({"output": {"n": 2**64}})

    assert cli("releases", "export", release, "--out", "results.jsonl").code == 0

    row = json.loads(Path("results.jsonl").read_text())
    assert (row["source"], row["item_id"], row["verdict"], row["output"]) == (
        str(source.uuid),
        "007",
        "recovered",
        {"n": 2**64},
    )


def test_nothing_is_released_by_a_dry_run_or_without_a_yes(cli, project):
    deploy(project, "v2")
    bad_items(project, 3)
    bad_items(project, 1, input_loss="cut")
    Project.objects.update(monthly_quota=10)

    dry = cli("release", "--agent", "summarizer", "--latest", "--dry-run", "--json")
    unasked = cli("release", "--agent", "summarizer", "--latest")

    assert (dry.json["releasable"], dry.json["skipped_no_input"], dry.json["quota_remaining"]) == (3, 1, 10)
    assert all(words in unasked.err for words in ("up to 3 of the 4", "summarizer v2", "Estimated cost", "Pass -y"))
    assert (dry.code, unasked.code, Release.objects.count()) == (0, 2, 0)


def test_refusals_say_what_to_do(cli, project):
    deploy(project)
    bad_items(project, 3)
    Project.objects.update(monthly_quota=2)

    undeployed = cli("release", "--agent", "summarizer", "-y", "--json")

    assert (undeployed.code, undeployed.json["skipped_no_version"], "--latest" in undeployed.err) == (2, 3, True)
    assert "--all" in cli("release", "--latest", "-y").err
    assert "quota for 3 items, and this month has 2 left" in cli("release", "--all", "--latest", "-y").err
    assert "5/s or 120/m" in cli("release", "--all", "--rate", "fast").err
    assert not Release.objects.exists()


def test_progress_follows_a_release_without_reading_its_members(project, api):
    deploy(project)
    bad_items(project, 3)
    route = f"/api/v1/releases/{start(project)}/progress/"
    execute(batch=1, rounds=1)

    with CaptureQueriesContext(connection) as queries:
        assert api.get(route).json() == {"state": "running", "released": 3, "pending": 2, "no_worker": []}
    assert not [query for query in queries if "releases_member" in query["sql"]]

    execute()
    assert api.get(route).json() == {"state": "finished", "released": 3, "pending": 0, "no_worker": []}
