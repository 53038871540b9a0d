"""Other tools' datasets are refused by name, whatever columns are chosen."""

import json

import pytest

from dataset_files import Files, pairs
from entropy import Dataset, DatasetError

TURN = {"query": "Roll a die.", "expected_tool_use": [], "reference": "4"}
EVAL_CASE = {"eval_id": "a", "conversation": [{"user_content": {}, "final_response": {}}]}
CASE = {"inputs": "2+2?", "expected_output": "4"}
CHOSEN = {"input": "inputs", "expected": "expected_output"}


@pytest.mark.parametrize(
    ("document", "options", "tool"),
    [
        ({"eval_set_id": "a", "eval_cases": [EVAL_CASE]}, {"input": "conversation", "ignore": ["eval_id"]}, "ADK"),
        ({"evalSetId": "a", "evalCases": []}, {}, "ADK"),
        ([EVAL_CASE], {"input": "conversation", "ignore": ["eval_id"]}, "ADK"),
        ([TURN], {"input": "query", "expected": "reference"}, "ADK"),
        ([{"name": "a", "data": [TURN]}], {"input": "data", "id": "name"}, "ADK"),
        ({"cases": [CASE], "evaluators": ["EqualsExpected"]}, {}, "pydantic-evals"),
        ({"cases": [CASE | {"evaluators": [{"LLMJudge": "Polite."}]}]}, CHOSEN, "pydantic-evals"),
    ],
)
def test_another_tools_dataset_is_refused_by_name(tmp_path, document, options, tool):
    assert tool in Files(tmp_path).refusal("a.json", json.dumps(document), **options)


def test_a_file_with_like_names_and_no_evaluators_is_read(tmp_path):
    assert pairs(Files(tmp_path).load("a.json", json.dumps({"cases": [CASE]}), **CHOSEN)) == [("2+2?", "4")]


@pytest.mark.parametrize(
    ("name", "tool"), [("adk.evalset.json", "Google's ADK"), ("pydantic_evals.yaml", "of pydantic-evals")]
)
def test_published_datasets_are_refused_by_name(shared, name, tool):
    with pytest.raises(DatasetError, match=tool):
        Dataset.load(shared / "data/traces" / name)
