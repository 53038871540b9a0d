"""JSON, JSON Lines and YAML."""

import pytest

from dataset_files import Files, pairs
from entropy import contains

pytestmark = pytest.mark.filterwarnings("error::entropy.EntropyWarning")
A, C = '{"input": "a", "expected": "b"}', '{"input": "c", "expected": "d"}'


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", f'{{"name": "smoke", "cases": [{A}, {C}]}}'),
        ("a.json", f"{A}\n{C}\n"),
        ("a.jsonl", f"[\n{A},\n{C}\n]"),
        ("A.NDJSON", f"\n{A}\n\n\ufeff{C}"),
        ("a.yml", "cases:\n- {input: a, expected: b}  # note\n- input: c\n  expected: d"),
        ("a.yaml", "input: a\nexpected: b\n---\ninput: c\nexpected: d\n---\n"),
        ("a.yaml", "- &first {input: a, expected: b}\n- {<<: [{expected: d}, *first], input: c}"),
    ],
)
def test_the_same_cases_in_another_layout_load_alike(files, name, text):
    assert pairs(files.load(name, text)) == [("a", "b"), ("c", "d")]


def test_a_list_of_texts_is_a_list_of_inputs(files):
    assert (
        pairs(files.load("a.json", '["a", "b"]'))
        == pairs(files.load("a.yaml", "- a\n- b"))
        == [("a", None), ("b", None)]
    )


def test_one_line_is_one_case(files):
    assert pairs(files.load("a.jsonl", A)) == [("a", "b")]
    assert pairs(files.load("a.jsonl", '{"input": ["a", "b"], "expected": "c"}\n')) == [(["a", "b"], "c")]
    assert pairs(files.load("a.jsonl", '{"input": "a\u2028b"}\n{"input": "c"}')) == [("a\u2028b", None), ("c", None)]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", '[{"input": "a", "expected": 1, "expected": 2}]', "'expected' is given twice"),
        ("a.jsonl", A + '\n{"input": {"k": 1, "k": 2}}', "line 2: the key 'k' is given twice"),
        ("a.jsonl", A + '\n{"input": "a", "expected": NaN}', "line 2: 'NaN'"),
        ("a.json", '[{"input": ' + "9" * 5000 + "}]", "too many digits"),
        ("a.json", f"[\n{A},\n]", "not valid JSON"),
        ("a.json", f"[{A}, 3]", "case 2: 3 is not a case"),
        ("a.json", '{"input": {"0": "a"}, "expected": {"0": "b"}}', 'orient="records"'),
        ("a.json", '{"input": ["a", "c"], "expected": ["b", "d"]}', 'orient="records"'),
        ("a.json", f'{{"train": [{A}], "test": [{C}]}}', "train, test at its top"),
        ("a.json", '{"question": "a", "answer": "b"}', 'Pass input="question"'),
        ("a.yaml", "contains: x\ncases:\n- input: a", "cases, contains at its top"),
        ("a.yaml", "- input: a\n  expected: b\n  input: c", "line 3: the key 'input' is given twice"),
        ("a.yaml", "- input: a\n- input: Say: hi", "line 2: this is not valid YAML"),
        ("a.yaml", "- input: a\n- expected: b", "line 2: the case has no input"),
        ("a.yaml", "- input: Refund the café order #123", "line 1: YAML drops '#123'"),
        ("a.yaml", "- input: a\n  expected: #fff", "line 2: YAML drops '#fff'"),
        ("a.yaml", "- input: !!python/name:os.getcwd", "the tag"),
        ("a.yaml", "- &a {input: *a}", "no finished anchor"),
        ("a.yaml", "- input: {{name}}", "is not text"),
        ("a.yaml", "- What is this: a cat?", 'has no "input" column'),
        ("a.yaml", "just text", "is not a case"),
    ],
    ids=lambda value: value[:40],
)
def test_a_document_that_could_be_misread_is_refused(files, name, text, message):
    assert message in files.refusal(name, text)


@pytest.mark.parametrize(
    "value", ["NO", "yes", "on", "00501", "0x1F", "1_000", "12:30", "2024-01-02", "1.10", "1e3", ".nan"]
)
def test_yaml_keeps_what_was_written(files, value):
    (case,) = files.load("a.yaml", f"- id: {value}\n  input: {value}\n  expected: {value}\n  contains: {value}")
    assert (case.id, case.input, case.expected, case.check) == (value, value, value, contains(value))
    assert type(case.expected) is str


def test_yaml_has_the_types_that_json_has(files):
    text = "- {input: 4, expected: false, context: {a: 2.50, b: true, c: null, d: NO, e: 00501, f: '1', no: !!str 1}}"
    (case,) = files.load("a.yaml", text)
    assert (case.input, case.expected) == (4, False)
    assert case.context == {"a": 2.5, "b": True, "c": None, "d": "NO", "e": "00501", "f": "1", "no": "1"}


def test_a_yaml_blocks_last_line_break_is_not_looked_for(files):
    assert files.load("a.yaml", "- input: a\n  contains: |\n    Oslo\n")[0].check("It is Oslo.")


def test_cases_do_not_share_what_an_alias_stands_for(files):
    first, second = files.load("a.yaml", "- input: &x [1]\n- input: *x")
    assert first.input == second.input and first.input is not second.input


def test_aliases_cannot_get_round_the_limits(files):
    wide = "".join(f"- &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(30))
    assert "aliases expand past the limit" in files.refusal("a.yaml", "- &a0 []\n" + wide)
    deep = "".join(f"- &a{n + 1} [*a{n}]\n" for n in range(200))
    assert "more than 100 deep" in files.refusal("a.yaml", "- &a0 []\n" + deep)
