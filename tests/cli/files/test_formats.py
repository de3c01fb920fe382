import csv
import gzip
import io
import json
import os
import threading
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from papayya.cli.files.formats import jsonstream, source
from papayya.cli.files.importing import LAYOUT
from papayya.cli.files.reader import Reading, open_rows, read_values
from papayya.core.errors import Refused
from tests.cli.files.support import column, fields, jsonl, refusal, save

ROWS = [
    {"item_id": "007", "input": "Où, ça; là", "output": 'He said "no"\nand left'},
    {"item_id": "008", "input": {"n": [1, 2]}, "output": ""},
]
CSV = 'id,input,output\n007,"Où, ça; là","He said ""no""\nand left"\n008,"{""n"": [1, 2]}",\n'


def delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def respelt(**dialect):
    return delimited(csv.reader(io.StringIO(CSV)), **dialect)


SAVED = {
    "plain.csv": CSV,
    "no-suffix": CSV,
    "marked.CSV": "\ufeff" + CSV,
    "utf-16.txt": respelt(delimiter="\t").encode("utf-16"),
    "utf-16-unmarked.csv": CSV.encode("utf-16-be"),
    "windows.csv": respelt(delimiter=";").encode("cp1252"),
    "mac.csv": respelt(lineterminator="\r", quoting=csv.QUOTE_ALL),
    "bars.csv": respelt(delimiter="|"),
    "hinted.csv": "sep=;\r\n" + respelt(delimiter=";"),
    "titled.csv": "Answers, August\nExported:,2026-08-01\n,,\n" + CSV + "\n  \n,,\n",
    "fenced.csv": f"```csv\n{CSV}```\n",
    "header-case.csv": CSV.replace("id,input,output", "Item ID ,INPUT,Output"),
    "spaced.csv": CSV.replace("id,input,output", "id, input, output").replace(',"', ', "'),
    "joined.csv": CSV.replace("\n008", "\n\ufeffid,input,output\n008"),
    "indexed.csv": CSV.replace("id,", ",id,").replace("007", "0,007").replace("008", "1,008"),
    "pandas.csv": CSV.replace('""n""', "'n'"),
    "forced-text.csv": CSV.replace("007", '"=""007"""'),
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "lines.jsonl": "\ufeff" + jsonl(*ROWS).replace("\n", "\r\n\r\n"),
    "lines-with-commas.txt": jsonl(*ROWS).replace("\n", ",\n"),
    "lines.jsonl.gz": gzip.compress(jsonl(*ROWS).encode("utf-16")),
    "array.json": json.dumps(ROWS),
    "array.jsonl": json.dumps(ROWS),
    "pretty.json": json.dumps(ROWS, indent=2),
    "pages.json": "".join(json.dumps([row], indent=2) for row in ROWS),
    "from-jq": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "wrapped.json": json.dumps({"data": ROWS, "next": {"page": None}}, indent=1),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(name):
    assert fields(save(name, SAVED[name])) == ROWS


@given(
    st.lists(st.tuples(*[st.text("ab ,;|\t\"'\r\né\0", max_size=8)] * 2), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
)
def test_any_cells_come_back_exactly(cells, delimiter):
    rows = [("id", "input", "output"), *(("x", *pair) for pair in cells)]
    read = fields(save("any.csv", delimited(rows, delimiter=delimiter)))
    assert [(row["input"], row["output"]) for row in read] == cells


@given(
    st.lists(
        st.text(max_size=200) | st.lists(st.floats(-9, 9), max_size=20) | st.integers() | st.none(),
        min_size=1,
        max_size=9,
    ),
    st.sampled_from([None, 2]),
)
def test_an_array_is_read_across_any_boundary_of_the_window(values, indent):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jsonstream, "_CHUNK_CHARS", 3)
        read = read_values(Path(save("any.json", json.dumps(values, indent=indent))))
        assert [value for _, value in read] == values


def test_values_know_their_lines():
    assert list(read_values(Path(save("a.json", '[\n {"a":\n 1},\n\n 2]')))) == [(2, {"a": 1}), (5, 2)]
    assert list(read_values(Path(save("a.jsonl", "[1, 2]\n\n[3]\n")))) == [(1, [1, 2]), (3, [3])]
    with pytest.raises(Refused, match=r"Line 2 of a\.jsonl: This is not JSON"):
        list(read_values(Path(save("a.jsonl", "1\n{oops\n"))))


def test_a_cell_may_be_larger_than_the_csv_modules_own_limit():
    assert column("output", save("big.csv", f'id,output\na,"{"word " * 500_000}"\n')) == ["word " * 500_000]


def test_tsv_may_have_no_quoting_at_all():
    saved = save("a.tsv", 'id\toutput\na\t"Yes," she said\nb\t"never closed\nc\t5" disk\n')
    assert column("output", saved) == ['"Yes," she said', '"never closed', '5" disk']


def test_stray_quotes_in_tsv_do_not_merge_rows():
    saved = save("a.tsv", 'id\tinput\n1\t"Hello\n2\tsecond\n\n3\tsaid 5"\n4\t"quoted"\n')
    assert "A quote opens here and closes on line 5" in refusal(saved)
    saved = save("b.tsv", 'id\tinput\ttenant\n1\t"Hello\nthere"\tacme\n')
    assert column("input", saved) == ["Hello\nthere"]


def test_a_word_far_down_a_lone_column_is_not_its_header():
    words = ["house", "landlord", "tenant", "rent"]
    assert column("input", save("a.csv", "\n".join(["word", *words])), maps=["input=word"]) == words
    with open_rows(Path("a.csv"), LAYOUT, Reading()) as rows:
        assert (rows.table.names, len(list(rows.raw))) == (["word"], 4)
    assert column("output", save("b.csv", "August\noutput\nYes\n")) == ["Yes"]


def test_a_lone_column_keeps_its_empty_answers_and_text_that_only_looks_like_json():
    assert column("output", save("a.csv", 'output\n[Yes]\n""\n\n42\n[]\n')) == ["[Yes]", "", "42", []]


def test_a_named_pipe_is_read():
    os.mkfifo("pipe")
    threading.Thread(target=save, args=("pipe", gzip.compress(CSV.encode())), daemon=True).start()
    assert fields("pipe") == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("text", ["café €5", "naïve™", "25°C ±2", "Grüße aus Köln", "¿Qué tal?", "©®"])
def test_a_short_file_keeps_its_accents_and_signs(encoding, text):
    assert column("output", save("a.csv", f"id,output\na,{text}\n".encode(encoding))) == [text]


def test_a_stray_byte_spoils_only_its_own_row():
    saved = save("a.csv", "id,output\na,café\n".encode() + b"b,caf\xe9\n" + "c,Köln\n".encode())
    with open_rows(Path(saved), LAYOUT, Reading()) as rows:
        assert [raw.line if raw.problem else raw.value[1] for raw in rows.raw] == ["café", 3, "Köln"]


def test_an_accent_far_into_the_file_decides_its_encoding():
    saved = save("late.csv", ("id,output\n" + f"a,{'x' * 60_000}\n" * 20 + "b,café €5\n").encode("cp1252"))
    assert column("output", saved)[-1] == "café €5"


@pytest.mark.parametrize(("encoding", "text"), [("cp1251", "Привет"), ("cp1255", "שלום"), ("shift_jis", "はい")])
def test_another_encoding_is_asked_for_and_not_guessed(encoding, text):
    saved = save("a.csv", ("id,output\n" + "a,Plain words\n" * 200 + f"a,{text}\n").encode(encoding))
    assert "--encoding" in refusal(saved)
    assert column("output", saved, encoding=encoding)[-1] == text
    assert 'no encoding "rot13"' in refusal(saved, encoding="rot13")


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.csv", "", "has no rows"),
        ("a.csv", "id,output,Output\na,b,c\n", 'more than one column "output"'),
        ("a.csv", "id,output\na,b,c\n", "has 3 cells, and the header names 2"),
        ("a.csv", "id,input,output\na,b\n", "has 2 cells, and the header names 3"),
        ("a.csv", 'id,output\na,"open\nb,c\n', "quote is out of place"),
        ("a.csv", "id,output,input_tokens\na,b,3\nTotal,,3\n", "row of totals"),
        ("a.csv", "id,output\n1.23457E+11,b\n", "a spreadsheet has rounded it"),
        ("a.csv", "id,output\na,é\n".encode() + b"b,\xe9\n", "another encoding"),
        ("a.csv", CSV.encode("utf-16")[:-1], "not utf-16 text throughout"),
        ("a.json", json.dumps(ROWS, indent=1)[:-9], "may have been cut short"),
        ("a.json", '[\n{"output": 1}\n{"output": 2}]', "at line 3"),
        ("a.json", "[" * 5_000, "nested over"),
        ("a.gz", gzip.compress(CSV.encode())[:-12], "damaged or cut short"),
        ("a.xls", b"\xd0\xcf\x11\xe0\xa1\xb1", "Save it as .xlsx"),
        ("a.png", b"\x89PNG" + bytes(range(256)), "not text"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_what_cannot_be_read_says_why(name, content, words):
    assert words in refusal(save(name, content))


def test_what_is_not_a_file_is_refused():
    assert "is a folder" in refusal(".")
    assert "no file at gone.csv" in refusal("gone.csv")
    assert "is a device" in refusal(os.devnull)


@pytest.mark.parametrize(
    ("name", "start"), [("a.jsonl", '{"output": "'), ("a.json", '["'), ("a.csv", 'id,output\na,"')]
)
def test_a_row_has_a_limit(name, start):
    assert "over 32 MiB" in refusal(save(name, start + ("x" * 1023 + "\n" * name.endswith("csv")) * 33 * 1024))


def test_a_gzip_bomb_is_refused(monkeypatch):
    monkeypatch.setattr(source, "_PACKED_BYTES", 1_000_000)
    assert "over 200 times its size" in refusal(save("a.gz", gzip.compress(b"\n" * 5_000_000)), encoding="utf-8")


def test_a_file_has_a_limit():
    with open("sparse.csv", "wb") as file:
        file.truncate(65 * 1024**3)
    assert "over 64 GiB" in refusal("sparse.csv")


def test_rows_that_lie_deeper_in_an_object_are_found_or_their_place_is_named():
    def results(*rows):
        return save("a.json", json.dumps({"evalId": "e", "results": {"prompts": [{"raw": "?"}], "results": rows}}))

    assert column("output", results({"output": "a"}, {"output": "b"})) == ["a", "b"]
    nested = results({"response": {"output": "a"}})
    assert "as in --rows results.results --map output=response.output" in refusal(nested)
    assert column("output", nested, rows="results.results", maps=["output=response.output"]) == ["a"]
    assert column("output", nested, maps=["output=response.output"]) == ["a"]
    assert 'no rows at "result". It has lists of objects at results.prompts' in refusal(nested, rows="result")


def test_a_file_that_is_not_text_and_one_with_a_single_sign_in_windows_1252():
    assert "is not text" in refusal(save("a.csv", bytes(range(256)) * 4))
    assert "is not text" in refusal(save("a.csv", bytes(400)))
    assert column("output", save("a.csv", "output\n£5\n".encode("cp1252"))) == ["£5"]
