import pytest

from entropy import Case, Gate, Suite, current_trial
from entropy_testing import ModelServer
from pytest_runs import run

pytest_plugins = ["pytester"]


def marked(arguments, body, more=""):
    head = f"calls = []\n{more}\n@pytest.mark.entropy({arguments})\ndef test_agent():"
    return f"{head}\n    calls.append(1); n = len(calls)\n    {body}"


def test_a_reliable_test_stops_where_a_suite_would_with_the_same_interval(pytester):
    result = run(pytester, marked("trials=100, min_success=0.8", "assert n != 3"))

    suite = Suite().run(lambda _: current_trial().index != 2, [Case("x", expected=True)], 100, until=Gate(0.8))
    result.assert_outcomes(passed=1)
    (figures,) = result.figures
    assert len(result.module.calls) == figures["entropy.total"] == suite["total"] < 100
    assert figures["entropy.success_rate"] == (suite["total"] - 1) / suite["total"]
    assert [figures["entropy.success_rate_low"], figures["entropy.success_rate_high"]] == suite["success_rate_ci"]
    assert f"test_it.py::test_agent  PASS: {suite['passed']}/{suite['total']} passed" in result.text


def test_a_failing_test_is_one_result_with_its_failures_grouped(pytester):
    body = "print(f'said {n}')\n    if n % 4 == 1: raise KeyError('k')\n    assert n % 4 == 0, f'wrong {n}'"
    result = run(pytester, marked("min_success=0.6", body))
    result.assert_outcomes(failed=1)
    total = len(result.module.calls)
    raised, passed = (total + 3) // 4, total // 4
    result.stdout.fnmatch_lines(
        [
            "Gate FAIL: success is below 60%*",
            f"{passed}/{total} passed*95% CI*",
            f"* {total - passed - raised} x test_it.py:*: AssertionError: wrong 2 (first in trial 1)",
            f"* {raised} x test_it.py:*: KeyError: 'k' (first in trial 0)",
            "E * wrong 2",
            "said 2",
        ]
    )
    assert "said 3" not in result.text


def test_inconclusive_fails_and_says_how_many_trials_it_would_take(pytester):
    result = run(pytester, marked("trials=5", "pass"))
    result.assert_outcomes(failed=1)
    assert f"about {result.figures[0]['entropy.trials_needed']} more trials" in result.text


@pytest.mark.parametrize(
    ("action", "outcomes"),
    [
        ("pass", {"passed": 1, "warnings": 0}),
        ("warn", {"passed": 1, "warnings": 1}),
        ("skip", {"skipped": 1}),
        ("xfail", {"xfailed": 1}),
    ],
)
def test_on_inconclusive_chooses_the_outcome_of_an_open_verdict_only(pytester, action, outcomes):
    result = run(pytester, marked(f"trials=5, on_inconclusive={action!r}", "assert n != 2"))
    result.assert_outcomes(**outcomes)
    assert "INCONCLUSIVE: 4/5 passed" in result.text
    run(pytester, marked(f"trials=10, on_inconclusive={action!r}", "assert False")).assert_outcomes(failed=1)


# Its first call is on the wire, to a model that is overloaded and asks not to be called again.
OUTAGE = """
import openai
from entropy_testing import Fault, ModelServer

def busy():
    with ModelServer(script=lambda _: Fault(503, {"x-should-retry": "false", "retry-after": "0"})) as server:
        client = openai.OpenAI(base_url=server.url + "/v1", api_key="dummy")
        client.chat.completions.create(model="m", messages=[])
"""


def test_a_provider_fault_is_retried_as_the_same_trial(pytester):
    body = "seen.append(current_trial().index)\n    if n == 2: busy()"
    result = run(pytester, marked("min_success=0.5", body, f"seen = []\n{OUTAGE}"))
    result.assert_outcomes(passed=1)
    assert result.module.seen[:4] == [0, 1, 1, 2]
    assert (result.figures[0]["entropy.success_rate"], result.figures[0]["entropy.retries"]) == (1, 1)


def test_provider_faults_stay_in_the_denominator_and_never_fail_the_gate(pytester):
    result = run(pytester, marked("trials=40, min_success=0.9, retries=0", "if n % 2: busy()", OUTAGE))
    (figures,) = result.figures
    assert figures["entropy.verdict"] == "inconclusive"
    assert (figures["entropy.success_rate"], figures["entropy.provider_errors"]) == (0.5, 20)


def test_an_outage_stops_the_trials_and_is_never_a_pass(pytester):
    result = run(pytester, marked("retries=1, on_inconclusive='pass'", "busy()", OUTAGE))
    result.assert_outcomes(failed=1)
    assert len(result.module.calls) == 6
    assert "INCONCLUSIVE: stopped because the provider keeps failing" in result.text


def test_an_assertion_after_a_failed_call_keeps_its_reason_and_is_undecided(pytester):
    body = "with contextlib.suppress(openai.APIError): busy()\n    assert False, 'no refund'"
    result = run(pytester, marked("", body, f"import contextlib\n{OUTAGE}"))
    assert (result.figures[0]["entropy.undecided"], result.figures[0]["entropy.retries"]) == (3, 0)
    assert "3 x test_it.py" in result.text and "after a failed model call: AssertionError: no refund" in result.text


def test_an_exit_costs_one_trial(pytester):
    result = run(pytester, marked("min_success=0.5", "if n == 2: raise SystemExit(3)"))
    result.assert_outcomes(passed=1)
    assert "1 x test_it.py:9: SystemExit: 3" in result.text


def test_pytest_exit_ends_the_run(pytester):
    result = run(pytester, marked("", "if n == 2: pytest.exit('enough')"))
    assert (result.ret, len(result.module.calls)) == (pytest.ExitCode.INTERRUPTED, 2)


@pytest.mark.parametrize(
    ("mark", "body", "outcomes"),
    [
        ("skip", "pass", {"skipped": 1}),
        ("xfail(run=False)", "pass", {"xfailed": 1}),
        ("xfail", "assert n % 5 == 0", {"xfailed": 1}),
        ("xfail", "assert n != 2", {"xpassed": 1}),
        ("xfail(strict=True)", "assert n != 2", {"failed": 1}),
        ("xfail(raises=KeyError)", "raise KeyError", {"xfailed": 1}),
        ("xfail(raises=KeyError)", "raise OSError", {"failed": 1}),
        ("filterwarnings('ignore')", "pytest.skip('no key')", {"skipped": 1}),
        ("filterwarnings('ignore')", "pytest.xfail('known')", {"xfailed": 1}),
    ],
)
def test_skip_and_xfail_apply_to_the_whole_test(pytester, mark, body, outcomes):
    run(pytester, marked("min_success=0.6", body, f"@pytest.mark.{mark}")).assert_outcomes(**outcomes)


def test_a_later_skip_neither_hides_failures_nor_counts_as_a_pass(pytester):
    result = run(pytester, marked("", "assert n == 2\n    pytest.skip('odd')"))
    result.assert_outcomes(failed=1)
    assert (result.figures[0]["entropy.verdict"], result.figures[0]["entropy.passed"]) == ("fail", 0)


def test_bad_arguments_are_errors_that_name_the_fix_and_run_nothing(pytester):
    fixes = {
        "50": "it takes keywords only",
        "trails=5": "it has no argument trails=. Did you mean trials=?",
        "trials=0": "trials must be a whole number from 1",
        "trials=True": "trials must be a whole number from 1",
        "retries=-1": "retries must be a whole number from 0",
        "seed='a'": "seed must be a whole number",
        "min_success=80": "min_success must be above 0 and below 1, not 80",
        "confidence=1": "confidence must be",
        "on_inconclusive='maybe'": "on_inconclusive must be one of 'fail'",
    }
    tests = [f"@pytest.mark.entropy({given})\ndef test_{n}(): calls.append(1)" for n, given in enumerate(fixes)]
    result = run(pytester, "\n".join(["calls = []", *tests, "def test_other(): pass"]))
    result.assert_outcomes(errors=len(fixes), passed=1)
    assert result.module.calls == []
    for n, fix in enumerate(fixes.values()):
        assert f"@pytest.mark.entropy on test_{n}: {fix}" in result.text


def test_escapes_in_a_failure_are_shown_and_not_obeyed(pytester):
    result = run(pytester, marked("min_success=0.5", r"if n == 2: raise ValueError('\x1b[2J')"))
    assert r"ValueError: \x1b[2J" in result.text
    assert "\x1b" not in result.text


def test_off_the_wire_no_trial_is_known_to_have_failed_at_its_first_call_and_none_starts_again(pytester):
    result = run(pytester, marked("trials=40, min_success=0.8, wire=False", "if n % 2: busy()", OUTAGE))
    assert (result.figures[0]["entropy.success_rate"], result.figures[0]["entropy.verdict"]) == (0.5, "inconclusive")


@pytest.mark.parametrize(("wire", "verdict"), [(True, "pass"), (False, "fail")])
def test_the_wire_resends_a_call_that_the_test_would_take_for_a_wrong_answer(pytester, wire, verdict):
    with ModelServer(fail_every=2, fail_status=503, fail_headers={"Retry-After": "0"}) as server:
        request = {"model": "m", "messages": [{"role": "user", "content": "hi"}]}
        body = f"assert requests.post('{server.url}/v1/chat/completions', json={request}).ok"
        result = run(pytester, marked(f"min_success=0.8, wire={wire}", body, "import requests"))
    assert result.figures[0]["entropy.verdict"] == verdict
