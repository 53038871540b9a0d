"""Tests of a pretend agent that is right 19 times in 20. Run them with pytest, or run this file."""

import pytest

from entropy import Case, current_trial


def agent(question):
    return "Oslo" if current_trial().rng.random() < 0.95 else "Bergen"


@pytest.mark.entropy(trials=200, min_success=0.8, seed=1)
def test_capital():
    assert agent("Capital of Norway?") == "Oslo"


def test_suite(entropy_suite):
    cases = [Case("Capital of Norway?", expected="Oslo"), Case("Where is the Storting?", expected="Oslo")]
    results = entropy_suite(seed=1).run(agent, cases, trials=100)
    results.assert_passes(0.8)


if __name__ == "__main__" and pytest.main([__file__, "-q"]):
    raise SystemExit(1)
