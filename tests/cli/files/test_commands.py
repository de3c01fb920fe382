import csv
import gzip
import io
import json
from pathlib import Path

import openpyxl
import pytest

from papayya.cli.files import sending, spool
from papayya.cli.files.ids import read_ids
from papayya.core.errors import Refused
from papayya.core.record import output_of
from papayya.ledger.models import Item, ItemRecord, Step
from tests.cli.files.support import jsonl, save, workbook

ANSWERS = "Ticket;Question;Answer;Tokens;Why;error\n007;Où?;Là;1.200;stop;\n008;Who?;;;;NULL\n009;Why?;Bec;9;length;\n"
MAPS = ["id=ticket", "input=question", "output=answer", "output_tokens=tokens", "stop_reason=why"]
MAPPED = ["--agent", "tutor", *(f"--map={each}" for each in MAPS)]


def stored():
    records = [record.load() for record in ItemRecord.objects.order_by("item__sequence")]
    return [(record["item_id"], output_of(record)) for record in records]


def test_a_sheet_is_graded_and_is_the_same_file_when_piped_or_gzipped(cli, monkeypatch):
    saved = ANSWERS.encode("cp1252")
    first = cli("import", save("answers.csv", saved), *MAPPED, "--json")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(saved))))
    second = cli("import", "-", *MAPPED, "--json")

    assert list(Item.objects.order_by("created_at").values_list("item_id", "reason")) == [
        ("007", ""),
        ("008", "empty_string"),
        ("009", "llm_stop_reason:length"),
    ]
    assert Step.objects.get(item__item_id="007").output_tokens == 1200
    assert "Read as Windows-1252" in first.err
    assert (second.json["imported"], second.json["duplicates"], second.json["run"]) == (0, 3, first.json["run"])


def test_a_dry_run_shows_what_was_understood_and_needs_no_server(offline_cli):
    saved = save("answers.csv", ANSWERS + "010;short\n")

    text, result = (offline_cli("import", saved, *MAPPED, "--dry-run", "--skip-bad-rows", *f) for f in ([], ["--json"]))

    assert (result.code, result.json["format"], result.json["rows"]) == (1, "CSV with semicolons", 3)
    assert (result.json["columns"]["output"], result.json["first"][0]["input"]) == ("Answer", "Où?")
    assert "3 rows can be loaded: 1 ok, 2 degraded, 0 failed" in text.out
    assert "line 5: The row has 2 cells" in text.out
    assert [path.name for path in Path().iterdir()] == ["answers.csv"]


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        ("id,question,outputs\na,b,c\n", [], 'no column "output". Did you mean "outputs"? Its columns are: id, q'),
        (jsonl({"id": "a", "answer": "b"}), [], "--map output=COLUMN"),
        (jsonl({"output": "b", "org": 1}), ["--map", "tenant=orgs"], 'no column "orgs". Did you mean "org"?'),
        ("output,created_at\na,\nb,01/02/2026\n", [], 'line 3: created_at is "01/02/2026"'),
        ("id,answer,error\na,,boom\nb,fine,\n", [], "--map output=COLUMN"),
        ("id,output\n", [], "has no rows"),
    ],
)
def test_a_fault_of_the_whole_file_is_not_skipped_row_by_row(offline_cli, content, options, words):
    result = offline_cli("import", save("rows", content), "--agent", "a", "--skip-bad-rows", "--dry-run", *options)
    assert (result.code, words in result.err) == (2, True), result.err


def test_a_reply_that_was_logged_whole_is_graded_by_its_answer(offline_cli):
    reply = {"model": "m", "choices": [{"message": {"content": ""}, "finish_reason": "stop"}]}
    usage = {"input_tokens": 100, "cache_read_input_tokens": 900, "output_tokens": 0}
    saved = save("a.jsonl", jsonl({"output": reply, "usage": usage}))
    [row] = offline_cli("import", saved, "--agent", "a", "--dry-run", "--json").json["first"]
    assert (row["reason"], row["model"], row["input_tokens"], row["cached_tokens"]) == ("empty_string", "m", 1000, 900)


def test_an_output_is_not_taken_for_a_reply_and_keeps_its_own_stop_reason(offline_cli):
    quiz = {"output": {"model": "Civic", "choices": ["red", "blue"]}}
    cut = {"output": "Bec", "finish_reason": "length", "steps": [{"label": "ask", "output": "Bec"}]}
    first = offline_cli("import", save("a.jsonl", jsonl(quiz, cut)), "--agent", "a", "--dry-run", "--json").json[
        "first"
    ]
    assert [row["reason"] for row in first] == [None, "llm_stop_reason:length"]


def test_rejected_cells_stay_text_and_load_again_once_corrected(cli):
    saved = save("in.csv", "id,output,created_at\na,fine,\n007,=1+1,soon\n'b,- é,,spare\nc,\"open,\nd,fine,\n")

    result = cli("import", saved, "--agent", "a", "--skip-bad-rows", "--json")

    assert (result.code, result.json["imported"], result.json["skipped"]) == (0, 2, 3)
    rejects = Path(result.json["rejects"])
    text = rejects.read_text("utf-8-sig")
    _, first, second, third = csv.reader(io.StringIO(text))
    assert (first[1:], second[1:], third[1:]) == (
        ["'007", "'=1+1", "soon"],
        ["''b", "'- é", "", "spare"],
        ["c", '"open', ""],
    )
    assert first[0].startswith('line 3: created_at is "soon"')
    rejects.write_text(text.replace('"soon"\n', '""\n').replace(',"spare"', ""), "utf-8")
    assert cli("import", rejects, "--agent", "a").code == 0
    assert stored()[2:] == [("007", "=1+1"), ("'b", "- é"), ("c", '"open')]
    assert cli("import", saved, "--agent", "a", "--skip-bad-rows", "--json").json["rejects"] == "in.rejects-2.csv"


def test_a_workbooks_rejects_are_a_workbook_of_text(cli):
    def edit(book):
        book["Data"]["B3"].data_type = "s"

    saved = workbook(Data=[["id", "output", "created_at"], ["a", "x"], ["007", "=1+1", "soon"], ["b", "=2"]], edit=edit)
    rejects = cli("import", saved, "--agent", "a", "--skip-bad-rows", "--json").json["rejects"]

    book = openpyxl.load_workbook(rejects)
    assert [(cell.value, cell.data_type) for cell in book.active[2][1:3]] == [("007", "s"), ("=1+1", "s")]
    book.active["D2"] = None
    book.save(rejects)
    assert cli("import", rejects, "--agent", "a", "--skip-bad-rows", "--json").json["skipped"] == 1
    assert stored() == [("a", "x"), ("007", "=1+1")]


def test_rejected_json_keeps_its_spelling_and_its_note_is_no_part_of_an_input(cli):
    saved = save("in.jsonl", '{"output": 1}\n{"id": [], "output": 1.10}\n{oops\n')
    assert cli("import", saved, "--agent", "a", "--skip-bad-rows").code == 0

    noted, broken = Path("in.rejects.jsonl").read_text().splitlines()
    assert (noted.endswith('"id": [], "output": 1.10}'), broken) == (True, "{oops")
    assert json.loads(noted)["papayya_rejected_v1"].startswith("line 2: id must be text")
    corrected = save("in.rejects.jsonl", noted.replace("[]", "7"))
    [item] = cli("run", corrected, "--agent", "a", "--dry-run", "--json").json["first"]
    assert item["input"] == {"id": 7, "output": 1.1}


@pytest.mark.parametrize(("stop", "code"), [(KeyboardInterrupt(), 130), (Refused("The server went away."), 1)])
def test_an_interrupted_import_is_run_again_and_keeps_the_files_order(cli, monkeypatch, stop, code):
    saved = save("in.csv", "id,output\n" + "".join(f"{n},x\n" for n in range(7)))
    post = sending.post

    def post_until_stopped(*request):
        receipt = post(*request)
        if Item.objects.count() == 4:  # stored, and the answer lost
            raise stop
        return receipt

    monkeypatch.setattr(spool, "_BATCH_ITEMS", 2)
    with monkeypatch.context() as patch:
        patch.setattr(sending, "post", post_until_stopped)
        stopped = cli("import", saved, "--agent", "a")
    again = cli("import", saved, "--agent", "a", "--json")

    assert (stopped.code, "Stopped after 2 of 7 rows. Run the same command again" in stopped.err) == (code, True)
    assert (again.json["imported"], again.json["duplicates"]) == (3, 4)
    assert list(Item.objects.order_by("created_at").values_list("item_id", flat=True)) == list("0123456")


@pytest.mark.parametrize(
    ("name", "content", "inputs"),
    [
        ("a.csv", ',id,url,tags\n,07,a,"[1]"\n', [{"id": "07", "url": "a", "tags": [1]}]),
        ("a.csv", "Pages\nurl;kind\na, b;input\n", [{"url": "a, b", "kind": "input"}]),
        ("a.csv", "Page,,Size\nurl,kind,words\na,b,3\n", [{"url": "a", "kind": "b", "words": "3"}]),
        ("a.csv", "text\none; two\n", [{"text": "one; two"}]),
        ("a.txt", '"one"\n"two, three"\n', ["one", "two, three"]),
        ("a.txt", '"one, two"\n[1, 2]\n', ["one, two", [1, 2]]),
        ("a.json", '{"items": [{"id": 1}]}', [{"items": [{"id": 1}]}]),
        ("a.json", '{"items": [{"input": 1}]}', [1]),
    ],
)
def test_a_row_with_no_input_is_itself_the_input(offline_cli, name, content, inputs):
    result = offline_cli("run", save(name, content), "--agent", "a", "--dry-run", "--json")
    assert [item["input"] for item in result.json["first"]] == inputs


def test_a_reference_stands_in_for_an_input(offline_cli):
    saved = save("a.csv", "input,input_ref,output\n,doc-1,x\nplain,,x\n")
    for command in ("run", "import"):
        first = offline_cli(command, saved, "--agent", "a", "--dry-run", "--json").json["first"]
        assert [(item.get("input"), item.get("input_ref")) for item in first] == [(None, "doc-1"), ("plain", None)]


@pytest.mark.parametrize(
    ("name", "content", "words"), [("a.txt", "Hi\nBye\n", "no header"), ("a.csv", "a,a\n1,2", '"a"')]
)
def test_run_loses_no_row_or_cell_to_a_faulty_header(offline_cli, name, content, words):
    result = offline_cli("run", save(name, content), "--agent", "a", "--dry-run")
    assert (result.code, words in result.err) == (2, True)


def test_a_workbook_runs_on_a_real_worker(server):
    (server.folder / "agent.py").write_text(
        "import papayya\n@papayya.agent(name='echo')\ndef echo(id, text): return id == '007' and text\n"
    )
    workbook(Data=[["id", "text"], ["007", "fine"], ["007", None], ["007", "#REF!"]])
    server.cli("deploy")
    ran = server.cli("run", "book.xlsx", "--agent", "echo", "--skip-bad-rows", "--json").json
    assert (ran["counts"], ran["rejects"]) == ({"ok": 1, "degraded": 1, "failed": 0}, "book.rejects.xlsx")


def test_ids_come_from_any_format():
    files = [
        save("a.txt", "007\n\n12\n007\n"),
        save("a.json", '["007", 12]'),
        save("a.jsonl", jsonl({"id": "ours", "item_id": "007"}, {"id": 12})),
        save("a.csv.gz", gzip.compress(b'note,ID\n"two\nlines",007\nnone,\nx,12\n')),
        save("numbers.txt", "12\n007\n"),
        workbook(Data=[["007"], [12]]),
    ]
    assert [sorted(read_ids(Path(name))) for name in files] == [["007", "12"]] * len(files)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("name,ticket\na,1\n", 'none is "item_id" or "id"'),
        ("id\n", "lists no ids"),
        ("\n".join(f"a{n}" for n in range(10_001)), "over 10,000 ids"),
    ],
    ids=["columns", "none", "many"],
)
def test_a_file_that_lists_no_usable_ids_says_so(content, words):
    with pytest.raises(Refused, match=words):
        read_ids(Path(save("ids.txt", content)))


@pytest.mark.parametrize("order", [(3, 2, 1, 0), (0, 1, 2, 3), (1, 3, 0, 2)])
def test_rows_with_times_arrive_oldest_first(cli, order):
    times = ["2026-08-01", "2026-08-01", "2026-08-01T00:00:00.5", "2026-08-02"]
    rows = [{"id": n, "output": "x", "created_at": times[n]} for n in order]
    assert cli("import", save("a.jsonl", jsonl(*rows)), "--agent", "tutor").code == 0

    arrived = [int(id) for id in Item.objects.order_by("sequence").values_list("item_id", flat=True)]
    assert arrived == ([1, 0, 2, 3] if order[0] == 1 else [0, 1, 2, 3])
