import pytest

from papayya.core.text import as_text_cell


@pytest.mark.parametrize(
    "cell", ["=1+1", "'own", "#N/A", "TRUE", "007", "1e5", "(5)", "MARCH1", "Mar-5", "1-Jan", "9:30 pm", "2026-01-02"]
)
def test_a_cell_that_a_spreadsheet_would_convert_gets_an_apostrophe(cell):
    assert as_text_cell(cell) == f"'{cell}"


@pytest.mark.parametrize("cell", ["", "acme", "May", "a1", "order-7", "3f2a9c10-77", "12 apples"])
def test_other_text_stays_as_it_is(cell):
    assert as_text_cell(cell) == cell
