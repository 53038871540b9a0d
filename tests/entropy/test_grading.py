"""Grading does not pass by accident, nor fail by one."""

import enum
import json
import re
from dataclasses import dataclass
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from entropy import (
    AgentRun,
    Case,
    Score,
    Suite,
    ToolCall,
    Turn,
    UsageError,
    close_to,
    contains,
    current_trial,
    excludes,
    json_subset,
    judged,
    matches,
    record,
    same_meaning,
)


def graded(answer, calls=(), input="q", **criteria):
    def agent(_):
        for call in calls:
            record(call)
        return answer

    (trial,) = Suite().run(agent, [Case(input, **criteria)], trials=1).trials
    return trial


@dataclass
class Evaluation:
    value: object
    reason: str = ""


class Outcome(NamedTuple):
    passed: bool
    reason: str


class Mark(enum.Enum):
    PASS = 1
    FAIL = 2


@pytest.mark.parametrize(
    "result",
    [
        {"pass": False},
        {"passed": False, "score": 1},
        {"score": 0},
        {"verdict": "no"},
        {"polite": True, "short": False},
        (False, "too long"),
        ("too long", np.False_),
        [True, False],
        [{"pass": True}, {"pass": False}],
        "FAIL",
        "false",
        "No: too long",
        Evaluation(False),
        Evaluation("I"),
        SimpleNamespace(success=False),
        Outcome(False, "too long"),
        Mark.FAIL,
        ValueError("too long"),
        Score(0.9, passed=False),
    ],
    ids=repr,
)
def test_a_failure_in_another_tools_shape_is_a_failure(result):
    assert graded("Bergen", check=lambda _: result).status == "failed"
    assert graded("Bergen", check_run=lambda _: result).status == "failed"


@pytest.mark.parametrize(
    "result", [{"pass": False, "reason": "too long"}, (False, "too long"), Evaluation(False, "too long")], ids=repr
)
def test_such_a_failure_keeps_its_reason(result):
    assert graded("Bergen", check=lambda _: result).reason == "too long"


@pytest.mark.parametrize(
    "result",
    [{"pass": True}, (True, "fine"), [True, True], "PASS", Evaluation(True), Mark.PASS, {"score": 1}],
    ids=repr,
)
def test_a_pass_in_another_tools_shape_is_a_pass(result):
    assert graded("Bergen", check=lambda _: result).passed


@pytest.mark.parametrize(
    "result",
    [{"score": 0.2}, {"relevance": 0.1}, (0.2, "poor"), (0,), "too long", iter([False]), contains("Oslo"), 0.5, -1],
    ids=lambda result: type(result).__name__,
)
def test_a_result_that_could_be_a_failure_is_a_check_error(result):
    trial = graded("Bergen", check=lambda _: result)
    assert (trial.status, "return a bool or a Score" in trial.reason) == ("check_error", True)


@pytest.mark.parametrize(
    ("answer", "check", "passes"),
    [
        ("No", lambda a: re.search("No", a), True),
        ("No", lambda a: re.search("Yes", a), False),
        ("false 0", lambda a: re.findall(r"\w+", a), True),
        ("a=0", lambda a: re.findall(r"(\w)=(\d)", a), True),
        ("No", lambda a: re.findall(r"\d", a), False),
        (" No ", lambda a: a.strip(), True),
        ("It is FAIL.", lambda a: re.search("[A-Z]{4}", a)[0].lower(), True),
        ("Code: 0", lambda a: a.partition(": ")[2], True),
        ("Hello there", lambda a: "ell" in a and a[1:4].upper(), True),
        (" ", lambda a: a.strip(), False),
        ('{"success": false}', json.loads, True),
        ("a b", lambda a: {"a", "c"} & set(a.split()), True),
        ("a b", lambda a: len(a.split()), True),
        ("There is no way", lambda a: "yes" if "Oslo" in a else "no", False),
    ],
)
def test_checks_that_rightly_rely_on_truth_values_keep_working(answer, check, passes):
    assert graded(answer, check=check).status == ("passed" if passes else "failed")


def test_a_list_of_tool_calls_is_true_whatever_the_tools_returned():
    assert graded("", [ToolCall("in_stock", {}, False)], check_run=lambda run: run.tool_calls).passed


THOUGHT = "<think>Maybe Oslo? No.</think>Bergen"


@pytest.mark.parametrize(
    ("criteria", "passes"),
    [
        ({"check": contains("Oslo")}, False),
        ({"check": matches("Oslo")}, False),
        ({"check": lambda a: "Oslo" in a}, False),
        ({"check_run": contains("Oslo")}, False),
        ({"check": excludes("Oslo")}, True),
        ({"expected": "Bergen"}, True),
        ({"one_of": ["Bergen", "Bodø"]}, True),
        ({"check": contains("<think>")}, True),
        ({"check": matches(r"</think>\s*Bergen")}, True),
        ({"check": excludes("<think>")}, False),
        ({"check": lambda a: "<think>" not in a}, False),
        ({"expected": THOUGHT}, True),
        ({"check_run": lambda run: run.output == THOUGHT}, True),
    ],
)
def test_leading_reasoning_is_set_aside_unless_the_criterion_mentions_it(criteria, passes):
    trial = graded(THOUGHT, **criteria)
    assert (trial.status, trial.run.output) == ("passed" if passes else "failed", THOUGHT)


@pytest.mark.parametrize(
    ("answer", "passes"),
    [
        ("Bergen <think>Oslo</think>", True),
        ("Write Oslo and </think> here", True),
        ("\n<thinking>Oslo</thinking>Bergen", False),
        ("Oslo?\n</think>\n\nBergen", False),
        ("<think>It is Oslo, so", False),
    ],
)
def test_only_a_leading_block_is_reasoning(answer, passes):
    assert graded(answer, check=contains("Oslo")).passed == passes


def test_reasoning_is_no_part_of_behaviour():
    results = Suite().run(lambda _: f"<think>{current_trial().index}</think>Oslo", [Case("q")], trials=4)
    assert results["behavioral_entropy"] == 0


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        ("Yes.\nOn reflection it does not.\nFinal verdict: NO", "failed"),
        ("Yes.\nOn reflection, the verdict is no.", "check_error"),
        ("<think>It might.\nYES", "check_error"),
        ("YES\n<think>But wait", "check_error"),
        ("Answer: YES", "passed"),
        ("<think>NO\nOr rather</think>YES", "passed"),
        ('```json\n{"verdict": true}\n```', "passed"),
        ('Here it is: {"reason": "NO apology", "verdict": false}', "failed"),
        ('NO, for all that it says {"verdict": true}', "check_error"),
        ('The answer says {"verdict": true}\nNO', "failed"),
    ],
)
def test_a_judges_reply_is_read_to_its_end(reply, status):
    assert graded("Sorry", check=judged(lambda _: reply, "It apologises")).status == status


def test_a_judge_sees_messages_as_text_and_no_reasoning():
    prompts = []

    def judge(prompt):
        prompts.append(prompt)
        return "YES"

    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}}
    messages = [{"role": "user", "content": [{"type": "text", "text": "Where?"}, image]}]
    check = judged(judge, "It names a city")
    assert graded(THOUGHT, input=messages, check_run=check).passed
    assert check(AgentRun(input=[messages, "Sure?"], output=THOUGHT))
    assert same_meaning(judge)(THOUGHT, "Bergen")
    assert ['Input: "user: Where? [image]' in prompt for prompt in prompts] == [True, True, False]
    assert not re.search("iVBOR|role|Oslo", "".join(prompts))


@pytest.mark.parametrize("answer", ["-₹5", "-**5**", "**-**5", "\u20115", "−US$5", "-$ 5", "It is \ufe635"])
def test_a_minus_sign_is_seen_through_currency_and_markup(answer):
    assert (close_to(5)(answer), close_to(-5)(answer)) == (False, True)


@pytest.mark.parametrize("answer", ["- 5", "- **5**", "- $5", "COVID-19 is 5", "3\u20115"])
def test_a_bullet_or_a_range_is_no_minus_sign(answer):
    assert close_to(5, which="last")(answer)


@pytest.mark.parametrize("answer", ["42 m^2", "42 m**2", "$42 \\text{ m}^{2}$", "42 m s^-1", "42 m²"])
def test_the_power_of_a_unit_is_no_number(answer):
    assert close_to(42, which="last")(answer)
    assert not close_to(2, which="any")(answer)


@pytest.mark.parametrize(
    ("one", "other"), [("10\u00a0km", "10 km"), ("cafe\u0301", "café"), ("can\u2019t", "can't"), ("“a”", '"a"')]
)
@pytest.mark.parametrize("swapped", [False, True])
def test_all_criteria_agree_on_texts_that_look_the_same(one, other, swapped):
    answer, wanted = (other, one) if swapped else (one, other)
    calls = [ToolCall("say", {"text": answer, "all": [answer]})]
    tools = [("say", {"text": wanted, "all": [wanted]})]
    checks = [contains(wanted), matches(re.escape(wanted))]
    assert graded(answer, calls, expected=wanted, one_of=[wanted], expected_tools=tools, check=checks).passed
    assert graded({answer: [answer]}, expected={wanted: [wanted]}, check=json_subset({wanted: [wanted]})).passed
    assert not excludes(wanted)(answer)
    assert graded(answer, calls, forbidden_tools=tools).status == "failed"


@pytest.mark.parametrize(
    ("expected", "answer", "passes"),
    [
        ('{"a": 1, "b": 2}', '{"b":2,"a":1}', True),
        ('{"a": 1, "b": 2}', {"b": 2, "a": 1}, True),
        ('{"a": 1}', '{"a": true}', False),
        ("FALSE", False, True),
        ("FALSE", "False", True),
        ("FALSE", True, False),
        (29, "29.00", True),
        ("29", 29.0, True),
        (29, "29.01", False),
        ("00501", "501", False),
        ("00501", 501, False),
        (501, "00501", False),
        ("1.10", "1.1", False),
        ("1.10", 1.1, False),
        ("1.1", "1.10", False),
        (1, True, False),
        ([0], [False], False),
    ],
)
def test_expected_compares_meaning_and_keeps_text_exact(expected, answer, passes):
    assert graded(answer, expected=expected).passed == passes


@pytest.mark.parametrize(
    ("answer", "passes"),
    [
        ('Here you are: {"a": 1}. Anything else?', True),
        ('As [1] says, {"a": 1}', True),
        ('```json\n{"a": 1, "code": "```py\\nx\\n```"}\n```', True),
        ('Either {"a": 1} or {"a": 2}', False),
        ('{"wrong": {"a": 1}, "cut', False),
        ('So: {"wrong": {"a": 1}}', False),
    ],
)
def test_json_subset_finds_the_one_value_in_prose(answer, passes):
    assert json_subset({"a": 1})(answer) == passes


@given(st.text(alphabet='{}[]":,a1 `\\\n<>/think-*^$'))
def test_no_answer_breaks_a_matcher(answer):
    assert contains("a")(answer) != excludes("a")(answer)
    assert json_subset({"zebra": 1})(answer) is False
    assert close_to(7, which="any")(answer.replace(",", "")) is False


def test_true_is_not_one_in_a_tools_arguments():
    wanted = [("buy", {"count": 1})]
    assert graded("", [ToolCall("buy", {"count": True})], expected_tools=wanted).status == "failed"
    assert graded("", [ToolCall("buy", {"count": 1.0})], expected_tools=wanted).passed


def test_a_call_that_was_refused_is_not_the_expected_one_but_a_tool_that_raised_is():
    refused = ToolCall("refund", {}, error="ValidationError: 1 validation error for refund\norder\n  Field required")
    trial = graded("", [refused], expected_tools=["refund"])
    assert trial.reason == "expected a call of refund; called: refund (refused, so it never ran)"
    assert graded("", [refused, ToolCall("refund", {"order": 7})], expected_tools=["refund"]).passed
    assert graded("", [ToolCall("refund", {"order": 7}, error="KeyError: 7")], expected_tools=["refund"]).passed
    assert graded("", [refused], forbidden_tools=["refund"]).status == "failed"


def test_one_of_excludes_and_forbidden_tools_say_what_went_wrong():
    criteria = {"one_of": ["bike", "bicycle"], "check": excludes("car"), "forbidden_tools": "refund"}
    assert graded(" bicycle", [ToolCall("find", {})], **criteria).passed
    assert graded("car", one_of=["bike", "bicycle"]).reason == """expected one of ["bike", "bicycle"], got 'car'"""
    assert graded("A Car", check=excludes("car", ignore_case=True)).reason == "expected no 'car' in 'A Car'"
    calls = [ToolCall("refund", {"amount": 5})]
    assert graded("", calls, forbidden_tools={"refund"}).reason.startswith("expected no call of refund; called: refund")
    assert graded("", calls, forbidden_tools=[("refund", {"amount": 6})]).passed
    case = Case(turns=[Turn("a", one_of=["b"]), "c"])
    assert Suite().run(lambda text, history: text, [case], trials=1).trials[0].criterion.startswith("turn 1: ")


@pytest.mark.parametrize(
    "fields",
    [
        {"one_of": "bike"},
        {"one_of": []},
        {"forbidden_tools": [1]},
        {"metadata": ["a"]},
        {"user": "hello"},
        {"max_turns": 3},
        {"user": print, "max_turns": 0},
        {"check": {"short": 200}},
        {"check": {1: len}},
        {"check": {"a": len}, "check_run": {"a": len}},
    ],
    ids=repr,
)
def test_a_field_that_cannot_be_used_is_refused_by_name(fields):
    with pytest.raises(UsageError, match=list(fields)[-1]):
        Case("q", **fields)


def test_a_case_with_a_user_is_refused_for_an_agent_that_cannot_converse():
    with pytest.raises(UsageError, match="is a conversation"):
        Suite().run(lambda text: text, [Case("q", user=lambda history: None)])


def test_each_new_field_changes_a_digest_and_none_changes_the_id():
    def info(**fields):
        (found,) = Suite().run(lambda text, history: text, [Case("q", **fields)], trials=1).case_info.values()
        return found

    changes = [
        {},
        {"one_of": ["q"]},
        {"forbidden_tools": ["a"]},
        {"metadata": {"a": 1}},
        {"user": lambda history: None},
    ]
    changes += [{"check": {"a": contains("q")}}, {"check": {"b": contains("q")}}, {"check": contains("q")}]
    infos = [info(**fields) for fields in changes]
    assert len({(i.input_fingerprint, i.criteria_fingerprint) for i in infos}) == len(infos)
    assert len({i.id for i in infos}) == 1
    assert info(forbidden_tools=[], metadata={}) == infos[0]
