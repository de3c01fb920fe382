import json
from pathlib import Path

import pytest

from tests.factories import make_item
from tests.replay.releases.support import bad_items


def test_pull_says_when_it_writes_fewer_than_the_cohort(cli, project):
    bad_items(project, 6, partition_key="acme")
    bad_items(project, 1, partition_key="globex")

    result = cli("pull", "--agent", "summarizer", "--limit", 2, "--json")

    assert "The cohort is 7 items; pulling 2" in result.err
    assert (result.json["total"], [m["tenant"] for m in result.json["members"]]) == (7, ["acme", "globex"])
    assert [json.loads(Path(file).read_text())["record_id"] for file in result.json["files"]] == [
        member["id"] for member in result.json["members"]
    ]
    assert cli("pull", "--preview", result.json["preview"], "--dry-run", "--json").json["total"] == 7


def test_pulling_again_changes_no_file_and_a_dry_run_writes_none(cli, project):
    bad_items(project, 2, item_id="same name")
    assert "release --preview" in cli("pull", "--dry-run").out
    assert not Path("fixtures").exists()

    def pulled():
        cli("pull")
        return {file.name: file.read_bytes() for file in Path("fixtures").iterdir()}

    first = pulled()
    assert sorted(Path(name).suffix for name in first) == [".json", ".json", ".profile"]
    assert pulled() == first


def test_recorded_text_cannot_steer_the_terminal(cli, project):
    make_item(project, item_id="a/../b", input="half \ud83d", error="\x1b[2J[bold]boom\n")

    shown = cli("items", "show", "a/../b")

    assert (shown.code, "\x1b" in shown.out) == (0, False)
    assert "\\x1b[2J[bold]boom\\n" in shown.out
    assert "half \\ud83d" in shown.out
    assert cli("pull").code == 0


def test_an_ambiguous_item_id_lists_the_candidates(cli, project):
    items = bad_items(project, 2, item_id="co_41")
    result = cli("items", "show", "co_41")

    assert result.code == 2
    assert all(str(item.uuid) in result.err for item in items)
    assert cli("items", "show", str(items[0].uuid)[:8], "--json").json["id"] == str(items[0].uuid)


def test_triaged_items_leave_the_feed_until_reopened(cli, project):
    first, *_ = bad_items(project, 3)
    assert "Showing 2 of 3" in cli("triage", "list", "--limit", 2).err

    assert cli("triage", "dismiss", first.item_id).out == "Dismissed 1 item.\n"
    assert "Left out: 1 triaged item" in cli("pull", "--dry-run").err
    assert cli("triage", "acknowledge").code == 2
    assert cli("triage", "acknowledge", "--tenant", "acme", "--json").json["changed"] == 2
    assert cli("triage", "list", "--json").json["total"] == 0
    assert cli("triage", "reopen", "--all", "--json").json["changed"] == 3


@pytest.mark.parametrize(
    "saved",
    [
        b"007\nb,2\n",
        b"\xef\xbb\xbf007\r\n\r\n b,2 \r\n",
        "007\nb,2".encode("utf-16"),
        b'Complaints\nName;Item ID\nx;007\n;\ny;"b,2"\n',
    ],
)
def test_ids_are_read_as_people_save_them(cli, project, saved):
    for name in ("007", "b,2", "7"):
        bad_items(project, 1, item_id=name)
    Path("ids.txt").write_bytes(saved)

    members = cli("pull", "--ids-from", "ids.txt", "--dry-run", "--json").json["members"]

    assert [member["item_id"] for member in members] == ["007", "b,2"]


def test_a_misused_command_exits_2_with_one_json_object(offline_cli):
    result = offline_cli("pull", "--limit", "none", "--json")
    assert (result.code, result.json["error"]["code"]) == (2, "usage")
    assert "papayya up" in offline_cli("pull").err
