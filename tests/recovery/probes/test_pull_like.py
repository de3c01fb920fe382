from pathlib import Path

from tests.factories import make_item, make_items


def test_each_proposal_has_a_sentence_a_count_and_a_command(cli, project):
    make_items(project, 8, output={"summary": "Fine.", "note": None})
    example, _ = make_items(project, 2, output={"summary": "", "note": None})

    shown = cli("pull", "--like", str(example.uuid)[:8])

    lines = [line.strip() for line in shown.out.splitlines() if line]
    assert lines[2] == '2  every item of the tenant "acme" whose "output" step gave no value for "summary" (20% of 10)'
    assert lines[3].endswith('{"summary": "", "note": null}')
    assert lines[5] == "--where field_blank:summary"
    assert cli(*lines[6].split()[1:], "--dry-run", "--json").json["total"] == 2
    assert lines[7:9] == [
        "These conditions are true of nearly all of the step's items:",
        '10  every item of the tenant "acme" whose "output" step gave no value for "note" (100% of 10)',
    ]
    assert lines[-1].startswith('below_size_floor, above_size_ceiling of "output": no baseline exists')
    assert not Path("fixtures").exists()

    answer = cli("pull", "--like", example.item_id, "--json").json
    wanted = {"label": "output", "condition": "field_blank", "field_key": "summary", "count": 2}
    assert wanted.items() <= answer["proposals"][0].items()
    assert set(answer["refusals"][0]) == {"label", "condition", "reason"}


def test_nothing_fits_is_an_answer_and_a_slip_is_a_refusal(cli, project):
    fine = make_item(project)
    twins = make_items(project, 2, item_id="twin")

    plain = cli("pull", "--like", fine.item_id)
    assert (plain.code, "Nothing fits" in plain.out) == (0, True)
    ambiguous = cli("pull", "--like", "twin")
    assert (ambiguous.code, [str(item.uuid) in ambiguous.err for item in twins]) == (2, [True, True])
    for slip, words in [
        (("--like", fine.item_id, "--tenant", "acme"), "--tenant cannot be used with it"),
        (("--like", fine.item_id, "--since", "2999-01-01"), "in the future"),
        (("--all-tenants",), "goes with --like"),
        (("--probe", fine.uuid), "There is no probe"),
        (("--drift-episode", "nonsense"), "There is no drift episode"),
    ]:
        refused = cli("pull", *slip)
        assert (refused.code, words in refused.err) == (2, True), refused.err
