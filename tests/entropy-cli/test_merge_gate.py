import json

import pytest

from entropy import Case, LLMCall, Results, Suite, compare, record

CASES = [Case(number, expected="yes", id=f"c{number}") for number in range(27)]


def logged(name, agent, cases=CASES, trials=10):
    Suite(prices={"m": (1, 1)}).run(agent, cases, trials, log=name)


def exit_code(cli, **limits):
    """That of comparing old with new, after checking that ``assert_no_worse`` agrees."""
    flags = [f"--max-{name}-increase={limit}" for name, limit in limits.items()]
    ended, comparison = cli("compare old new", *flags), compare(Results.load("old"), Results.load("new"))
    if ended.code:
        with pytest.raises(AssertionError, match="Comparison FAIL" if ended.code == 1 else "Comparison INCONCLUSIVE"):
            comparison.assert_no_worse(**limits)
    else:
        comparison.assert_no_worse(**limits)
    return ended.code, ended.out


def test_one_broken_case_exits_1_though_the_mean_is_inconclusive(cli):
    logged("old", lambda number: "yes" if number != 1 else "no")
    logged("new", lambda number: "yes" if number else "no")
    code, out = exit_code(cli)
    assert code == 1
    assert out.startswith("NO CLEAR CHANGE: success 96.3% -> 96.3%")
    assert "1 case regressed" in out.partition("\n")[0]


@pytest.mark.parametrize(("answer", "trials", "code"), [("no", 10, 3), ("no", 3, 3), ("yes", 10, 0)])
def test_cases_that_broke_with_their_check_exit_3(cli, answer, trials, code):
    touched = [CASES[0], *(Case(case.input, check=lambda text: text == "yes", id=case.id) for case in CASES[1:5])]
    logged("old", lambda number: "yes", CASES[:5], trials)
    logged("new", lambda number: answer if number else "yes", touched, trials)
    found, out = exit_code(cli)
    assert found == code
    assert "4 cases left out" in out.partition("\n")[0]


def test_cost_fails_only_when_it_is_shown_to_be_over_its_limit(cli):
    def spending(tokens):
        return lambda number: record(LLMCall(model="m", input_tokens=tokens, output_tokens=0)) or "yes"

    logged("old", spending(100), CASES[:3])
    logged("new", spending(150), CASES[:3])
    assert [exit_code(cli, cost=limit)[0] for limit in (0.2, 0.5)] == [1, 0]
    assert "cost rose by 50.0%" in exit_code(cli, cost=0.2)[1]
    assert exit_code(cli)[0] == 0


def test_an_incomplete_run_exits_3(cli, project):
    logged("old", lambda number: "yes", CASES[:2])
    (project / "new").write_text("".join((project / "old").read_text().splitlines(keepends=True)[:9]))
    assert exit_code(cli)[0] == 3


def test_run_takes_the_baseline_as_its_prior_and_keeps_to_the_limits(cli, project):
    assert cli("run bots:good cases.csv --log old --price my-model=1,1").code == 0
    dearer = "run bots:good cases.csv --baseline old --margin 0.25 --price my-model=2,2"
    assert cli(f"{dearer} --min-success 0.5 --log new").code == 0
    assert json.loads((project / "new").read_text().partition("\n")[0])["settings"]["until"]["prior"]["counts"] == {
        "first": [10, 0],
        "second": [10, 0],
    }
    assert cli(f"{dearer} --max-cost-increase 0.5").code == 1


VARIANTS = "--variant old=bots:good --variant new="


@pytest.mark.parametrize(
    ("rest", "code"),
    [
        ("bots:bad", 0),
        ("bots:bad --margin 0.2", 1),
        ("bots:good --margin 0.2 --trials 50", 0),
        ("bots:good --margin 0.01", 3),
    ],
)
def test_only_a_margin_makes_an_experiment_a_gate(cli, rest, code):
    ended = cli(f"run cases.csv {VARIANTS}{rest}")
    assert (ended.code, ended.err) == (code, "")
    assert [line.split()[0] for line in ended.out.splitlines()[:3]] == ["Variant", "old", "new"]


def test_an_experiment_logs_resumes_and_reports(cli):
    line = "run bots:good cases.csv --variant new=bots:flaky --log out --json"
    cut_short = cli(f"{line} --budget-tokens 500")
    assert (cut_short.code, json.loads(cut_short.out)["complete"]) == (3, False)
    assert "--resume" in cli(line).err
    ended = cli(f"{line} --resume")
    assert (ended.code, json.loads(ended.out)["leaders"]) == (0, ["bots:good"])
    assert cli("report out").out == ended.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run bots:bad", "Missing argument 'CASES'"),
        ("run cases.csv --variant a=bots:bad", "two or more"),
        ("run cases.csv --variant a=bots:bad --variant bots:bad", "NAME=AGENT"),
        ("run cases.csv --variant a=bots:bad --variant a=bots:bad", "name of its own"),
        (f"run cases.csv {VARIANTS}bots:bad --min-success 0.9", "for a single run"),
        ("run bots:bad cases.csv --margin 0.1", "or --variant"),
        ("run bots:bad cases.csv --max-cost-increase 0.1", "Add --baseline"),
        ("compare a b --max-latency-increase -1", "at least 0"),
    ],
)
def test_flags_that_make_no_sense_are_refused_before_any_trial(cli, project, line, message):
    ended = cli(line)
    assert ended.code == 2
    assert message in ended.err
    assert not (project / "called").exists()
