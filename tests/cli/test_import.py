import json
from pathlib import Path

from papayya.ledger.models import Item, ItemRecord, Step


def write(*rows, name="rows.jsonl"):
    Path(name).write_text("".join(row if isinstance(row, str) else json.dumps(row) + "\n" for row in rows))
    return name


def test_rows_are_graded_in_file_order_and_the_same_file_adds_nothing(cli):
    file = write(
        {"id": "a", "tenant": "acme", "input": 1, "output": "fine", "model": "m", "usage": {"prompt_tokens": 9}},
        {"id": "a", "partition_key": "acme", "input": 2, "output": ""},
        {"item_id": 7, "input": 3, "error": "boom", "agent_version": "v1"},
    )

    first, second = (cli("import", file, "--agent", "tutor", "--json").json for _ in range(2))

    assert (first["imported"], first["counts"]) == (3, {"ok": 1, "degraded": 1, "failed": 1})
    assert (second["imported"], second["duplicates"]) == (0, 3)
    assert list(Item.objects.order_by("created_at").values_list("item_id", "tenant", "model")) == [
        ("a", "acme", "m"),
        ("a", "acme", ""),
        ("7", "", ""),
    ]
    assert Step.objects.get(model="m").input_tokens == 9
    assert cli("import", file, "--agent", "another", "--json").json["imported"] == 3


def test_a_bad_row_is_named_by_line_and_nothing_is_stored(cli):
    file = write({"output": "fine"}, "\n", "{oops\n", {"tenant": "a\x00", "output": 1}, {"input": "only"})

    result = cli("import", file, "--agent", "tutor")

    assert (result.code, Item.objects.count()) == (2, 0)
    assert [line.split(":")[0].strip() for line in result.err.splitlines()[1:]] == ["line 3", "line 4", "line 5"]


def test_a_step_may_be_empty_by_design(cli):
    file = write({"output": "done", "steps": [{"label": "think", "input": "hm", "output": ""}]})

    assert cli("import", file, "--agent", "a", "--json").json["counts"]["degraded"] == 1
    assert cli("import", file, "--agent", "b", "--allow-empty", "think", "--json").json["counts"]["ok"] == 1


def test_real_trajectories_import_with_every_step_intact(cli, shared_data):
    file = shared_data / "trajectories" / "tau-airline.gpt-4o.jsonl"

    result = cli("import", file, "--agent", "airline", "--allow-empty", "think", "--json")

    rows = [json.loads(line) for line in file.read_text().splitlines()]
    stored = [record.load()["steps"][:-1] for record in ItemRecord.objects.order_by("pk")]
    assert result.json["imported"] == 200
    assert [[{key: step[key] for key in ("label", "input", "output")} for step in steps] for steps in stored] == [
        row["steps"] for row in rows
    ]
    assert not Step.objects.filter(shape__label="think", shape__outcome="degraded").exists()
