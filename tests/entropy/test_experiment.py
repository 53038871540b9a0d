import asyncio
import json
import time
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from entropy import (
    Budget,
    Case,
    EntropyWarning,
    Experiment,
    LLMCall,
    LogError,
    Results,
    Score,
    Suite,
    UsageError,
    compare,
    current_trial,
    record,
    wrap,
)
from entropy._stats.paired import Flips, paired_interval, sign_test
from outages import sdk_error
from simulated import agents, experiments


def cases(number=5):
    return [Case(f"q{n}", expected="yes", id=f"q{n}") for n in range(number)]


def passing(rate):
    async def agent(question):
        return "yes" if current_trial().rng.random() < rate else "no"

    return agent


async def refused(question):
    raise sdk_error(401)


def test_variants_take_turns_with_the_same_seeds():
    seen = []

    def noting(name):
        return lambda question: seen.append((current_trial().index, question, current_trial().seed, name)) or "yes"

    Suite().experiment({name: noting(name) for name in "abc"}, iter(cases(2)), 3)
    turns = [seen[start : start + 3] for start in range(0, 18, 3)]
    assert [turn[0][:2] for turn in turns] == [(index, case) for index in range(3) for case in ("q0", "q1")]
    assert all(len({trial[:3] for trial in turn}) == 1 and len({trial[3] for trial in turn}) == 3 for turn in turns)
    assert Counter(turn[0][3] for turn in turns) == dict.fromkeys("abc", 2)


@pytest.mark.parametrize(("concurrency", "most"), [(None, 1), (3, 3)])
def test_variants_share_the_concurrency(concurrency, most):
    flying = []

    async def agent(question):
        flying.append(flying[-1] + 1 if flying else 1)
        await asyncio.sleep(0.001)
        flying.append(flying[-1] - 1)

    Suite(concurrency=concurrency).experiment({"a": agent, "b": agent}, cases(), 3)
    assert max(flying) == most


def test_the_table_has_each_figure_and_names_the_leaders():
    def spending(rate, tokens):
        async def agent(question):
            record(LLMCall(model="m", input_tokens=tokens, output_tokens=0))
            return "yes" if current_trial().index < 10 * rate else "no"

        return agent

    scored = [Case(f"q{n}", expected="yes", check={"size": lambda answer: Score(len(answer))}) for n in range(10)]
    variants = {"old": spending(1, 1000), "new": spending(1, 500), "bad\x1b[2J": spending(0.5, 1000)}
    experiment = Suite(prices={"m": (10, 0)}).experiment(variants, scored)
    assert experiment.leaders == ["old", "new"]
    assert experiment.verdicts == {}
    assert {name: found.status for name, found in experiment.comparisons.items()} == {
        "new": "inconclusive",
        "bad\x1b[2J": "worse",
    }
    old, _, bad = json.loads(json.dumps(experiment.to_dict()))["variants"]
    assert (old["cost_per_success"], bad["cost_per_success"]) == pytest.approx((0.01, 0.02))
    assert (bad["pass_hat_k"], bad["scores"]["size"], bad["difference"]) == pytest.approx((1 / 252, 2.5, -0.5))
    assert experiment.table()[0][4:] == ["pass^5", "size", "Cost a success", "Latency p50", "Leads"]
    assert "old, new lead" in str(experiment)
    assert "\x1b" not in str(experiment)


def test_comparisons_are_paired_by_case_and_round():
    """Six more passes of 100 are nothing between independent runs, but are clear if no pair went the other way."""

    def first(rounds):
        return lambda question: "yes" if current_trial().index < rounds else "no"

    experiment = Suite().experiment({"a": first(50), "b": first(56)}, cases(1), 100)
    assert experiment.comparisons["b"].paired
    assert experiment.comparisons["b"].status == compare(experiment["a"], experiment["b"]).status == "better"
    assert experiment.leaders == ["b"]
    assert compare(Results(experiment["a"].trials), Results(experiment["b"].trials)).status == "inconclusive"
    three = Suite().experiment({"a": first(50), "b": first(56), "c": first(56)}, cases(1), 100)
    assert three.leaders == ["a", "b", "c"]


def test_with_a_margin_each_variant_stops_at_its_own_verdict(tmp_path):
    variants = {"old": passing(0.9), "same": passing(0.9), "bad": passing(0.3)}
    experiment = Suite(1).experiment(variants, cases(), 200, margin=0.05, log=tmp_path)
    assert experiment.verdicts == {"same": "no_worse", "bad": "worse"}
    assert experiment["bad"]["total"] < experiment["same"]["total"] == experiment["old"]["total"] < 200
    assert experiment.complete
    assert experiment.leaders == ["old", "same"]
    assert experiment.comparisons["same"].ci[0] > -0.05
    assert Experiment.load(tmp_path).to_dict() == experiment.to_dict()
    again = Suite(1).experiment(variants, cases(), 200, margin=0.05, log=tmp_path, resume=True)
    assert again.complete
    assert [run["total"] for run in again.values()] == [run["total"] for run in experiment.values()]


def test_a_ceiling_that_comes_first_is_inconclusive_and_can_be_raised(tmp_path):
    variants = {"old": passing(1), "new": passing(1)}
    experiment = Suite().experiment(variants, cases(), 3, margin=0.05, log=tmp_path)
    assert (experiment.verdicts["new"], experiment.complete) == ("inconclusive", True)
    assert (
        Suite().experiment(variants, cases(), 99, margin=0.05, log=tmp_path, resume=True).verdicts["new"] == "no_worse"
    )


def test_an_interrupted_experiment_resumes_with_its_seed_and_repeats_nothing(tmp_path, capsys):
    calls = []

    def agent(question):
        calls.append(current_trial().seed)
        if len(calls) == 8:
            raise KeyboardInterrupt
        return "yes"

    variants = {"gpt/4o": agent, "../GPT/4o": agent}
    with pytest.raises(KeyboardInterrupt) as raised:
        Suite().experiment(variants, cases(), 2, log=tmp_path / "logs")
    assert sum(run["total"] for run in raised.value.results.values()) == 7
    assert capsys.readouterr().err.count("INCOMPLETE") == 1
    assert not Experiment.load(tmp_path / "logs").complete
    experiment = Suite().experiment(variants, cases(), 2, log=tmp_path / "logs", resume=True)
    assert experiment.complete
    assert (len(calls), len(set(calls))) == (21, 10)
    assert list(Experiment.load(tmp_path / "logs")) == list(variants)
    assert [path.parent.name for path in tmp_path.rglob("*.jsonl")] == ["logs"] * 2


def test_a_refusal_leaves_every_log_as_it_was(tmp_path):
    variants = {"a": passing(1), "b": passing(1)}
    Suite().experiment(variants, cases(), 1, log=tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for changed, resume, message in [
        (variants, False, "never overwritten"),
        (variants | {"b": lambda question: "no"}, True, "the agent changed"),
        (variants | {"c": passing(1)}, True, "same variants in the same order"),
    ]:
        with pytest.raises(LogError, match=message):
            Suite().experiment(changed, cases(), 2, log=tmp_path, resume=resume)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    (tmp_path / "b.jsonl").unlink()
    with pytest.raises(LogError, match=r"b\.jsonl"):
        Experiment.load(tmp_path)


@pytest.mark.parametrize("margin", [None, 0.01])
def test_the_budget_is_for_all_the_variants_together(margin):
    def agent(question):
        record(LLMCall(model="m", input_tokens=10, output_tokens=0))
        return "yes"

    with pytest.warns(EntropyWarning, match="budget of 240 tokens"):
        experiment = Suite().experiment(dict.fromkeys("abc", agent), cases(), budget=Budget(tokens=240), margin=margin)
    assert [run["total"] for run in experiment.values()] == [8, 8, 8]
    assert str(experiment).startswith("INCOMPLETE: the budget")
    assert set(experiment.comparisons["b"].cases.values()) == {((1, 1), (1, 1))}


def test_an_experiment_that_ends_before_a_pair_still_prints():
    def agent(question):
        record(LLMCall(model="m", input_tokens=10, output_tokens=0))

    with pytest.warns(EntropyWarning, match="budget"):
        experiment = Suite().experiment(dict.fromkeys("ab", agent), cases(), budget=Budget(tokens=1), margin=0.1)
    assert (experiment.comparisons, experiment.verdicts) == ({}, {"b": "inconclusive"})
    assert "INCOMPLETE" in str(experiment)


def test_a_dead_variant_drops_out_and_is_not_called_worse():
    with pytest.warns(EntropyWarning, match="provider failed"):
        experiment = Suite(retries=0).experiment({"a": passing(1), "dead": refused, "c": passing(1)}, cases())
    assert [run["total"] for run in experiment.values()] == [50, 5, 50]
    assert (experiment.comparisons["dead"].status, experiment.leaders) == ("inconclusive", ["a", "c"])
    with pytest.warns(EntropyWarning, match="provider failed"):
        experiment = Suite(retries=0).experiment({"dead": refused, "b": passing(1), "c": passing(1)}, cases())
    assert max(run["total"] for run in experiment.values()) <= 6


def test_each_variant_runs_on_the_loop_of_its_first_use():
    loops = {"used": set(), "fresh": set()}

    def noting(name):
        async def agent(question):
            loops[name].add(asyncio.get_running_loop())
            return "yes"

        return wrap(agent)

    variants = {"fresh": noting("fresh"), "used": noting("used")}
    Suite().run(variants["used"], cases(1), 1)
    assert asyncio.run(Suite().aexperiment(variants, cases(), 2)).complete
    assert (len(loops["used"]), len(loops["used"] | loops["fresh"])) == (1, 2)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::entropy.EntropyWarning")
def test_a_variant_that_blocks_the_loop_takes_the_blame_alone():
    async def waits(question):
        await asyncio.sleep(0.05)
        return "yes"

    async def blocks(question):
        time.sleep(20)

    experiment = Suite(concurrency=2, timeout=1).experiment({"waits": waits, "blocks": blocks}, cases(1), 1)
    assert [run.trials[0].status for run in experiment.values()] == ["passed", "timeout"]


@pytest.mark.parametrize(
    ("variants", "options", "message"),
    [
        ([len, len], {}, "two or more agents by name"),
        ({"a": len}, {}, "two or more agents by name"),
        ({"a": len, 2: len}, {}, "name must be text"),
        (dict.fromkeys(map(str, range(101)), len), {}, "over the limit"),
        ({"a": len, "b": len}, {"margin": 5}, "write 5 points as 0.05"),
        ({"a": len, "b": len}, {"margin": 0}, "margin must be a number above 0"),
        ({"a": len, "b": len}, {"resume": True}, "needs the log"),
    ],
)
def test_nonsense_is_refused(variants, options, message):
    with pytest.raises(UsageError, match=message):
        Suite().experiment(variants, cases(), **options)


def test_runs_made_apart_are_no_experiment():
    with pytest.raises(UsageError, match="use compare"):
        Experiment({name: Suite(1).run(passing(1), cases(), 1) for name in "ab"})


def test_equal_agents_raise_few_false_alarms_where_comparing_by_hand_raises_many():
    for found, by_hand in (
        experiments.false_alarms(experiments.COIN_FLIPS, "opposite", 200),
        experiments.drift_alarms(100),
        experiments.lost_leaders(experiments.COIN_FLIPS, 6, 200),
    ):
        assert found <= 0.06 < 0.1 < by_hand


def test_a_margin_needs_few_trials_and_is_seldom_wrong():
    equal, at_margin, far = (experiments.with_margin(agents.MIXED50, d, "independent", 1000) for d in (0, 0.05, 0.2))
    assert (equal.trials <= 1100, far.trials <= 250) == (True, True)
    assert max(equal.worse, at_margin.no_worse) <= 0.025


def test_the_paired_interval_covers_whatever_the_chances():
    n = 15
    flips = [Flips(up, down, n) for up in range(n + 1) for down in range(n + 1 - up)]
    low, high = np.array([paired_interval(one, one, anytime=False) for one in flips]).T
    for up, down in [(0, 0.1), (0.02, 0.02), (0.1, 0.3), (0.5, 0.5), (0.7, 0.05), (0.97, 0)]:
        chances = stats.multinomial.pmf([(a, b, n - a - b) for a, b, _ in flips], n, [up, down, 1 - up - down])
        assert chances @ ((low <= up - down) & (up - down <= high)) >= 0.95
    assert sign_test(Flips(2, 9, 40)) == pytest.approx(stats.binomtest(2, 11, alternative="less").pvalue)


def test_redrawn_passes_cannot_make_a_variant_no_worse():
    experiment = Suite().experiment({"a": passing(1), "b": passing(1)}, cases(), 50, margin=0.2)
    second = experiment["b"]
    redrawn = Results.of([t.replace(redrawn=True) for t in second.trials], second.case_info.values(), second.run_info)
    doubtful = Experiment({"b": redrawn, "a": experiment["a"]})
    assert (experiment.verdicts["b"], doubtful.verdicts["b"]) == ("no_worse", "inconclusive")
    assert doubtful.leaders == ["a", "b"]


def test_loading_an_experiments_folder_as_one_run_says_what_to_name(tmp_path):
    with pytest.raises(LogError, match="Name one log in it"):
        Results.load(tmp_path)
