"""CSV and TSV, as people and spreadsheets write them."""

import csv

import pytest

from dataset_files import Files, pairs
from entropy import close_to, contains

pytestmark = pytest.mark.filterwarnings("error::entropy.EntropyWarning")


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "sep=;\ninput;expected\na, b;007\nc;d",
        "input|expected\na, b|007\nc|d",
        "input\texpected\na, b\t007\nc\td",
        'input,expected\r"a, b",007\rc,d\r',
        'expected, input\n007, "a, b"\nd, c',
        'input  ,expected\n"a, b",007  \nc      ,d',
        ',input,expected\n0,"a, b",007\n1,c,d',
        'input,expected,,\n"a, b",007,,\nc,d,,',
        'input,expected\n"a, b",007,\nc,d,',
        'input,expected\n"a, b",007\n\ufeffinput,expected\nc,d',
        'Cases, March\nExported by,Ann\n\ninput,expected\n"a, b",007\nc,d',
        '# one, two\ninput,expected\n"a, b",007\nc,d',
        "Cases;\nINPUT;Expected\na, b;007\nc;d",
    ],
)
def test_the_same_table_in_another_dress_loads_alike(files, text):
    assert pairs(files.load("a.csv", text)) == [("a, b", "007"), ("c", "d")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("input,expected,Expected \na,b,c", "line 1: more than one column is named expected"),
        ('input,expected\na,b\n"c,d\ne,f', "line 3: a cell opens with a quote"),
        ('input,expected\n"a,b\nc,d\n"e",f', "line 2: a cell opens with a quote"),
        ('input,expected\n"a\nb",c\nd,e,f', "line 4: 'f' is under no column"),
        ("input,expected,\na, b,c\n", "line 2: 'c' is under no column"),
        ("input,expected\na,b\nc, d,\n", "line 3: there are more cells than columns"),
        ("input,expected\na,b\nc;d", "line 3: the row ends after 1 of 2 cells"),
        ("input\nHello, world", "line 2: 'world' is under no column"),
        ("a,b\ninput,expected\nz,y", "line 1: this looks like a case"),
        ("a\ninput\nz", "line 1: this looks like a case"),
        ("question;answer\na, b, c;d", "(found: question, answer)"),
        ("Capital of Norway?,Oslo", 'has no "input" column'),
    ],
)
def test_a_table_that_could_be_misread_is_refused(files, text, message):
    assert message in files.refusal("a.csv", text)


def test_a_single_column_keeps_the_marks_that_are_not_its_delimiter(files):
    assert files.load("a.csv", "input\na; b | c")[0].input == "a; b | c"
    assert files.load("a.tsv", "input\na, b")[0].input == "a, b"
    assert files.load("a.csv", "input\na, b", delimiter=";")[0].input == "a, b"


def test_cells_stay_text(files):
    values = ["1.10", "NULL", "N/A", "TRUE", "1e3", "2024-01-02", "=1+1", "[1]"]
    dataset = files.load("a.csv", "input,expected\n" + "".join(f"{value},{value}\n" for value in values))
    assert pairs(dataset) == [(value, value) for value in values]
    assert {type(case.input) for case in dataset} == {str}


def test_a_long_cell_loads_and_the_csv_module_is_left_alone(files):
    before = csv.field_size_limit()
    assert len(files.load("a.csv", "input\n" + "x" * 1_000_000)[0].input) == 1_000_000
    files.refusal("a.csv", 'input\n"x')
    assert csv.field_size_limit() == before


def test_names_are_split_and_text_to_look_for_is_not(files):
    (case,) = files.load("a.csv", 'input,tags,Expected Tools,contains\na,x; y,"find, refund","[1], [2]"')
    assert (case.tags, case.expected_tools, case.check) == (("x", "y"), ("find", "refund"), contains("[1], [2]"))


@pytest.mark.parametrize(
    ("number", "decimal", "value"),
    [("3,14", ",", 3.14), ("1,234", ".", 1234), ("1.234", ",", 1234), ("1.234", ".", 1.234)],
)
def test_a_number_that_depends_on_the_decimal_mark_needs_it_named(files, number, decimal, value):
    text = f"input;close_to\na;{number}"
    assert f"line 2: close_to: '{number}' depends on the decimal mark" in files.refusal("a.csv", text)
    assert files.load("a.csv", text, decimal=decimal)[0].check == close_to(value)


@pytest.mark.parametrize(
    ("text", "value"),
    [("input,close_to\na,1.234", 1.234), ("input;close_to\na;3.14", 3.14), ("input;close_to\na;1E-3", 0.001)],
)
def test_a_number_with_one_reading_is_read(files, text, value):
    assert files.load("a.csv", text)[0].check == close_to(value)
