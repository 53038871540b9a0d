"""A resume goes on with a trial from the call that an outage lost."""

import random
import time
import uuid
from contextlib import suppress

import openai
import pytest

from entropy import Budget, Case, Results, Suite, judged, wrap
from entropy_testing import Drop, Fault, ModelServer, Reply
from quoting import make_agent
from raw_loops import client_of, say, text_of

pytestmark = pytest.mark.filterwarnings("ignore::entropy.EntropyWarning")
CASES = [Case("go", expected="heads")]


@pytest.fixture
def run(tmp_path):
    def run(agent, trials, cases=CASES, **options):
        return Suite(retries=0).run(agent, cases, trials, log=tmp_path / "run.jsonl", resume=True, **options)

    return run


def tossing(outage):
    """The first reply decides the trial, and the second, which ``outage`` may fail, tells."""
    rng = random.Random(0)

    def script(talk):
        if not talk.results:
            return Reply(tool="toss", args={"side": rng.choice(["heads", "tails"])})
        return outage[0] if outage else Reply(talk.calls[0].args["side"])

    return script


@pytest.mark.parametrize("fault", [Fault(503), Fault(429), Fault(401)], ids=["503", "429", "401"])
@pytest.mark.parametrize("tool", [lambda name, side: side, lambda name, side: str(uuid.uuid4())], ids=["plain", "ids"])
def test_a_lost_trial_keeps_its_draw_and_asks_only_what_was_lost(run, tmp_path, fault, tool):
    with ModelServer(script=tossing(outage := [fault])) as server:
        agent = make_agent(server.url, tool)
        lost = run(agent, 4)
        assert lost["undecided"] == 4
        outage.clear()
        mended, whole = run(agent, 4), Suite().run(agent, CASES, 4)
    sides = [trial.run.tool_calls[0].arguments["side"] for trial in lost.trials]
    assert [trial.run.output for trial in mended.trials] == sides and len(set(sides)) == 2
    assert (mended["undecided"], mended["redrawn"], len(server.requests)) == (0, 0, 8 + 4 + 8)
    assert mended["input_tokens"] == whole["input_tokens"] == sum(trial.run.input_tokens for trial in mended.trials)
    assert dict(Results.load(tmp_path / "run.jsonl")) == dict(mended)


def test_a_served_reply_takes_as_long_as_it_did_and_is_paid_for_once(run):
    script = tossing(outage := [Fault(503)])
    with ModelServer(script=lambda talk: (talk.results or time.sleep(0.2), script(talk))[1]) as server:
        run(agent := make_agent(server.url), 2)
        outage.clear()
        per_trial = (one := Suite().run(agent, CASES, 1))["input_tokens"] + one["output_tokens"]
        mended = run(agent, 3, budget=Budget(tokens=2 * per_trial + 1))
    assert (mended["total"], mended["undecided"]) == (3, 0)
    assert min(trial.run.llm_calls[0].latency_ms for trial in mended.trials) >= 199


def test_a_trial_stays_lost_while_the_outage_lasts_or_if_its_replay_drifts(run):
    with ModelServer(script=tossing(outage := [Fault(503)])) as server:
        result = ["ok"]
        agent = make_agent(server.url, lambda name, side: result[0])
        assert [run(agent, 2)["undecided"] for _ in range(2)] == [2, 2]
        outage.clear()
        result[0] = "changed"
        drifted = run(agent, 2, allow_changed=True)
        assert ({trial.status for trial in drifted.trials}, len(server.requests)) == ({"error"}, 6)
        assert "stays undecided, since a replay of it drifted" in " ".join(drifted.notes)
        result[0] = "ok"
        assert run(agent, 2, allow_changed=True)["undecided"] == 0


def test_a_reply_that_had_begun_is_not_asked_for_again(run):
    def agent(text):
        say(client, text)
        return "".join(chunk.choices[0].delta.content or "" for chunk in say(client, "on", stream=True))

    with ModelServer(
        script=lambda talk: Drop(Reply("heads or tails")) if talk.user == ["on"] else Reply("a")
    ) as server:
        client = client_of(server, max_retries=0)
        assert [run(agent, 2)["undecided"] for _ in range(2)] == [2, 2]
    assert len(server.requests) == 4


@pytest.mark.parametrize("carries_on", [True, False])
def test_failures_get_no_second_draw_where_other_trials_passed_without_the_call(run, carries_on):
    def agent(text):
        say(client, "hello")
        with suppress(openai.APIError):
            return text_of(say(client, text + text_of(say(client, "plan"))))
        return text_of(say(client, text)) if carries_on else "Sorry."

    def script(talk):
        return Fault(503) if down and talk.user == ["plan"] else Reply(rng.choice(["heads", "tails"]))

    rng, down = random.Random(0), True
    with ModelServer(script=script) as server:
        client = client_of(server, max_retries=0)
        before, sent, down = run(agent, 8), len(server.requests), False
        after = run(agent, 8)
    assert before["undecided"] == 8 - before["passed"] > 0
    if carries_on:
        assert (dict(after), len(server.requests)) == (dict(before), sent)
    else:
        assert (after["undecided"], len(server.requests)) == (0, sent + 16)


def test_a_judges_outage_is_mended_without_asking_the_agent_again(run):
    verdict = [Fault(503)]
    with ModelServer() as server, ModelServer(script=lambda _: verdict[0]) as judge:
        judges, client = client_of(judge, max_retries=0), client_of(server)
        cases = [Case("go", check=judged(wrap(lambda prompt: text_of(say(judges, prompt))), "It is polite."))]

        def agent(text):
            return text_of(say(client, text))

        assert run(agent, 2, cases)["undecided"] == 2
        verdict[0] = Reply('{"pass": true, "reason": "fine"}\nPASS')
        assert (run(agent, 2, cases)["passed"], len(server.requests)) == (2, 2)
