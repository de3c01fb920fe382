import json
from pathlib import Path

from papayya.ledger.models import Item, ItemRecord, Step
from papayya.operations.erasing import erase_items
from papayya.operations.models import Purge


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


def test_a_second_import_adds_the_inputs_that_were_missing_and_not_those_that_were_purged(cli, project):
    file = write(*({"id": name, "question": f"{name}?", "other": "x", "error": "boom"} for name in ("kept", "purged")))
    assert "--map input=COLUMN" in cli("import", file, "--agent", "tutor").err
    erase_items(Purge(project=project, payloads_only=True), [Item.objects.get(item_id="purged").pk])

    second = cli("import", file, "--agent", "tutor", "--map", "input=question", "--json").json
    third = cli("import", file, "--agent", "tutor", "--map", "input=other", "--json").json

    assert (second["imported"], second["duplicates"], third["imported"]) == (1, 1, 0)
    assert {item.item_id: (item.record.load().get("input"), item.input_problem) for item in Item.objects.all()} == {
        "kept": ("kept?", ""),
        "purged": (None, "none"),
    }


def test_an_error_in_text_is_named_as_the_sdk_would_have_named_it(cli):
    limited = "openai.RateLimitError: 429 Too Many Requests"
    errors = [limited, {"type": "APITimeoutError"}, {"type": "Timeout", "category": "code"}, "It broke: badly"]
    cli(
        "import",
        write(*({"error": error, "steps": [{"label": "ask", "error": error}]} for error in errors)),
        "--agent",
        "a",
    )

    stored = [[step["error"] for step in row.load()["steps"]] for row in ItemRecord.objects.order_by("pk")]

    assert all(of_step == of_item for of_step, of_item in stored)
    assert [(error["type"], error["category"], error.get("message")) for _, error in stored] == [
        ("RateLimitError", "rate_limit", "429 Too Many Requests"),
        ("APITimeoutError", "timeout", None),
        ("Timeout", "code", None),
        ("Error", "code", "It broke: badly"),
    ]
