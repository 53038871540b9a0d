import xml.etree.ElementTree as xml

import pytest

from entropy_testing import ModelServer, Reply
from pytest_runs import run

pytest_plugins = ["pytester"]

SUITE = """
    cases = [Case("a", expected="a", id="steady"), Case("b", expected="b", id="flaky")]

    @traced_tool
    def guess(): return "?"

    def agent(text):
        return guess() if text == "b" and current_trial().index % 2 else text
"""


def test_assert_passes_names_the_worst_case_its_divergence_and_how_to_run_it_again(pytester):
    source = """
    def test_suite(entropy_suite):
        entropy_suite(seed=3).run(agent, cases, trials=20).assert_passes(0.95)
    """
    result = run(pytester, SUITE + source)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(
        ["E *flaky * 10/20 *guess*", "E *Suite(seed=3).run(*'flaky'*", "*::test_suite  agent: 30/40 passed, 75.0%*"]
    )


def test_every_run_of_a_test_is_reported_with_the_seed_of_the_command_line(pytester):
    source = """
    def test_suite(entropy_suite):
        entropy_suite(seed=3).run(agent, cases, trials=2)
        asyncio.run(entropy_suite().arun(agent, cases[:1], trials=50, until=Gate(0.5)))
    """
    (figures,) = run(pytester, SUITE + source, "--entropy-seed=9").figures
    assert (figures["entropy.success_rate"], figures["entropy.2.success_rate"]) == (0.75, 1)
    assert (figures["entropy.seed"], figures["entropy.2.seed"], figures["entropy.2.verdict"]) == (9, 9, "pass")


def test_a_suite_in_a_marked_test_has_another_seed_in_each_trial(pytester):
    source = """
    seeds = []

    @pytest.mark.entropy(min_success=0.5)
    def test_suite(entropy_suite):
        seeds.append(entropy_suite(seed=3).run(agent, cases, trials=1).seed)
    """
    result = run(pytester, SUITE + source)
    assert len(set(result.module.seeds)) == result.figures[0]["entropy.total"] > 1


def test_figures_reach_the_summary_and_junit_xml_from_xdist_workers(pytester):
    source = """
    @pytest.mark.entropy(min_success=0.5)
    @pytest.mark.parametrize("right", [True, False])
    def test_marked(right, record_property):
        record_property("mine", 1)
        assert right

    def test_suite(entropy_suite):
        entropy_suite().run(agent, cases, trials=4)
    """
    result = run(pytester, SUITE + source, "-n2", "--junitxml=out.xml")
    result.assert_outcomes(passed=2, failed=1)
    result.stdout.fnmatch_lines(["*= entropy =*", "*[[]False[]]  FAIL: 0/*", "*[[]True[]]  PASS*", "*: 6/8 passed*"])
    found = {
        case.get("name"): [(entry.get("name"), entry.get("value")) for entry in case.iter("property")]
        for case in xml.parse(pytester.path / "out.xml").iter("testcase")
    }
    rates = {name: float(dict(properties)["entropy.success_rate"]) for name, properties in found.items()}
    assert rates == {"test_marked[True]": 1, "test_marked[False]": 0, "test_suite": 0.75}
    assert found["test_marked[True]"].count(("mine", "1")) == 1


def test_unmarked_tests_run_once_and_load_no_entropy(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.makepyfile(
        test_plain="""
        import sys

        def test_plain():
            assert "entropy_pytest.plugin" in sys.modules and "entropy" not in sys.modules

        async def test_left_to_other_plugins(): pass
        """
    )
    result = pytester.runpytest_subprocess("-p", "entropy_pytest.plugin")
    result.assert_outcomes(passed=1, failed=1)
    assert "= entropy =" not in result.stdout.str()


def test_exitfirst_and_setup_only_work_as_usual(pytester):
    source = "calls = []\n@pytest.mark.entropy\ndef test_a(): assert calls.append(1)\ndef test_b(): pass"
    run(pytester, source, "-x").assert_outcomes(failed=1)
    assert run(pytester, source, "--setup-only").module.calls == []


@pytest.mark.parametrize("each", [True, False])
def test_a_timeout_of_each_call_costs_one_trial_and_one_of_the_test_ends_it(pytester, each):
    pytester.makepyfile(
        f"""
        import time, pytest, entropy

        @pytest.mark.entropy(min_success=0.5)
        @pytest.mark.timeout(1, func_only={each})
        def test_agent():
            time.sleep(30 * (entropy.current_trial().index == 0))
        """
    )
    # In this process, the inner timer would cancel that of this test.
    result = pytester.runpytest_subprocess("-pno:asyncio", "-pno:langsmith_plugin", "-pno:hypothesispytest")
    result.assert_outcomes(passed=int(each), failed=int(not each))
    result.stdout.fnmatch_lines(["* 1 x *Timeout*" if each else "Stopped with no verdict*func_only=True*"])


def test_a_suite_takes_a_margin_and_a_quarantine(pytester):
    source = """
    tagged = [Case("a", expected="a", id="a"), Case("b", expected="b", id="b", tags=["flaky"])]
    Suite().run(str, tagged, trials=12, log="main.jsonl")

    def test_too_few(entropy_suite):
        entropy_suite(baseline="main.jsonl").run(str, tagged, trials=4)

    def test_wide_margin(entropy_suite):
        entropy_suite(baseline="main.jsonl", margin=0.5).run(str, tagged, trials=4)

    def test_quarantine(entropy_suite):
        suite = entropy_suite(baseline="main.jsonl", margin=0.4, quarantine="flaky")
        results = suite.run(lambda text: "a", tagged, trials=50, until=Gate(0.6))
        assert results.verdict and results["total"] >= 24
    """
    result = run(pytester, SUITE + source)
    result.assert_outcomes(passed=2, failed=1)
    assert [figures["entropy.comparison"] for figures in result.figures] == ["inconclusive", "pass", "pass"]


def test_a_suite_checks_a_change_on_its_baselines_replies(pytester):
    source = """
    def shop(system):
        return make_agent(URL, system=system)

    Suite().run(shop("Yes."), [Case("x", expected="Yes.")], trials=6, log="main.jsonl")

    def test_same(entropy_suite):
        assert entropy_suite(baseline="main.jsonl").check(shop("Yes."), [Case("x", expected="Yes.")]).reused_calls == 6

    def test_worse(entropy_suite):
        asyncio.run(entropy_suite().acheck(shop("No."), [Case("x", expected="Yes.")], "main.jsonl"))

    def test_no_baseline(entropy_suite):
        entropy_suite().check(shop("Yes."), [Case("x")])
    """
    with ModelServer(script=lambda request: Reply(request.system)) as server:
        result = run(pytester, f"\n    from quoting import make_agent\n    URL = {server.url!r}\n{source}")
    result.assert_outcomes(passed=1, failed=2)
    result.stdout.fnmatch_lines(["E *the system prompt changed, in 6 of 6 trials*", "E *Pass baseline=*"])
    assert [figures.get("entropy.live_calls") for figures in result.figures] == [0, 6, None]
    assert len(server.requests) == 12


def test_a_suite_with_a_baseline_fails_its_test_on_a_regression(pytester):
    source = """
    Suite().run(lambda text: text, cases, trials=30, log="main.jsonl")

    def test_same(entropy_suite):
        suite = entropy_suite(baseline="main.jsonl")
        results = suite.run(lambda text: text, cases, 50, until=Gate(0.5), log="pr.jsonl")
        assert results.verdict and '"counts":{"steady":[30,0]' in open("pr.jsonl").readline()

    def test_worse(entropy_suite):
        asyncio.run(entropy_suite(baseline=Results.load("main.jsonl")).arun(agent, cases, trials=30))

    def test_unknown_cost(entropy_suite):
        entropy_suite(baseline="main.jsonl", max_cost_increase=0.2).run(lambda text: text, cases)

    def test_no_baseline(entropy_suite):
        entropy_suite(max_latency_increase=0.2)
    """
    result = run(pytester, SUITE + source)
    result.assert_outcomes(passed=1, failed=3)
    result.stdout.fnmatch_lines(["E *1 case regressed (flaky *)", "E *cost is unknown*", "E *Pass baseline=*"])
    assert [figures.get("entropy.comparison") for figures in result.figures] == ["pass", "fail", "inconclusive", None]


@pytest.mark.parametrize("fixture", ["", "broken"])
def test_a_marked_tests_failure_and_output_reach_the_terminal_and_junit_masked(pytester, monkeypatch, fixture):
    monkeypatch.setenv("DATABASE_URL", "postgresql://app:FAKE12345@db/prod")
    source = f"""
    import os

    def connect():
        print("using", os.environ["DATABASE_URL"])
        raise OSError("no way to " + os.environ["DATABASE_URL"])

    @pytest.fixture
    def broken(): connect()

    @pytest.mark.entropy(trials=20)
    def test_it({fixture}): connect()
    """
    result = run(pytester, source, "--junitxml=out.xml", "-ojunit_logging=all")
    for text in (result.text, (pytester.path / "out.xml").read_text()):
        assert "FAKE" not in text and "no way to postgresql://[redacted]@db" in text and "using postgresql" in text
