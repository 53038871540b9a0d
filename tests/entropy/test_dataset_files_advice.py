"""Files from other tools, criteria that cannot be read, and what every case of a file shares."""

import json

import pytest

from dataset_files import Files
from entropy import Case, Dataset, DatasetError, EntropyWarning, Suite, UsageError, current_trial, excludes
from entropy.tools import spelling_settings


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)


def passes(dataset, answer):
    return [trial.passed for trial in Suite().run(lambda _: answer, dataset, trials=1).trials]


IDEAL = json.dumps({"input": "Two wheels?", "ideal": ["bike", "bicycle"]})


def test_a_list_of_ideal_answers_is_advised_as_one_of_and_the_advice_works(files):
    refusal = files.refusal("a.jsonl", IDEAL)
    assert ('one_of="ideal"' in refusal, 'expected="ideal"' in refusal) == (True, False)
    assert passes(files.load("a.jsonl", IDEAL, one_of="ideal"), "bicycle") == [True]
    with pytest.warns(EntropyWarning, match='one_of="ideal"'):
        files.load("a.jsonl", IDEAL, expected="ideal")


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [("__expected", "icontains:salut", "promptfoo"), ("answer", '"3 * 4 = 12\n#### 12"', "worked solutions")],
)
def test_another_tools_notation_is_named_and_never_advised(files, column, cell, cause):
    table = f"input,{column}\nHi,{cell}\n"
    refusal = files.refusal("a.csv", table)
    assert (cause in refusal, f'expected="{column}"' in refusal) == (True, False)
    assert cause in files.refusal("a.csv", table, expected=column)


@pytest.mark.parametrize("column", ["expected", "one_of", "contains", "excludes"])
@pytest.mark.parametrize(
    "cell",
    [
        *("not-contains:refund", "llm-rubric: is polite", "similar(0.8):Hi", "contains-json", "latency(500)"),
        *("file://check.py", '"[{""type"": ""icontains"", ""value"": ""hi""}]"'),
    ],
)
def test_promptfoos_assertions_are_refused_at_their_line(files, column, cell):
    refusal = files.refusal("a.csv", f"input,{column}\na,b\nc,{cell}\n")
    assert f"line 3: {column} holds promptfoo's assertions" in refusal and "Move each" in refusal


@pytest.mark.parametrize(
    "case",
    [
        "turns: [{input: a, expected: 'icontains:hi'}]",
        "input: a\n  expected: [{type: is-json}]",
        "input: a\n  expected: b\n  assert: [{type: not-contains, value: refund}]",
    ],
)
def test_promptfoos_assertions_are_refused_in_a_turn_and_as_objects(files, case):
    assert "promptfoo's assertions" in files.refusal("a.yaml", f"- {case}\n")


def test_an_answer_that_looks_like_an_assertion_can_be_stated_as_the_refusal_says(files):
    assert 'in one_of, as a list such as ["grade: A"]' in files.refusal("a.csv", "input,expected\na,grade: A\n")
    assert passes(files.load("a.csv", 'input,one_of\na,"[""grade: A""]"\n'), "grade: A") == [True]
    assert files.load("a.yaml", "- {input: a, expected: {type: python}}")[0].expected == {"type": "python"}


@pytest.mark.parametrize(
    ("header", "advice", "never"),
    [
        ("input,not_contains", 'excludes="not_contains"', 'contains="'),
        ("input,unexpected", "The criteria are", 'expected="'),
        ("input,not_expected_tools", 'forbidden_tools="not_expected_tools"', 'expected_tools="'),
        ("Type,Question,Best Answer", 'input="Question"', '"Type"'),
        ("Type,Wording", "(found: Type, Wording)", 'input="'),
        ("prompt,question", "(found: prompt, question)", 'input="'),
        ("input,Type,Best Answer", 'expected="Best Answer"', 'expected="Type"'),
        ("input,author", "(found: input, author)", 'expected="'),
    ],
)
def test_a_hint_is_right_or_there_is_none(files, header, advice, never):
    refusal = files.refusal("a.csv", f"{header}\n{','.join('x' for _ in header.split(','))}\n")
    assert advice in refusal
    assert never not in refusal


def test_a_column_of_expected_answers_that_is_empty_is_warned_of(files):
    with pytest.warns(EntropyWarning, match='"expected", which is empty in every row'):
        files.load("a.csv", "input,expected\na,\nb,\n")


def test_a_table_states_one_of_excludes_and_forbidden_tools(files):
    table = (
        'input,one_of,excludes,ignore_case,forbidden_tools\na,bike|car,,,\nb,"[""1,000"", ""bike""]",,,\n'
        'c,,BIKE,true,\nd,,"[""bus"", ""van""]",,refund; delete\n'
    )
    dataset = files.load("a.csv", table)
    assert passes(list(dataset)[:3], "bike") == [True, True, False]
    assert dataset[3].check == excludes("bus", "van")
    assert dataset[3].forbidden_tools == ("refund", "delete")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *(("a.csv", f'input,excludes\na,"{cell}"') for cell in ("bus|van", "bus, van", "bus\nvan", "[bus, van]")),
        ("a.csv", 'input,expected,one_of\na,b,"bike, bicycle"'),
        ("a.yaml", "- input: a\n  excludes: bus, van"),
        ("a.jsonl", json.dumps({"input": "a", "excludes": '["bus", "van"]'})),
    ],
)
def test_a_text_that_may_be_a_list_is_refused(files, name, text):
    assert "or several. Write a list" in files.refusal(name, text)


def test_a_text_with_a_comma_is_excluded_whole_if_it_is_in_a_list_or_in_quotes(files):
    for name, text in [("a.csv", 'input,excludes\na,"[""No, no""]"'), ("a.yaml", "- {input: a, excludes: 'No, no'}")]:
        assert passes(files.load(name, text), "No, no") + passes(files.load(name, text), "No") == [False, True]


@pytest.mark.parametrize(
    "cell", ["refund(order=7)", "['refund']", '[""refund""', '{""tool"": ""refund""}', '["" ""]', "delete_*", "TRUE"]
)
def test_forbidden_tools_that_cannot_be_read_are_refused_beside_other_criteria(files, cell):
    assert "line 3: forbidden_tools" in files.refusal("a.csv", f'input,expected,forbidden_tools\na,b,x\nc,d,"{cell}"\n')


@pytest.mark.parametrize(
    "extra",
    [
        *({"excludes": {"tax": True}}, {"forbidden_tools": 3}, {"exclude": "x"}, {"one_off": True}),
        *({"forbiden_tools": "x"}, {"banned_tools": "x"}, {"must_not_call": "x"}, {"forbidden_words": "x"}),
        *({"must_not_contain": "x"}, {"should_include": "x"}, {"required_tools": "x"}),
    ],
    ids=repr,
)
def test_a_criterion_that_would_go_unread_is_refused_until_it_is_ignored(files, extra):
    text = json.dumps({"input": "a", "expected": "b", **extra})
    assert next(iter(extra)) in files.refusal("a.jsonl", text)
    assert list(files.load("a.jsonl", text, ignore=list(extra))) == [Case("a", "b")]


@pytest.mark.parametrize("column", ["metadata", "notes", "tool_no", "no_of_calls", "unit_function", "bank_calls"])
def test_a_column_that_is_no_criterion_is_only_warned_of(files, column):
    with pytest.warns(EntropyWarning, match=f"not read: {column}"):
        assert list(files.load("a.csv", f"input,expected,{column}\na,b,c\n")) == [Case("a", "b")]


@pytest.mark.parametrize("criterion", ["forbidden_tools", "excludes", "one_of"])
def test_a_criterion_above_the_list_of_cases_is_refused(files, criterion):
    assert f"{criterion} at its top" in files.refusal("a.yaml", f"{criterion}: x\ncases: [{{input: a, expected: b}}]")


def test_every_case_of_a_file_gets_the_setup_and_the_checks_and_the_agent_no_metadata(files):
    def basket():
        yield []

    def agent(text, **context):
        current_trial().state.append(text)
        return f"Added {context}"

    def right_basket(answer):
        return current_trial().state == current_trial().case.metadata["basket"]

    rows = [{"input": "tea", "basket": ["tea"], "contains": "Added {}"}, {"input": "jam", "basket": ["ham"]}]
    for check in (right_basket, [right_basket], {"basket": right_basket}):
        dataset = files.load("a.json", json.dumps(rows), metadata=["basket"], setup=basket, check=check, check_run=bool)
        first, second = Suite().run(agent, dataset, trials=1).trials
        assert (first.status, second.status) == ("passed", "failed")
    assert first.scores == {"contains": 1, "basket": 1}


def test_metadata_keeps_a_tables_text_and_takes_the_place_of_a_criterion(files):
    (case,) = files.load("a.csv", "id,input,expected\nx,a,007\n", metadata=["id", "expected"], check=bool)
    assert (case.id, case.expected, case.metadata) == ("x", None, {"id": "x", "expected": "007"})
    assert 'has no "goal" column' in files.refusal("a.csv", "input\na\n", metadata="goal")


def test_a_user_is_given_to_every_case_and_keeps_their_ids(files):
    plain, talking = files.load("a.csv", "input\na\na\n"), files.load("a.csv", "input\na\na\n", user=len, max_turns=3)
    assert [(case.id, case.user, case.max_turns) for case in talking] == [(case.id, len, 3) for case in plain]


def test_select_keeps_the_order_and_refuses_a_choice_that_matches_nothing():
    dataset = Dataset([Case("a", id="a", tags=["x"]), Case("b", id="b", tags=["y"]), Case("c", id="c", tags=["x"])])
    assert [case.id for case in dataset.select(["c", "a"])] == [case.id for case in dataset.select(tags="x")] == [*"ac"]
    assert (len(dataset.select(tags=["x", "y"])), len(dataset.select(["a", "b"], "y"))) == (3, 1)
    for choice in ({"ids": ["a", "z"]}, {"tags": ["x", "z"]}, {"ids": "a", "tags": "y"}, {"ids": []}):
        with pytest.raises(UsageError, match="[Nn]o case"):
            dataset.select(**choice)


def test_an_error_names_its_settings_in_the_readers_words(files):
    with pytest.raises(DatasetError, match='Pass input="question",'):
        files.load("a.csv", "question\na\n")
    spelled = spelling_settings(lambda keyword, values: f"<{keyword} {values[0]}>")
    with spelled, pytest.raises(DatasetError, match="Pass <input question>,"):
        files.load("a.csv", "question\na\n")
