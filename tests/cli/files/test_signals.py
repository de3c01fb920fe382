from signals.models import Signal
from signals.naming import with_items
from tests.cli.files.support import jsonl, save

REVIEWS = (
    "Ticket;Tenant;Verdict;Reason;Corrected output;Occurred at\n"
    "007;acme;Bad;Résumé is empty;;13/08/2026 14:30\n"
    '008;acme; corrected ;;"{""summary"": ""Better""}";01/09/2026\n'
    "009;acme;good;;;\n"
)


def test_a_sheet_of_judgements_names_its_items_and_adds_nothing_twice(cli):
    items = jsonl(*({"id": id, "tenant": "acme", "output": "x", "created_at": "2026-08-01"} for id in ("007", "008")))
    cli("import", save("items.jsonl", items), "--agent", "a")
    command = ("flag", "--file", save("reviews.csv", REVIEWS.encode("cp1252")), "--agent", "a", "--map", "id=ticket")

    first, second = (cli(*command, "--source", "ticket", "--json") for _ in range(2))

    assert (first.code, first.json["stored"], first.json["unmatched"]) == (0, 3, 1)
    assert 'line 4: No item is named "009" yet' in first.err
    assert (second.code, second.json["stored"], second.json["duplicates"]) == (0, 0, 3)
    bad, corrected, _ = with_items(list(Signal.objects.order_by("item_id")))
    assert (bad.item.item_id, bad.verdict, bad.source, bad.reason) == ("007", "bad", "ticket", "Résumé is empty")
    assert (corrected.corrected_output, corrected.occurred_at.month) == ({"summary": "Better"}, 9)


def test_a_row_that_nobody_judged_is_not_flagged(cli):
    saved = save("reviews.csv", "id,verdict\na,bad\nb,\nc,meh\n,bad\n")

    refused = cli("flag", "--file", saved, "--json")

    assert (refused.code, Signal.objects.count()) == (2, 0)
    assert [row["line"] for row in refused.json["error"]["rows"]] == [3, 4, 5]
    assert cli("flag", "--file", saved, "--skip-bad-rows", "--json").json["rejects"] == "reviews.rejects.csv"
    assert [signal.item_id for signal in Signal.objects.all()] == ["a"]


def test_an_external_id_holds_across_files(cli):
    cli("flag", "--file", save("monday.csv", "id,external_id\na,t-1\n"))
    result = cli("flag", "--file", save("tuesday.csv", "id,external_id\na,t-1\nb,t-2\nc,t-1\n"), "--json")

    assert (result.code, result.json["stored"], result.json["duplicates"], result.json["rejected"]) == (1, 1, 1, 1)
    assert 'Rejected line 4: The external_id "t-1"' in result.err


def test_a_dry_run_of_signals_needs_no_server(offline_cli):
    saved = save("a.csv", "ticket,rating\n007,1\n")
    assert "--map item_id=COLUMN" in offline_cli("flag", "--file", saved, "--dry-run").err
    result = offline_cli("flag", "--file", saved, "--map", "id=ticket", "--dry-run", "--json")
    assert (result.json["first"][0]["item_id"], result.json["unused"]) == ("007", ["rating"])
