"""Paths depend on what the agent did, and not on timing."""

import asyncio
import itertools
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from entropy import AgentRun, Case, LLMCall, Results, Suite, ToolCall, Trial, current_trial, record
from entropy.sdk import BaseAdapter, UsageError
from entropy_core.records.order import matched_in_order


def call(name, *branch, **fields):
    return ToolCall(name=name, branch=branch, **fields)


def trial(*events, index=0):
    return Trial("case", index, "passed", "", AgentRun(output="done", events=events))


def named(names):
    return [lambda made, name=name: made.name == name for name in names]


# A plan is a list of steps. A step is a tool's name and its argument, or a fork: a list of plans.
STEP = st.tuples(st.sampled_from("abc"), st.integers(0, 1))
PLANS = st.recursive(
    st.lists(STEP, max_size=2), lambda plan: st.lists(STEP | st.lists(plan, max_size=3), max_size=3), max_leaves=5
)


def schedule(plan, rng, branch=()):
    """The plan's events in one of the orders that timing could give, in lanes with random names."""
    events = []
    for step in plan:
        if isinstance(step, tuple):
            events.append(call(step[0], *branch, arguments={"n": step[1]}))
            continue
        fork = str(rng.random())
        lanes = [schedule(lane, rng, (*branch, fork, str(rng.random()))) for lane in step]
        while lanes := [lane for lane in lanes if lane]:
            events.append(rng.choice(lanes).pop(0))
    return events


@settings(max_examples=80, derandomize=True, deadline=None)
@given(PLANS)
def test_every_schedule_of_a_plan_has_one_signature(plan):
    runs = [schedule(plan, random.Random(seed)) for seed in range(4)]
    assert len({trial(*events).facts.signature for events in runs}) == 1
    assert sorted(trial(*runs[0]).path) == sorted(event.name for event in runs[0])


def may_follow(events, first, second):
    for place, (a, b) in enumerate(zip(events[first].branch, events[second].branch, strict=False)):
        if a != b:
            return place % 2 == 1 or first < second
    return first < second


@settings(max_examples=150, derandomize=True, deadline=None)
@given(PLANS, st.lists(st.sampled_from("abc"), max_size=4))
def test_the_order_criterion_agrees_with_trying_every_assignment(plan, wanted):
    events = schedule(plan, random.Random(0))

    def fits(size):
        choices = ([n for n, event in enumerate(events) if event.name == name] for name in wanted[:size])
        return any(
            all(may_follow(events, *pair) for pair in itertools.combinations(chosen, 2))
            for chosen in itertools.product(*choices)
        )

    assert matched_in_order(events, named(wanted)) == max(filter(fits, range(len(wanted) + 1)))


def test_lanes_keep_their_own_order_and_their_place_between_other_steps():
    events = call("plan"), call("z", "f", "1"), call("m", "f", "2"), call("a", "f", "1"), call("merge")
    assert trial(*events).path == ("plan", "m", "z", "a", "merge")
    assert [step.name for step in trial(*events).steps] == ["plan", "m", "z", "a", "merge"]
    assert matched_in_order(events, named(["z", "m", "a", "merge"])) == 4
    assert matched_in_order(events, named(["a", "z"])) == 1


def test_arguments_do_not_reorder_the_names_of_lanes():
    def path(first, second):
        lanes = ("1", first, "read"), ("2", second, "write")
        return trial(
            *(e for n, q, then in lanes for e in (call("find", "f", n, arguments={"q": q}), call(then, "f", n)))
        ).path

    assert path("x", "y") == path("y", "x")


def test_a_call_beside_a_fork_of_the_same_reply_has_one_place():
    inside, outside = call("a", "f", "1", step=0), call("b", step=0)
    assert trial(inside, outside).path == trial(outside, inside).path


def test_many_like_lanes_are_matched_quickly_and_too_many_ways_are_refused():
    events = [call(name, "f", str(lane), arguments={"n": lane}) for lane in range(16) for name in ("find", "read")]
    assert matched_in_order(events, named(["find"] * 17)) == 16
    each = [lambda made, n=n: made.arguments["n"] == n for n in range(16)]
    with pytest.raises(UsageError, match="over 5,000 ways"):
        matched_in_order(events, named(["find"] * 8) + each)


def test_a_deterministic_agent_with_parallel_branches_has_no_entropy_and_meets_either_order():
    async def lane(name, *tools):
        for tool in tools:
            for _ in range(current_trial().rng.randrange(4)):
                await asyncio.sleep(0)
            record(call(tool, "research", name))

    async def agent(question):
        await asyncio.gather(lane("1", "weather", "pack"), lane("2", "flights", "book"))
        return "done"

    orders = {"one": ["weather", "flights"], "other": ["book", "weather"], "wrong": ["book", "flights"]}
    results = Suite(seed=1).run(agent, [Case("go", id=k, expected_tools=v) for k, v in orders.items()], trials=12)
    assert len({tuple(made.name for made in t.run.tool_calls) for t in results.trials}) > 2
    assert results["behavioral_entropy"] == results["argument_entropy"] == 0
    assert [case["passed"] for case in results.cases.values()] == [12, 12, 0]


@pytest.mark.parametrize("step", [0, None])
def test_a_call_that_is_tried_again_is_one_step_with_its_last_outcome(step):
    retried = trial(call("pay", id="c1", step=step, error="busy"), call("pay", id="c1", step=step, result="ok"))
    assert retried.facts.signature == trial(call("pay", id="c9", step=step)).facts.signature
    assert [made.result for made in retried.steps] == ["ok"]
    assert len(retried.run.tool_calls) == 2


@pytest.mark.parametrize(
    "events",
    [
        (call("pay", id="0", step=0, error="busy"), call("pay", id="0", step=1)),
        (call("pay", id="0", error="busy"), LLMCall(), call("pay", id="0")),
        (call("pay", id="0", step=0, arguments={"n": 1}), call("pay", id="0", step=0, arguments={"n": 2})),
        (call("pay", error="busy"), call("pay")),
    ],
)
def test_a_call_that_the_model_asked_for_twice_is_two_steps(events):
    assert trial(*events).path == ("pay", "pay")


def test_a_race_for_the_answer_gets_a_note():
    class Racing(BaseAdapter):
        async def _invoke(self, input_text):
            builder = self._create_builder()
            builder.metadata["answer_race"] = True
            return builder.build()

    with pytest.warns(match="whichever parallel branch"):
        results = Suite().run(Racing(), [Case("go", check=lambda answer: True)], trials=2)
    assert "whichever parallel branch" in results.summary()


def test_reasoning_is_no_part_of_the_answer():
    outputs = "<think>Oslo?</think>Bergen", "<think>Hm.</think> Bergen", "Bergen"
    trials = [Trial("case", n, "passed", "", AgentRun(output=output)) for n, output in enumerate(outputs)]
    assert [found.outcome for found in Results(trials).behaviors("case")] == ["Bergen"]
