import gzip
import sys
import zipfile
from datetime import date, datetime
from pathlib import Path

from openpyxl.utils.datetime import CALENDAR_MAC_1904
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS

from papayya.cli.files.formats import source
from papayya.cli.files.formats import workbook as workbooks
from tests.cli.files.support import column, fields, refusal, repack, save, workbook

SHEET = "xl/worksheets/sheet1.xml"
ANSWERS = [["id", "output"], ["a", "fine"]]


def test_cells_keep_their_meaning():
    def edit(book):
        book.epoch = CALENDAR_MAC_1904
        book["Data"]["A4"].number_format = "00000"
        book["Data"].merge_cells("B4:B5")

    rows = [
        ["Answers for August"],
        [],
        ["ID", "Tenant", "Input", "Output", "Created at"],
        [42, "acme", date(2026, 2, 1), 1.5, datetime.fromisoformat("2026-08-13T14:30"), None, "a note"],
        ["007", None, '{"n": 1}', None, date(2026, 2, 1)],
    ]
    saved = workbook(Data=rows, edit=edit)
    assert [list(row.values()) for row in fields(saved)] == [
        ["00042", "acme", "2026-02-01", 1.5, "2026-08-13T14:30:00Z"],
        ["007", "acme", {"n": 1}, "", "2026-02-01T00:00:00Z"],
    ]
    assert fields(save("packed.xlsx.gz", gzip.compress(Path(saved).read_bytes()))) == fields(saved)


def test_texts_as_excel_stores_them():
    texts = (
        '<x:sst xmlns:x="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><x:si><x:t>output</x:t></x:si>'
        "<x:si><x:r><x:t>one_x000D_\n</x:t></x:r><x:r><x:t>a_x005F_x0020_b</x:t></x:r>"
        '<x:rPh sb="0" eb="1"><x:t>reading</x:t></x:rPh></x:si></x:sst>'
    )
    cells = ['<c t="s"><v>0</v></c>', '<c t="s"><v>1</v></c>', '<c t="str"><f>A2</f><v>worked out</v></c>']
    cells.append('<c t="str"><f>""</f><v></v></c><c><v>1</v></c>')
    rows = "".join(f"<row>{cell}</row>" for cell in cells)
    sheet = f'<worksheet xmlns="{SHEET_MAIN_NS}"><dimension ref="A1"/><sheetData>{rows}</sheetData></worksheet>'
    saved = repack(workbook(Data=ANSWERS), "xl/sharedStrings.xml", lambda _: texts)
    assert "cannot be read as a workbook" in refusal(repack(saved, SHEET, lambda _: sheet))
    listing = f'<Override PartName="/xl/sharedStrings.xml" ContentType="{SHARED_STRINGS}"/></Types>'.encode()
    repack(saved, "[Content_Types].xml", lambda xml: xml.replace(b"</Types>", listing))
    assert column("output", saved) == ["one\r\na_x0020_b", "worked out", ""]


def test_a_cell_that_lost_its_value_is_not_an_answer():
    assert "a formula with no saved result" in refusal(workbook(Data=[["id", "output"], ["a", "=1+1"]]))
    assert "output holds #NAME?" in refusal(workbook(Data=[["id", "output"], ["a", "#NAME?"]]))
    assert "rounded" in refusal(workbook(Data=[["id", "output"], [1.23456789012345e18, "x"]]))
    assert column("output", workbook(Data=[["id", "output", "score"], ["a", "x", "#DIV/0!"]])) == ["x"]


def test_a_sheet_is_chosen_only_when_it_alone_can_be_meant():
    assert column("output", workbook(Notes=[["Read me"]], Empty=[], Data=ANSWERS)) == ["fine"]
    saved = workbook(July=ANSWERS, August=[["output"], ["later"]])
    assert 'the sheets "July", "August". Choose one with --sheet' in refusal(saved)
    assert column("output", saved, sheet="august") == ["later"]
    assert 'Did you mean "August"' in refusal(saved, sheet="Agust")
    assert "Leave out --sheet" in refusal(save("a.csv", "output\nx"), sheet="July")


def test_each_sheet_is_an_import_of_its_own(cli):
    saved = workbook(July=ANSWERS, August=ANSWERS)
    loads = [cli("import", saved, "--agent", "a", "--sheet", sheet, "--json") for sheet in ("July", "August", "july")]
    assert [load.json["imported"] for load in loads] == [1, 1, 0]


def test_what_is_no_sound_workbook_is_refused(monkeypatch):
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("answers.csv", "output\nx")
    assert "Unpack it" in refusal("a.zip")
    assert "cannot be read as a workbook" in refusal(save("a.xlsx", Path(workbook(Data=ANSWERS)).read_bytes()[:-99]))
    assert "cannot be read as a workbook" in refusal(repack(workbook(Data=ANSWERS), SHEET, lambda xml: xml[:-30]))
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(6))
    bomb = f'<!DOCTYPE a [<!ENTITY e0 "{"x" * 1000}">{entities}]>'.encode()
    saved = repack(workbook(Data=ANSWERS), SHEET, lambda xml: bomb + xml.replace(b"fine", b"&e6;"))
    assert "amplification" in refusal(saved)
    saved = repack(workbook(Data=ANSWERS), SHEET, lambda xml: xml.replace(b'<row r="2"', b'<row r="2000000000"'))
    monkeypatch.setattr(workbooks, "_MOST_ROWS", 100)
    assert "over 100 rows" in refusal(saved)
    monkeypatch.setattr(source, "_PACKED_BYTES", 1_000_000)
    assert "over 200 times its size" in refusal(repack(workbook(Data=ANSWERS), SHEET, lambda xml: xml + b" " * 9**7))


def test_a_workbook_has_a_limit(monkeypatch):
    monkeypatch.setattr(workbooks, "_UNPACKED_BYTES", 100_000)
    assert "the limit for a workbook" in refusal(repack(workbook(Data=ANSWERS), SHEET, lambda xml: xml + b" " * 10**5))


def test_a_rejected_row_keeps_its_texts_whole(cli):
    texts = ["=1+1", " a\rb ", "_x000D_", "#N/A", "long " * 8_000]
    rows = [["id", "output"], ["a", "fine"], *([1e18, f"text {at}"] for at in range(len(texts)))]

    def fill(xml):
        for at, text in enumerate(texts):
            stored = text.replace("_x", "_x005F_x").replace("\r", "_x000D_")
            xml = xml.replace(f"text {at}".encode(), stored.encode())
        return xml

    cli("import", repack(workbook(Data=rows), SHEET, fill), "--agent", "a", "--skip-bad-rows")
    assert column("output", "book.rejects.xlsx", maps=["id=none"]) == texts


def test_without_openpyxl_the_way_out_is_named(monkeypatch):
    saved = workbook(Data=ANSWERS)
    monkeypatch.setitem(sys.modules, "openpyxl.reader.excel", None)
    assert "pip install openpyxl" in refusal(saved)
