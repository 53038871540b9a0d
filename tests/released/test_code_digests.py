"""Release 0.3 knew code by its bytecode. Its logs stay usable, and what they have in words is still compared."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import released_runs
from entropy import Case, Gate, LogError, Results, UsageError, compare, contains, judged, wrap
from released_checks import CASES, SUITE, agent, is_done, judge

LOG = Path(__file__).with_name("checks-0.3.jsonl")


@pytest.fixture
def log(tmp_path):
    return shutil.copy(LOG, tmp_path)


def edited(name, **fields):
    return [replace(case, **fields) if case.id == name else case for case in CASES]


def test_an_unchanged_agent_passes_against_it_in_every_case():
    old, new = Results.load(LOG), SUITE.run(agent, CASES, 3)
    for comparison in (compare(old, new), compare(new, old)):
        assert list(comparison.cases) == [case.id for case in CASES]
        assert comparison.verdict(margin=0.5).status == "pass"
        assert "a check, setup or user in 5 cases would go unseen" in " ".join(comparison.notes)
    assert "unseen" not in " ".join(compare(new, new).notes)


def test_a_broken_agent_fails_against_it():
    broken = SUITE.run(lambda text, history: "No", CASES, 3)
    assert compare(Results.load(LOG), broken).status == "worse"


def test_it_is_rescored_and_is_a_gates_prior():
    old = Results.load(LOG)
    assert old.rescore(edited("check", check=lambda answer: False))["passed"] == 15
    with pytest.raises(UsageError, match="input of case 'user' has changed"):
        old.rescore(edited("user", input="another"))
    assert SUITE.run(agent, CASES, 20, until=Gate(0.5, prior=old)).verdict.status == "pass"


def test_it_resumes_and_then_knows_its_code(log):
    assert SUITE.run(agent, CASES, 4, log=log, resume=True)["passed"] == 24
    with pytest.raises(LogError, match="criteria of cases changed .'check'"):
        SUITE.run(agent, edited("check", check=lambda answer: True), 5, log=log, resume=True)


def test_another_agent_does_not_resume_it(log):
    with pytest.raises(LogError, match=r"the agent changed \(name\)"):
        SUITE.run(wrap(agent, name="another"), CASES, 4, log=log, resume=True)


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("plain", {"check": is_done}),
        ("check", {"expected": "Other"}),
        ("check", {"input": "other"}),
        ("check", {"context": {"region": "US"}}),
        ("check", {"check": None}),
        ("check", {"one_of": ["Done: check"]}),
        ("matcher", {"check": [contains("one"), lambda answer: len(answer) < 50]}),
        ("setup", {"expected": "Other"}),
        ("user", {"input": "other"}),
        ("user", {"expected": "Other"}),
        ("judge", {"check": judged(judge, "It is polite")}),
    ],
)
def test_a_change_that_is_not_of_code_is_seen(log, name, fields):
    cases = edited(name, **fields)
    assert compare(Results.load(LOG), SUITE.run(agent, cases, 1)).changed_cases == [name]
    with pytest.raises(LogError, match=f"of cases changed .'{name}'"):
        SUITE.run(agent, cases, 4, log=log, resume=True)


def test_a_version_1_log_shows_a_changed_answer_beside_a_check():
    old = Results.load(LOG.with_name("shop.jsonl"))
    cases = [replace(case, expected="Done") if case.id == "flaky" else case for case in released_runs.SHOP]
    assert compare(old, SUITE.run(released_runs.shop, cases, 1)).changed_cases == ["flaky"]


def test_a_check_that_is_added_today_is_a_change():
    before, after = (SUITE.run(agent, [Case("a", expected="b", check=check), CASES[0]], 1) for check in (None, is_done))
    assert len(compare(before, after).changed_cases) == 1
