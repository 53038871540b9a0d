"""``find_cause`` on a real agent and server. test_search.py has its error rates."""

import json
import random

import pytest

from entropy import Case, Suite, UsageError, current_trial
from entropy_replay import afind_cause, find_cause
from entropy_testing import Fault, Reply
from quoting import CASE, make_agent, model

pytestmark = pytest.mark.filterwarnings("ignore::entropy.EntropyWarning")


def failure_of(agent, case=CASE, path=None):
    trials = Suite(seed=0).run(agent, [case], trials=8).trials
    return next(trial for trial in trials if not trial.passed and (path is None or path in trial.path))


def cause_of(server, agent, trial, max_calls=400, case=CASE, **settings):
    before = len(server.requests)
    cause = find_cause(agent, [case], trial, max_calls, suite=Suite(seed=0, **settings))
    assert cause.live_calls == len(server.requests) - before <= max_calls
    return cause


def steps_then(last):
    """A script of two tool calls, and then the reply that ``last`` gives."""
    return lambda request: last(request) if request.results[1:] else Reply(tool="lookup", args={})


@pytest.mark.slow
def test_the_wrong_amount_is_the_cause_and_not_the_search_that_goes_with_it(server):
    agent = make_agent(server.url)
    trial = failure_of(agent, path="search_faq")
    cause = cause_of(server, agent, trial)
    assert (cause.confirmed, cause.call, cause.step, cause.after[0]) == (True, 2, "quote(amount=480)", 0)
    assert cause.p_value <= 0.05
    assert cause.alternative.passed
    assert [one.body for one in cause.alternative.exchanges[:2]] == [one.body for one in trial.exchanges[:2]]
    passed, total = cause.before
    assert f"before call 2, {passed} of {total} forks pass; after its quote(amount=480), 0 of {total}" in str(cause)
    assert "has quote(amount=48) there" in str(cause)
    assert json.loads(json.dumps(cause.to_dict()))["before"] == [passed, total]


async def test_it_says_when_only_the_last_reply_matters(server):
    rng = random.Random(0)
    server.script = steps_then(lambda _: Reply(rng.choice([CASE.expected, CASE.expected, "\x1b[2JNo."])))
    agent = make_agent(server.url)
    cause = await afind_cause(agent, [CASE], failure_of(agent), suite=Suite(seed=0))
    assert (cause.confirmed, cause.call) == (True, 2)
    assert "No step matters but the last reply" in str(cause)
    assert "\x1b" not in str(cause)


def test_too_few_calls_leave_it_unconfirmed(server):
    agent = make_agent(server.url)
    cause = cause_of(server, agent, failure_of(agent), max_calls=12)
    assert not cause.confirmed
    assert "unconfirmed" in str(cause)


def test_forks_that_run_on_and_on_are_stopped_at_max_calls(server):
    server.script = steps_then(lambda _: Reply("No."))
    agent = make_agent(server.url)
    trial = failure_of(agent)
    server.script = lambda _: Reply(tool="lookup", args={})
    cause = cause_of(server, agent, trial, max_calls=30, concurrency=4)
    assert (cause.live_calls, cause.confirmed, cause.forks) == (30, False, {})


def test_a_case_that_never_passes_has_no_cause(server):
    server.script = lambda _: Reply("No.")
    agent = make_agent(server.url)
    cause = cause_of(server, agent, failure_of(agent))
    assert (cause.confirmed, cause.call, cause.alternative) == (False, None, None)
    assert "None of" in str(cause)
    assert cause.live_calls < 100


@pytest.mark.parametrize("seeded", [True, False], ids=["by the trial's seed", "by chance"])
@pytest.mark.parametrize("words", [False, True], ids=["the same call", "free text in the call"])
def test_no_reply_is_confirmed_when_a_flaky_tool_made_the_difference(server, seeded, words):
    def script(request):
        asked = {"query": f"try {request.number}"} if words else {}
        return Reply(request.results[0]) if request.results else Reply(tool="departure", args=asked)

    server.script, case = script, Case("When do I leave?", expected="2026-03-01 09:30")
    rng, times = random.Random(1), [case.expected, "2025-11-20 17:05"]
    agent = make_agent(server.url, lambda name, **_: (current_trial().rng if seeded else rng).choice(times))
    cause = cause_of(server, agent, failure_of(agent, case), case=case)
    assert (cause.confirmed, cause.call, cause.alternative.passed) == (False, 0, True)
    assert "with that reply, message 4 (the result of departure) changed" in str(cause)
    assert cause.live_calls < 200


def test_a_reply_is_confirmed_although_its_tool_varies_harmlessly(server):
    rng = random.Random(0)

    def script(request):
        return Reply("done") if request.results else Reply(tool="refund", args={"amount": rng.choice([24, 2400])})

    server.script, case = script, Case("Refund me.", expected_tools=[("refund", {"amount": 24})])
    agent = make_agent(server.url, lambda name, **_: f"receipt {current_trial().rng.randrange(1000)}")
    cause = cause_of(server, agent, failure_of(agent, case), case=case)
    assert (cause.confirmed, cause.call, cause.instead, cause.varied) == (True, 0, "refund(amount=24)", "")


@pytest.mark.parametrize(
    ("wrong", "step"),
    [(Reply(tool="refund", args={"amount": 2400}), "refund(amount=2400)"), (Reply(tool="cancel", args={}), "cancel()")],
)
def test_the_contrast_is_the_call_that_was_right_and_not_a_harmless_one_before_it(server, wrong, step):
    rng = random.Random(1)

    def script(request):
        if "done" in request.results:
            return Reply("done")
        if not request.results and rng.random() < 0.7:
            return Reply(tool="search", args={})
        return wrong if rng.random() < 0.3 else Reply(tool="refund", args={"amount": 24})

    server.script, case = script, Case("Refund me.", expected_tools=[("refund", {"amount": 24})])
    agent = make_agent(server.url, lambda name, **_: "nothing" if name == "search" else "done")
    trial = next(one for one in Suite().run(agent, [case], 30).trials if not one.passed and len(one.path) == 1)
    cause = cause_of(server, agent, trial, case=case)
    assert (cause.confirmed, cause.step) == (True, step)
    assert "has refund(amount=24) there" in str(cause)


def test_forks_lost_to_the_provider_are_not_failures(server):
    agent = make_agent(server.url)
    trial = failure_of(agent)
    server.script = lambda _: Fault(401)
    cause = cause_of(server, agent, trial, retries=0)
    assert (cause.confirmed, cause.forks) == (False, {})
    assert "given up" in str(cause)
    assert cause.live_calls < 30


def test_an_interrupted_search_keeps_what_it_found(server):
    agent, script = make_agent(server.url), model()
    trial = failure_of(agent)
    server.script, limit = script, len(server.requests) + 20

    def interrupted(question):
        if len(server.requests) > limit:
            raise KeyboardInterrupt
        return agent(question)

    with pytest.raises(KeyboardInterrupt) as raised:
        find_cause(interrupted, [CASE], trial)
    assert raised.value.cause.live_calls > 20
    assert raised.value.cause.forks


def test_a_trial_that_cannot_be_explained_is_refused_before_any_live_call(server):
    agent = make_agent(server.url)
    trials = Suite().run(agent, [CASE], trials=8).trials
    passed, failed = (next(trial for trial in trials if trial.passed is wanted) for wanted in (True, False))
    for arguments, message in [
        ((agent, [CASE], passed), "no cause to find"),
        ((make_agent(server.url, system="New."), [CASE], failed), "drifted: message 1"),
        ((agent, [Case(CASE.input, id=CASE.id, check=bool)], failed), "passes when its replies are replayed"),
        ((agent, [CASE], failed, 0), "max_calls"),
    ]:
        with pytest.raises(UsageError, match=message):
            find_cause(*arguments)
    assert len(server.requests) == 40


def test_progress_is_shown(server, capsys):
    agent = make_agent(server.url)
    cause = find_cause(agent, [CASE], failure_of(agent), 10, progress=True)
    assert f"{cause.live_calls}/10 live calls" in capsys.readouterr().err
