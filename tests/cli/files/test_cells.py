import pytest

from tests.cli.files.support import column, fields, jsonl, refusal, save, workbook


def table(name, *cells, delimiter=";"):
    return save("a.csv", f"output{delimiter}{name}\n" + "".join(f'x{delimiter}"{cell}"\n' for cell in cells))


@pytest.mark.parametrize(
    "written",
    [
        "2026-08-13T14:30:00Z",
        "2026-08-13 14:30",
        "2026-08-13 16:30:00.000+02",
        "2026-08-13 14:30:00 UTC",
        "2026-08-13 07:30:00 -0700 PDT",
        "2026/8/13 14:30",
        "2026年8月13日 14:30",
        "13/08/2026 14:30",
        "8/13/26 2:30 PM",
        "13.08.2026, 14.30",
        "13-Aug-26 14:30",
        "August 13th, 2026 at 2:30 p.m.",
        "Thu, 13 Aug 2026 14:30:00 GMT",
        "Thu Aug 13 2026 16:30:00 GMT+0200 (Central European Summer Time)",
        "20260813T143000Z",
        "20260813143000",
        "1786631400",
        "1786631400000",
        "46247,604166667",
    ],
)
def test_times_as_exports_spell_them(written):
    assert column("created_at", table("Created At", written)) == ["2026-08-13T14:30:00Z"]


def test_the_rest_of_the_column_or_the_user_settles_day_and_month():
    def first(*cells, **reading):
        return column("created_at", table("created_at", *cells), **reading)[0][:10]

    assert first("01/02/2026", "25/02/2026") == first("01/02/2026", dates="dmy") == first("1.2.2026") == "2026-02-01"
    assert first("01/02/2026", "02/25/2026") == first("01/02/2026", dates="mdy") == "2026-01-02"
    assert first("03/03/2026") == "2026-03-03"
    assert "--dates dmy" in refusal(table("created_at", "01/02/2026", "03/02/2026"))
    assert "written both ways" in refusal(table("created_at", "25/02/2026", "02/25/2026"))
    assert "read as mdy" in refusal(table("created_at", "25/02/2026"), dates="mdy")


@pytest.mark.parametrize(
    "written", ["2026-08-13 14:30 CST", "31/02/2026", "2026", "14:30", "soon", "1e99", "1969-01-01"]
)
def test_what_is_no_certain_time_is_refused(written):
    assert f'created_at is "{written}"' in refusal(table("created_at", written))


def test_numbers_as_locales_spell_them():
    counts = ["1200", "1,200", "1.200", "1\u00a0200", "1200,0", "1.2E+03"]
    assert column("input_tokens", table("prompt_tokens", *counts, "n/a", "")) == [1200] * 6 + [None] * 2
    assert column("duration_ms", table("duration_ms", "1234,5", "1.234,5", "1,234.5")) == [1234.5] * 3
    assert column("duration_ms", table("duration_ms", "1.234", "1,234", delimiter=",")) == [1.234, 1234]
    assert "may be 1234 or 1.234" in refusal(table("duration_ms", "1,234"))
    for wrong in ("12,5", "-3", "many", "inf"):
        assert "Write a whole number" in refusal(table("input_tokens", wrong))


def test_what_pandas_makes_of_ids_and_gaps():
    [row] = fields(save("a.jsonl", '{"id": 7.0, "tenant": NaN, "error": NaN, "created_at": 1786631400000}'))
    assert row == {"item_id": "7", "tenant": None, "error": None, "created_at": "2026-08-13T14:30:00Z"}


def test_a_map_names_a_column_or_a_path_in_one():
    maps = ["output=reply.parts.0", "ID=Ticket No", "input=output"]
    as_json = save("a.jsonl", jsonl({"ticket_no": "07", "output": "asked", "reply": {"parts": ["said"]}}))
    as_csv = save("a.csv", 'Ticket No,output,Reply\n07,asked,"{""parts"": [""said""]}"\n')
    expected = [{"item_id": "07", "input": "asked", "output": "said"}]
    assert fields(as_json, maps=maps) == fields(as_csv, maps=maps) == expected
    assert "Did you mean --map output=answer?" in refusal(as_csv, maps=["answer=output"])
    assert "FIELD=COLUMN" in refusal(as_csv, maps=["output"])


def test_the_files_other_numbers_settle_a_point_before_three_zeros():
    def counts(*cells):
        return column("input_tokens", table("input_tokens", *cells, delimiter="\t"))

    assert counts("15.000", "1.200") == [15_000, 1_200]
    assert counts("15.000", "950") == [15_000, 950]
    assert counts("15.000", "1200.000") == [15, 1_200]
    assert counts(*["15.000", "7.000", "3.000", "9.000", "12.000"]) == [15, 7, 3, 9, 12]
    assert "may be 15000 or 15" in refusal(table("input_tokens", "15.000", delimiter="\t"))
    rows = [["output", "input_tokens", "duration_ms"], ["x", "15.000", "2.500"], ["x", "1.200", "900"]]
    assert [list(row.values())[1:] for row in fields(workbook(Sheet=rows))] == [[15_000, 2_500], [1_200, 900]]


def test_objects_written_as_json_text_read_as_they_do_in_csv():
    as_json = save("a.jsonl", jsonl({"input": '{"n": 1}', "output": "{}"}, {"input": "[see", "output": '{"a": ""}'}))
    as_csv = save("a.csv", 'input,output\n"{""n"": 1}",{}\n[see,"{""a"": """"}"\n')
    expected = [{"input": {"n": 1}, "output": {}}, {"input": "[see", "output": {"a": ""}}]
    assert fields(as_json) == fields(as_csv) == expected
