"""Workbooks and Parquet files give the cases that the same table gives as a CSV, or a message that says why not."""

import csv
import io
import sys
import zipfile
from datetime import date, datetime, time

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dataset_files import Files, pairs
from entropy import Dataset, DatasetError, EntropyWarning

TABLE = [["input", "expected"], ["Zip?", "00501"], ["2+2?", 4]]
PAIRS = [("Zip?", "00501"), ("2+2?", "4")]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return Files(tmp_path_factory.mktemp("files"))


def workbook(rows=TABLE, edit=None, formats=None, **others):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for sheet, table in [(book.active, rows), *((book.create_sheet(name), table) for name, table in others.items())]:
        for row in table:
            sheet.append(row)
    for address, style in (formats or {}).items():
        book.active[address].number_format = style
    if edit:
        edit(book.active)
    book.save(saved)
    return saved.getvalue()


def rewritten(data, *changes):
    """A workbook with edits to its XML, for what only other programs write."""
    saved = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as new:
        parts = {name: old.read(name) for name in old.namelist()}
        for before, after in changes:
            (name,) = (name for name in parts if before in parts[name])
            parts[name] = parts[name].replace(before, after)
        for name, part in parts.items():
            new.writestr(name, part)
    return saved.getvalue()


def parquet(**columns):
    pyarrow.parquet.write_table(pa.table(columns), saved := io.BytesIO())
    return saved.getvalue()


TEXT = st.text(' \n,;"0aé1.', max_size=6).filter(lambda text: text.strip() and text[0] != " ")


@settings(max_examples=20)
@given(st.lists(st.tuples(TEXT, TEXT | st.integers(-(10**14), 10**14)), min_size=1, max_size=4))
def test_every_format_gives_the_cases_of_the_csv(files, rows):
    csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL).writerows([TABLE[0], *rows])
    cases = files.load("a.csv", text.getvalue())
    assert files.load("a.xlsx", workbook([TABLE[0], *rows])) == cases
    assert files.load("a.parquet", parquet(input=[r[0] for r in rows], expected=[str(r[1]) for r in rows])) == cases


@pytest.mark.parametrize(
    ("value", "style", "text"),
    [
        (501, "00000", "00501"),
        (0.1 + 0.2, "General", "0.3"),
        (1e-7, "General", "0.0000001"),
        (-2.5, "0.00", "-2.50"),
        (0.07, "0%", "7%"),
        (12, "#,##0", "12"),
        (0, "General", "0"),
        (True, "General", "TRUE"),
        ("a_x000D_\nb", "@", "a\nb"),
        (date(2024, 1, 2), "yyyy\\-mm\\-dd;@", "2024-01-02"),
        (datetime(2024, 1, 2, 9, 5), "YYYY-MM-DD HH:MM:SS", "2024-01-02 09:05:00"),
        (time(9, 30), "h:mm", "9:30"),
    ],
)
def test_a_cell_is_read_as_it_is_shown(files, value, style, text):
    assert files.load("a.xlsx", workbook([TABLE[0], ["q", value]], formats={"B2": style}))[0].expected == text


@pytest.mark.parametrize(
    ("value", "style", "cause"),
    [
        (3.14159, "0.00", "stores 3.14159"),
        (1234, "#,##0", "stores 1234"),
        (5, '"$"#,##0.00', "shows something else"),
        (4111111111111111, "General", "only 15 digits"),
        (date(2024, 1, 2), "d-mmm", "not the text that was typed"),
        ("#N/A", "General", "the error #N/A"),
        ("=2+2", "General", "no stored result"),
    ],
)
def test_a_cell_that_could_be_read_two_ways_is_refused_unless_its_column_is_left_out(files, value, style, cause):
    data = workbook([TABLE[0], ["q", value]], formats={"B2": style})
    said = files.refusal("a.xlsx", data)
    assert "(sheet 'Sheet'), cell B2" in said and cause in said
    assert pairs(files.load("a.xlsx", data, ignore=["expected"])) == [("q", None)]


@pytest.mark.parametrize("decimal", [None, ","])
def test_an_amount_is_the_stored_number_whatever_its_format(files, decimal):
    rows, formats = [["input", "close_to", "tolerance"], ["q", 1.234, 0.001]], {"B2": '"$"#,##0', "C2": "0%"}
    (case,) = files.load("a.xlsx", workbook(rows, formats=formats), decimal=decimal)
    assert case.check("1.2352") and not case.check("1.2353")
    (case,) = files.load("a.parquet", parquet(input=["q"], close_to=[1.234]), decimal=decimal)
    assert case.check("1.234")


def test_a_formula_gives_its_stored_result(files):
    data = workbook([*TABLE[:2], ["2+2?", "=2+2"], ['=IF(1,"","x")']])
    blank = (b'<c r="A4">', b'<c r="A4" t="str">')
    four, zero = ((b"<f>2+2</f>", b"<f>2+2</f><v>%d</v>" % number) for number in (4, 0))
    assert pairs(files.load("a.xlsx", rewritten(data, blank, four))) == PAIRS
    assert "no stored result" in files.refusal("a.xlsx", rewritten(data, blank, zero))  # as XlsxWriter leaves it
    assert files.load("a.xlsx", rewritten(data, blank, zero, (b'fullCalcOnLoad="1"', b"")))[1].expected == "0"


def test_titles_gaps_styles_and_hidden_rows_change_nothing(files):
    def edit(sheet):
        sheet.merge_cells("B1:D1")
        sheet.row_dimensions[4].hidden = True
        sheet["XFD1048576"].number_format = "0.00"

    rows = [[None, "Cases for May"], [], [None, *TABLE[0]], [1, *TABLE[1]], [], [None, *TABLE[0]], [2, *TABLE[2]]]
    assert pairs(files.load("a.xlsx", workbook(rows, edit))) == PAIRS


@pytest.mark.parametrize(
    ("rows", "merged", "said"),
    [
        (TABLE, "B2:B3", "cells B2:B3: these are merged"),
        ([*TABLE, ["q", "a", "note"]], None, "row 4: 'note' is under no column (input, expected). Name its column"),
        ([TABLE[1], TABLE[0], TABLE[2]], None, "row 1: this looks like a case"),
        ([*TABLE, [None, "a"]], None, "row 4: the case has no input"),
        ([["question", "expected"], TABLE[1]], None, 'Pass input="question"'),
        ([], None, "has no cases"),
    ],
)
def test_a_sheet_that_would_lose_something_is_refused(files, rows, merged, said):
    assert said in files.refusal("a.xlsx", workbook(rows, merged and (lambda sheet: sheet.merge_cells(merged))))


def test_one_of_several_filled_sheets_must_be_named(files):
    def hide(sheet):
        sheet.parent["Lists"].sheet_state = "hidden"

    assert pairs(files.load("a.xlsx", workbook([], hide, Lists=[["x"]], Cases=TABLE))) == PAIRS
    assert "only hidden sheets (Lists)" in files.refusal("a.xlsx", workbook([], hide, Lists=TABLE))
    both = workbook([["Notes"]], Cases=TABLE)
    assert "several filled sheets (Sheet, Cases)" in files.refusal("a.xlsx", both)
    assert pairs(files.load("a.xlsx", both, sheet="Cases")) == PAIRS
    assert "no sheet 'May' (found: Sheet, Cases)" in files.refusal("a.xlsx", both, sheet="May")
    assert "has no sheets" in files.refusal("a.csv", "input\nq", sheet="Cases")


def test_parquets_plain_values_are_cells(files):
    columns = {
        "input": pa.array(["a ", None, "b"]).dictionary_encode(),
        "id": [7, None, 12345678901.0],
        "expected": pa.array([0.1, float("nan"), 4.0], pa.float32()),
        "one_of": [" x|y ", "", None],
        "day": [date(2024, 1, 2), None, None],
        "__index_level_0__": [0, 1, 2],
    }
    text = "input,id,expected,one_of,day\na ,7,0.1,x|y,2024-01-02\nb,12345678901,4,,\n"
    assert files.load("a.parquet", parquet(**columns), metadata="day") == files.load("a.csv", text, metadata="day")


def test_parquets_lists_and_structs_are_read_without_the_fields_of_other_rows(files):
    tools = [
        [{"name": "refund", "arguments": {"order": 7}}],
        [{"name": "search", "arguments": {"q": "a"}}, {"name": "x"}],
    ]
    context = pa.array([[("user", "ann")], []], pa.map_(pa.string(), pa.string()))
    first, second = files.load("a.parquet", parquet(input=["a", "b"], forbidden_tools=tools, context=context))
    assert (first.forbidden_tools, first.context) == ((("refund", {"order": 7}),), {"user": "ann"})
    assert (second.forbidden_tools, second.context) == ((("search", {"q": "a"}), "x"), {})


@pytest.mark.parametrize("value", [b"\x00", datetime(2024, 1, 2), [{"at": time(9)}]])
def test_a_parquet_type_with_no_one_spelling_is_refused_where_it_is_read(files, value):
    assert 'column "expected" of the type' in files.refusal("a.parquet", parquet(input=["q"], expected=[value]))
    with pytest.warns(EntropyWarning, match="not read: made"):
        assert pairs(files.load("a.parquet", parquet(input=["q"], expected=["a"], made=[value]))) == [("q", "a")]


def test_a_published_parquet_file_loads_as_its_refusals_advise(shared):
    path = shared / "data/traces/qa.parquet"
    with pytest.raises(DatasetError, match='Pass input="query"'):
        Dataset.load(path)
    cases = Dataset.load(path, "query", id="qid", one_of="generation_gt", ignore=["retrieval_gt"])
    assert (len(cases), cases[0].id, len(cases[0].one_of)) == (10, "1oy5tc", 1)


def test_a_small_file_that_unpacks_past_a_limit_is_refused(files, monkeypatch):
    padded = rewritten(workbook(), (b"<sheetData>", b"<sheetData>" + b" " * 50_000_000))
    assert "limit of 50 MB" in files.refusal("a.xlsx", padded)
    assert "more than 1,000,000 cases" in files.refusal("a.parquet", parquet(input=pa.repeat("q", 1_000_001)))
    monkeypatch.setattr("entropy._dataset.files.source.MAX_BYTES", 1_000_000)
    assert "limit of 1 MB" in files.refusal("a.parquet", parquet(input=pa.repeat("q" * 1000, 2000)))


@pytest.mark.parametrize(("suffix", "module"), [("xlsx", "openpyxl"), ("parquet", "pyarrow.parquet")])
def test_a_damaged_file_and_a_missing_extra_are_named(files, monkeypatch, suffix, module):
    whole = workbook() if suffix == "xlsx" else parquet(input=["q"])
    for data in (b"", b"input\nq\n", whole[:-30]):
        assert "again" in files.refusal(f"a.{suffix}", data)
    monkeypatch.setitem(sys.modules, module, None)
    assert f"needs the extra {suffix}" in files.refusal(f"a.{suffix}", whole)
