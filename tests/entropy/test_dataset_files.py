"""Columns, criteria and limits, whatever the format."""

import csv
import io
import json
import re
import sys

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dataset_files import Files, pairs
from entropy import (
    Case,
    Dataset,
    DatasetError,
    EntropyWarning,
    Suite,
    Turn,
    UsageError,
    close_to,
    contains,
    json_subset,
    matches,
)
from entropy._dataset.files import source

pytestmark = pytest.mark.filterwarnings("error::entropy.EntropyWarning")
THREE = [("Capital of Norway?", "Oslo"), ("Zip code of Holtsville, NY?", "00501"), ("Say café", "café")]
properties = settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)


def as_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list({name: None for row in rows for name in row}), quoting=csv.QUOTE_ALL)
    writer.writeheader()
    writer.writerows({k: v if isinstance(v, str) else json.dumps(v) for k, v in row.items()} for row in rows)
    return text.getvalue()


WRITERS = {
    "a.csv": as_csv,
    "a.json": json.dumps,
    "a.jsonl": lambda rows: "\n".join(json.dumps(row, ensure_ascii=False) for row in rows),
    "a.yaml": yaml.safe_dump,
}
formats = pytest.mark.parametrize("name", WRITERS)


def test_files_that_say_the_same_load_alike(shared):
    paths = sorted((shared / "inputs" / "same").iterdir())
    assert len(paths) >= 7
    for path in paths:
        assert Dataset.load(path) == Dataset(Case(text, expected) for text, expected in THREE), path


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("broken-line.jsonl", ", line 2: this is not valid JSON"),
        ("header-only.csv", " has no cases"),
        ("misspelt-expected.csv", ' has the column "expcted".*found: input, expcted.*expected="expcted"'),
        ("other-columns.csv", r' has no "input" column \(found: question, answer\). Pass input="question"'),
        ("unquoted-comma.csv", ", line 3: '00501' is under no column.*quotes"),
    ],
)
def test_bad_files_are_refused_with_place_and_cause(shared, name, message):
    with pytest.raises(DatasetError, match=name + message):
        Dataset.load(shared / "inputs" / "refused" / name)


def test_other_columns_load_once_named(shared):
    path = shared / "inputs" / "refused" / "other-columns.csv"
    assert pairs(Dataset.load(path, input="question", expected="answer")) == THREE
    with pytest.raises(DatasetError, match='no criterion.*expected="answer"'):
        Dataset.load(path, input="question")


@formats
def test_every_field_can_be_stated(files, name):
    tools = ["find", {"name": "refund", "arguments": {"order": 7}}, ["mail", {"to": "ann"}]]
    rows = [
        {"id": 7, "input": "a", "tags": ["x", "y"], "context": {"n": 1}, "expected_tools": tools},
        {"input": "b", "contains": ["p", "q"], "regex": "^p", "ignore_case": True},
        {"input": "c", "close_to": 2.5, "tolerance": "5%", "which_number": "last"},
        {"input": "d", "json_subset": {"ok": True}},
        {"turns": ["e", {"input": "f", "close_to": 0, "tolerance": 0.5}], "expected": "g"},
    ]
    wanted_tools = ["find", ("refund", {"order": 7}), ("mail", {"to": "ann"})]
    assert list(files.load(name, WRITERS[name](rows))) == [
        Case("a", id="7", tags=["x", "y"], context={"n": 1}, expected_tools=wanted_tools),
        Case("b", check=(contains("p", "q", ignore_case=True), matches("^p", ignore_case=True))),
        Case("c", check=close_to(2.5, relative=0.05, which="last")),
        Case("d", check=json_subset({"ok": True})),
        Case(turns=["e", Turn("f", check=close_to(0, 0.5))], expected="g"),
    ]


@formats
@settings(properties, max_examples=40)
@given(
    st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0\r"), min_size=1).filter(str.strip), min_size=1)
)
def test_any_input_survives_every_format(files, name, texts):
    rows = [{"input": text, "expected": "x"} for text in texts]
    loaded = files.load(name, yaml.safe_dump(rows, default_style='"') if name == "a.yaml" else WRITERS[name](rows))
    assert pairs(loaded) == [(text, "x") for text in texts]


@formats
@pytest.mark.filterwarnings("ignore::entropy.EntropyWarning")
@properties
@given(st.lists(st.sampled_from([*"{}[]\",:;\n\t -*&#'1a", "input", "turns", "tags", "close_to", "expected_tools"])))
def test_any_text_loads_or_is_refused_by_name(files, name, pieces):
    start = {"a.csv": "input,", "a.yaml": "- input: a\n  "}.get(name, '{"input": "a", ')
    try:
        assert len(files.load(name, start + "".join(pieces))) > 0
    except DatasetError as error:
        assert name in str(error)


def test_checks_in_a_file_grade_a_run(files):
    dataset = files.load("a.csv", "input,contains,close_to\nOslo it is,Oslo,\nBergen,Oslo,\nIt is 0,,0\nIt is 1,,0\n")
    statuses = [trial.status for trial in Suite().run(lambda text: text, dataset, trials=1).trials]
    assert statuses == ["passed", "failed", "passed", "failed"]


@formats
def test_inputs_alone_are_ungraded(files, name):
    (case,) = files.load(name, WRITERS[name]([{"input": "a", "tags": "t"}]))
    assert not case.graded


@formats
def test_an_unknown_column_with_no_criterion_is_refused_until_ignored(files, name):
    text = WRITERS[name]([{"answer": "b", "input": "a"}])
    assert "(found: answer, input)" in files.refusal(name, text)
    assert pairs(files.load(name, text, ignore=["answer"])) == [("a", None)]


def test_an_empty_criterion_column_is_no_criterion(files):
    assert "not known: answer" in files.refusal("a.csv", "input,expected,answer\na,,b\n")


@formats
@pytest.mark.parametrize("column", ["contians", "expected_tool", "Expected output", "tolerence", "regexp"])
def test_a_misspelt_criterion_beside_a_known_one_is_refused(files, name, column):
    assert f'"{column}"' in files.refusal(name, WRITERS[name]([{"input": "a", "expected": "b", column: "c"}]))


def test_one_case_with_its_criterion_under_another_name_is_refused(files):
    rows = [{"input": "a", "expected": "b"}, {"input": "c", "answer": "d"}]
    assert "line 2: the case has no criterion" in files.refusal("a.jsonl", WRITERS["a.jsonl"](rows))


def test_columns_that_are_not_read_are_named(files):
    with pytest.warns(EntropyWarning, match="not read: must_say") as caught:
        assert pairs(files.load("a.csv", "input,expected,must_say\na,b,c\n")) == [("a", "b")]
    assert caught[0].filename.endswith("dataset_files.py")


def test_cases_left_ungraded_among_graded_ones_are_named(files):
    with pytest.warns(EntropyWarning, match="1 of 2 cases.*line 3"):
        assert pairs(files.load("a.csv", "input,expected\na,b\nc,\n")) == [("a", "b"), ("c", None)]


def test_zero_false_and_empty_text_are_expectations(files):
    rows = [{"input": "a", "expected": value} for value in (0, False, "")]
    assert [repr(case.expected) for case in files.load("a.json", json.dumps(rows))] == ["0", "False", "''"]


def test_any_field_can_be_moved_to_another_column(files):
    (case,) = files.load("a.csv", "Key,Q,Expected\nk,a,b\n", id="key", input="q", contains="expected")
    assert case == Case("a", id="k", check=contains("b"))


def test_several_columns_make_an_input_or_a_context(files):
    text = "question,context,user\nWho?,A passage.,ann\n"
    (case,) = files.load("a.csv", text, input=["question", "context"], context=["user"])
    assert (case.input, case.context) == ({"question": "Who?", "context": "A passage."}, {"user": "ann"})


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("input,gold\na,b", {"expected": "answer"}, 'no "answer" column (found: input, gold)'),
        ("input,expected\n,b", {}, "line 2: the case has no input"),
        ("id,input\n1,a\n1,b", {}, "line 3: the id '1' is also that of line 2"),
        ("input,context\na,A passage.", {}, 'context=["context"]'),
        ("input,matches\na,(", {}, "line 2: matches: '(' is not a regular expression"),
        ("input,matches,regex\na,b,c", {}, "both 'matches' and 'regex'"),
        ("input,close_to\na,5 kg", {}, "close_to: '5 kg' is not a number"),
        ("input,expected,tolerance\na,5,1", {}, 'close_to="expected"'),
        ("input,contains\na,\"['x', 'y']\"", {}, "single quotes"),
        ("input,expected_tools\na,find(x=1)", {}, "is no tool"),
        ("input,contains,ignore_case\na,b,maybe", {}, "neither true nor false"),
        ("turns\nhello", {}, "is not a list"),
        ('turns\n"[{""input"": ""a"", ""expcted"": 1}]"', {}, "turn 1: expcted cannot be read"),
        ('input,turns\na,"[""b""]"', {}, "both an input and turns"),
    ],
)
def test_a_case_that_makes_no_sense_is_refused(files, text, options, message):
    assert message in files.refusal("a.csv", text, **options)


@formats
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_are_refused_until_named(files, name, encoding):
    data = WRITERS[name]([{"input": "Say X"}]).replace("X", "café").encode(encoding)
    assert "not UTF-8" in files.refusal(name, data) and "encoding=" in files.refusal(name, data)
    assert files.load(name, data, encoding=encoding)[0].input == "Say café"


@formats
def test_a_byte_order_mark_and_windows_line_ends_change_nothing(files, name):
    text = WRITERS[name]([{"input": "a\nb"}, {"input": "c"}]).replace("\r\n", "\n")
    assert files.load(name, "\ufeff" + text.replace("\n", "\r\n")) == files.load(name, text)


@formats
def test_an_empty_file_is_refused(files, name):
    assert "has no cases" in files.refusal(name, "\n")


def test_what_is_not_a_dataset_is_refused(files, tmp_path):
    assert "CSV UTF-8" in files.refusal("a.ods", b"PK\x03\x04")
    assert ".jsonl" in files.refusal("a.avro", b"Obj")
    with pytest.raises(DatasetError, match="absent.csv cannot be read"):
        Dataset.load(tmp_path / "absent.csv")


@pytest.mark.parametrize(
    "options", [{"encoding": "nope"}, {"delimiter": "ab"}, {"decimal": ";"}, {"input": 0}, {"expected": ["a"]}]
)
def test_a_bad_option_is_named(files, options):
    with pytest.raises(UsageError, match=f"^{next(iter(options))}="):
        files.load("a.csv", "input\na\n", **options)


def test_a_file_past_the_size_limit_is_refused(tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(source.MAX_BYTES + 1)
    with pytest.raises(DatasetError, match="200 MB"):
        Dataset.load(tmp_path / "a.csv")


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a.yaml"])
def test_nesting_is_limited(files, name):
    def nested(depth):
        return '[{"input": ' + "[" * (depth - 2) + "]" * (depth - 2) + "}]"

    assert len(files.load(name, nested(100))) == 1
    assert "more than 100 deep" in files.refusal(name, nested(101))
    assert re.search("100 deep|nesting depth", files.refusal(name, nested(100_000)))  # libyaml may say so first


def test_messages_hold_no_control_characters(files):
    assert "\x1b" not in files.refusal("a.csv", "input,\x1b[2J\na,b\n")


def test_yaml_without_its_extra_names_the_extra(files, monkeypatch):
    monkeypatch.setitem(sys.modules, "yaml", None)
    assert "[yaml]" in files.refusal("a.yaml", "- a")
