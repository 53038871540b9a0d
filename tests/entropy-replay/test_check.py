"""``check``: which replies are reused, what it says, and its verdict."""

import asyncio
import itertools
import random
import uuid
from contextlib import nullcontext
from dataclasses import replace
from statistics import fmean

import openai
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from entropy import (
    Budget,
    Case,
    Dataset,
    EntropyWarning,
    Gate,
    LLMCall,
    LogError,
    Price,
    Results,
    Suite,
    UsageError,
    compare,
    current_trial,
    judged,
    record,
)
from entropy_replay import acheck, check, fork, replay
from entropy_simulate import simulated_user
from entropy_testing import Fault, ModelServer, Raw, Reply
from forks import ROOT
from quoting import make_agent
from raw_loops import client_of
from simulated import checks

pytestmark = pytest.mark.filterwarnings("ignore:.*cost (is|are) unknown")
CASES = [Case(name, id=name, expected="right", tags=[name]) for name in ("price", "stock")]
SYSTEM = {"role": "system", "content": "Be brief."}


def shop(request):
    """It calls the tool that the question names, and is right unless that gave a bare number."""
    if not request.results:
        return Reply(tool=f"get_{request.user[0]}")
    return Reply("wrong" if request.results[0].isdigit() else "right")


def tools(price="$48"):
    return lambda name: (price() if callable(price) else price) if name == "get_price" else "plenty"


@pytest.fixture
def server():
    with ModelServer(script=shop) as running:
        yield running


@pytest.fixture
def checked(server):
    """Runs one agent and checks another against it. ``sent`` is what the server received from the check."""

    def run(old=None, new=None, cases=CASES, trials=3, between=None, **options):
        old = old or make_agent(server.url, tools())
        baseline = options.get("suite", Suite()).run(old, cases, trials)
        server.script = between or server.script
        before = len(server.requests)
        found = check(new or old, cases, baseline, **options)
        run.sent = server.conversations[before:]
        return found

    return run


def ask(server, api="chat", **request):
    client = client_of(server, max_retries=0)
    if api == "responses":
        return lambda text: client.responses.create(model="m", input=text, **request).output_text
    request = {"messages": [SYSTEM]} | request

    def agent(text):
        body = request | {"messages": [*request["messages"], {"role": "user", "content": text}]}
        return client.chat.completions.create(model="m", **body).choices[0].message.content

    return agent


def test_an_unchanged_agent_passes_at_any_size_with_no_call_and_no_key(checked, server):
    found = checked(trials=1, between=lambda _: Fault(401))
    assert (found.live_calls, found.reused_calls, found.changes, checked.sent) == (0, 4, [], [])
    verdict = found.comparison.verdict(margin=0.01)
    assert verdict.status == "pass" and server.url.removeprefix("http://") in verdict.reason
    assert "4 model calls reused, and 0 live. Reused replies say nothing new about the provider." in str(found)


def test_only_the_calls_after_a_changed_result_are_live(checked, server):
    found = checked(new=make_agent(server.url, tools("4800")), trials=8)
    assert [request.results for request in checked.sent] == [["4800"]] * 8
    assert (found.live_calls, found.reused_calls) == (8, 24)
    assert found.changes == ["the result of get_price changed, in 8 of 16 trials"]
    assert (found.comparison.paired, found.comparison.regressed_cases) == (True, ["price"])
    assert [change.status for change in found.comparison.mode_changes] == ["new"]
    with pytest.raises(AssertionError, match="the result of get_price changed"):
        found.comparison.assert_no_worse()


def test_failing_trials_are_run_again_too_and_still_fail(checked, server):
    answers = itertools.cycle(["right", "wrong"])
    server.script = lambda _: Reply(next(answers))
    found = checked(ask(server), trials=4)
    assert [trial.passed for trial in found.results.trials] == [trial.passed for trial in found.baseline.trials]
    assert (found.results["passed"], found.live_calls, found.comparison.verdict().status) == (4, 0, "pass")


@pytest.mark.parametrize(("trials", "harmed", "status"), [(3, 3, "fail"), (10, 1, "fail"), (1, 1, "inconclusive")])
def test_harm_behind_the_same_text_is_caught_with_no_call(checked, server, trials, harmed, status):
    replies = itertools.count()
    server.script = lambda request: Reply("right") if request.results else Reply(tool="pay", args={"n": next(replies)})

    def harmful(name, n):
        current_trial().state["paid"] += n < harmed
        return "paid"

    cases = [
        Case("pay", id="pay", setup=lambda: nullcontext({"paid": 0}), check=lambda _: not current_trial().state["paid"])
    ]
    found = checked(make_agent(server.url, lambda name, n: "paid"), make_agent(server.url, harmful), cases, trials)
    assert (found.live_calls, checked.sent, found.comparison.verdict().status) == (0, [], status)
    assert len(found.results.trials) == trials
    assert "got 20 more trials on the replies with which it had passed, and 0 passed" in str(found)


def test_a_case_that_looks_worse_gets_fresh_trials_that_count_in_nothing_else(checked, server, tmp_path):
    found = checked(new=make_agent(server.url, tools("4800")), trials=4, log=tmp_path / "pr.jsonl")
    assert found.live_calls == len(checked.sent) == 4 + 20 * 2
    assert found.comparison.regressed_cases == ["price"]
    again = Results.load(tmp_path / "pr.jsonl")
    assert (again["total"], again["success_rate"]) == (8, 0.5)
    assert compare(found.baseline, again).verdict() == found.comparison.verdict()
    assert compare(found.baseline, again.rescore(CASES)).verdict().status == "inconclusive"


def test_fresh_trials_clear_a_case_that_was_unlucky(checked, server):
    answers = itertools.chain(["wrong"] * 3, itertools.repeat("right"))
    unlucky = lambda request: Reply(next(answers)) if request.results else shop(request)  # noqa: E731
    found = checked(new=make_agent(server.url, tools("$49")), between=unlucky)
    assert found.comparison.cases["price"] == ((3, 3), (0, 3))
    assert found.comparison.verdict(margin=1).status == "pass"


def test_a_quarantined_case_gets_no_retest(checked, server):
    found = checked(new=make_agent(server.url, tools("4800")), quarantine="price")
    assert (found.live_calls, found.comparison.verdict(quarantine="price").status) == (3, "pass")
    assert found.comparison.verdict(margin=1).status == "inconclusive"


def test_a_reply_is_served_once_and_every_call_after_a_live_one_is_live(checked, server):
    server.script = lambda request: Reply(str(request.number))
    one = ask(server)
    found = checked(lambda _: [one("a"), one("b")], lambda _: [one("a"), one("a"), one("b")], [Case("x")], 1)
    assert found.results.trials[0].run.output == ["1", "3", "4"]


def test_the_seed_is_kept_until_the_first_live_call(checked, server):
    server.script, one = lambda _: Reply("hi"), ask(server)

    def agent(second):
        def draws(_):
            return [(current_trial().rng.random(), one(text)) for text in ("a", second, "c")]

        return draws

    found = checked(agent("b"), agent("B"), [Case("x")], 1, suite=Suite(seed=1))
    old, new = (run.trials[0].run.output for run in (found.baseline, found.results))
    assert old[:2] == new[:2] and old[2] != new[2]
    assert replay(agent("B"), [Case("x")], found.results).trials[0].run.output == new


def test_a_tool_that_now_fails_at_random_goes_live_in_just_those_trials(checked, server):
    prices = iter(["$48", "Error 1", "$48", "Error 2"])
    found = checked(new=make_agent(server.url, tools(lambda: next(prices))), trials=4)
    assert [request.results for request in checked.sent] == [["Error 1"], ["Error 2"]]
    assert found.changes == ["the result of get_price changed, in 2 of 8 trials"]


@pytest.mark.parametrize("trials", [1, 3])
def test_a_fresh_id_is_no_change_and_another_constant_one_is(checked, server, trials):
    found = checked(make_agent(server.url, tools(lambda: f"id {uuid.uuid4()}")), trials=trials)
    assert (found.live_calls, found.comparison.verdict().status) == (0, "pass")
    old, new = (make_agent(server.url, tools(f"id {uuid.uuid4()}")) for _ in "ab")
    assert checked(old, new, trials=trials).live_calls == trials


def test_the_replay_that_proves_an_id_fresh_gives_a_flaky_tool_no_second_draw(checked, server):
    server.script = lambda request: Reply(tool="step") if len(request.results) < 2 else Reply(request.results[0])
    rng = random.Random(1)

    def agent(fails):
        def tool(name):
            current_trial().state.append(name)
            return str(uuid.uuid4()) if len(current_trial().state) == 2 else "down" if rng.random() < fails else "up"

        return make_agent(server.url, tool)

    found = checked(agent(0), agent(0.5), [Case("x", expected="up", setup=lambda: nullcontext([]))], 120)
    assert 0.38 < found.results["success_rate"] < 0.62  # with a second draw, it is a quarter


def test_declared_text_may_vary(checked, server):
    times = itertools.count()
    agent = make_agent(server.url, tools(lambda: f"$48 in {next(times)} ms"))
    assert (checked(agent).live_calls, checked(agent, varies=r"\d+ ms").live_calls) == (3, 0)


@pytest.mark.parametrize(
    ("api", "request_", "why"),
    [
        ("chat", {"messages": []}, "a service of yours may answer it"),
        ("chat", {"web_search_options": {}}, "a tool that the provider runs"),
        ("responses", {"tools": [{"type": "file_search", "vector_store_ids": ["vs"]}]}, "that the provider runs"),
        ("responses", {"tools": [{"type": "a_new_kind"}]}, "that the provider runs"),
        ("responses", {"instructions": "Hi", "prompt": {"id": "pmpt_1"}}, "that the provider has stored"),
        ("responses", {"instructions": "Hi", "conversation": "conv_1"}, "that the provider has stored"),
        ("responses", {"tools": [{"type": "function", "name": "f"}, {"type": "shell"}]}, None),
    ],
)
def test_a_request_that_cannot_show_a_change_behind_its_host_is_live(checked, server, api, request_, why):
    server.script = lambda _: Reply("right")
    found = checked(ask(server, api, **request_), trials=1)
    assert found.live_calls == len(checked.sent) == (2 if why else 0)
    assert why is None or why in found.changes[0]


def test_a_host_can_be_kept_live_and_a_misspelt_one_is_told(checked, server):
    for host in (server.url + "/v1", "localhost", server.url.removeprefix("http://")):
        assert checked(trials=1, live=host).live_calls == 4
    with pytest.warns(EntropyWarning, match="no model call to localhost:9"):
        assert checked(trials=1, live=["127.0.0.1:9"]).live_calls == 0
    with pytest.raises(UsageError, match="given as hosts"):
        checked(trials=1, live=[""])


def test_a_case_runs_fresh_if_its_stored_response_is_gone(checked, server, tmp_path):
    client, stored = client_of(server, max_retries=0), set()

    def script(request):
        if (earlier := request.body.get("previous_response_id")) is None:
            stored.add(name := f"resp_{request.number}")
            text = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "ok"}]}
            return Raw({"id": name, "object": "response", "status": "completed", "output": [text]})
        error = {"code": "previous_response_not_found", "message": "Previous response not found."}
        return Reply("right") if earlier in stored else Raw({"error": error}, 400)

    def agent(changed):
        def talk(text):
            first = client.responses.create(model="m", instructions="Hi", input=text)
            more = "more" + "!" * (changed and text == "price" and current_trial().index == 0)
            return client.responses.create(
                model="m", instructions="Hi", input=more, previous_response_id=first.id
            ).output_text

        return talk

    server.script = script
    baseline = Suite().run(agent(False), CASES, 3)
    stored.clear()
    found = check(agent(True), CASES, baseline, log=tmp_path / "pr.jsonl")
    assert (found.results["passed"], found.live_calls, found.reused_calls) == (6, 1 + 3 * 2, 6)
    assert "so the case ran fresh, in 3 of 6 trials" in found.changes[0]
    assert Results.load(tmp_path / "pr.jsonl")["passed"] == 6


def test_a_case_with_a_masked_reply_runs_fresh(server, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", secret := "k9Xq2vLm8Rt4Zp7Wn3Yb")
    server.script = lambda request: Reply(secret if request.number == 1 else "right")
    Suite().run(ask(server), CASES, 3, log=tmp_path / "main.jsonl")
    found = check(ask(server), CASES, tmp_path / "main.jsonl")
    assert (found.live_calls, found.reused_calls) == (3, 3) and "masked a secret" in found.changes[0]


def test_a_lost_trial_is_served_as_far_as_its_record_goes(checked, server):
    server.script = lambda request: Fault(503) if request.results else shop(request)
    found = checked(trials=1, between=shop, suite=Suite(retries=0))
    assert (found.reused_calls, found.live_calls, found.results["success_rate"]) == (2, 2, 1)


def test_the_agents_own_error_is_served_and_not_drawn_again(checked, server):
    server.script = lambda request: Fault(400, message="tool_use_failed") if request.results else shop(request)
    found = checked(trials=1, between=shop)
    assert (found.live_calls, found.results["errors"], found.results["undecided"]) == (0, 2, 0)


def test_a_reply_that_was_too_slow_is_a_second_draw(checked, server):
    server.script = lambda request: Reply("right", delay=2) if request.results else shop(request)
    with pytest.warns(EntropyWarning, match="left threads running"):
        found = checked(cases=CASES[:1], trials=1, between=shop, suite=Suite(timeout=0.4))
    (trial,) = found.results.trials
    assert (found.reused_calls, found.live_calls, trial.passed, trial.redrawn) == (1, 1, True, True)
    assert found.results["success_rate"] == 0


async def test_a_served_reply_takes_its_time_so_that_limits_and_the_agents_own_deadlines_hold(server):
    server.script, client = lambda _: Reply("right", delay=0.3), client_of(server, openai.AsyncOpenAI)

    def agent(deadline):
        async def wait(text):
            call = client.chat.completions.create(model="m", messages=[SYSTEM, {"role": "user", "content": text}])
            return (await asyncio.wait_for(call, deadline)).choices[0].message.content

        return wait

    suite = Suite(concurrency=20)
    baseline = await suite.arun(agent(None), CASES[:1], 6)
    same = await acheck(agent(None), CASES[:1], baseline, suite)
    assert same.results["latency_p50_ms"] >= 300 and same.comparison.verdict()
    hasty = await acheck(agent(0.1), CASES[:1], baseline, suite)
    assert (hasty.live_calls, hasty.results["passed"], hasty.comparison.verdict().status) == (0, 0, "fail")
    timed = await acheck(agent(None), CASES[:1], baseline, Suite(concurrency=20, timeout=0.1))
    assert (timed.live_calls, timed.results["timeouts"], len(server.requests)) == (0, 6, 6)


@pytest.mark.filterwarnings("ignore:Trials that timed out")
def test_without_waiting_a_reply_still_counts_its_recorded_time(server):
    agent = make_agent(server.url, tools())
    baseline = Suite().run(agent, CASES, 1)

    def an_hour_a_call(trial):
        return trial.replace(exchanges=tuple(replace(one, waited=-3600) for one in trial.exchanges))

    slow = Results.of(map(an_hour_a_call, baseline.trials), baseline.case_info.values(), baseline.run_info)
    found = check(agent, CASES, slow, Suite(timeout=8000), wait=False)
    assert (found.results["passed"], round(found.results["latency_p50_ms"] / 3.6e6, 1)) == (2, 2)
    assert round(found.results.trials[0].run.llm_calls[0].latency_ms / 3.6e6, 1) == 1
    again = check(agent, CASES, found.results, Suite(timeout=7000), wait=False)
    assert (again.results["timeouts"], again.live_calls, len(server.requests)) == (2, 0, 4)


def test_an_async_agent_on_a_blocking_client_is_checked_too(checked, server):
    inner = make_agent(server.url, tools())

    async def agent(text):
        return inner(text)

    found = checked(agent, suite=Suite(concurrency=4))
    assert (found.live_calls, found.comparison.verdict().status) == (0, "pass")


async def test_streamed_parallel_lanes_are_reused_and_a_changed_one_goes_live(server):
    server.script = lambda request: Reply(f"{request.user[0]}{request.number}", delay=0.2)
    client = client_of(server, openai.AsyncOpenAI)

    def agent(lanes):
        async def say(text):
            messages = [SYSTEM, {"role": "user", "content": text}]
            stream = await client.chat.completions.create(model="m", messages=messages, stream=True)
            return "".join([chunk.choices[0].delta.content or "" async for chunk in stream if chunk.choices])

        async def all_of_them(_):
            return await asyncio.gather(*map(say, lanes))

        return all_of_them

    baseline = await Suite().arun(agent("abc"), [Case("x")], 1)
    same = await acheck(agent("cba"), [Case("x")], baseline)
    assert (same.live_calls, same.results.trials[0].run.output[::-1]) == (0, baseline.trials[0].run.output)
    changed = await acheck(agent("abd"), [Case("x")], baseline)
    assert changed.live_calls == len(server.requests) - 3 >= 1 and changed.results.trials[0].run.output[2][0] == "d"


async def test_a_call_that_the_agent_gave_up_on_is_given_up_again(server):
    server.script = lambda request: Reply("right", delay=3 * (request.user == ["slow"]))
    client = client_of(server, openai.AsyncOpenAI)

    async def agent(_):
        for text, deadline in (("slow", 0.3), ("quick", None)):
            call = client.chat.completions.create(model="m", messages=[SYSTEM, {"role": "user", "content": text}])
            try:
                return (await asyncio.wait_for(call, deadline)).choices[0].message.content
            except TimeoutError:
                continue

    found = await acheck(agent, CASES[:1], await Suite().arun(agent, CASES[:1], 1))
    assert (found.live_calls, len(server.requests), found.comparison.verdict().status) == (0, 2, "pass")


def test_cost_is_what_the_trials_would_have_cost_and_the_budget_counts_live_calls(checked, server):
    suite = Suite(prices={"m": Price(input=1, output=2)})
    found = checked(trials=8, suite=suite, budget=Budget(tokens=1))
    assert found.results.complete and found.results["cost"] == found.baseline["cost"] > 0
    assert found.comparison.verdict(cost=0).status == "pass"
    with pytest.warns(EntropyWarning, match=r"budget of 40 tokens is spent \(54 used\)"):
        found = checked(new=make_agent(server.url, tools("$49")), trials=8, budget=Budget(tokens=40))
    verdict = found.comparison.verdict(margin=1)
    assert (found.live_calls, verdict.status) == (3, "inconclusive") and "budget" in verdict.reason


def test_a_budget_that_runs_out_in_a_retest_is_no_pass(checked, server):
    found = checked(new=make_agent(server.url, tools("4800")), budget=Budget(tokens=100))
    verdict = found.comparison.verdict(margin=1)
    assert (found.results.complete, verdict.status) == (True, "inconclusive") and "budget" in verdict.reason


def test_an_outage_in_the_one_trial_that_met_the_change_is_no_pass(checked, server):
    new = make_agent(server.url, tools(lambda: "$49" if current_trial().index == 0 else "$48"))
    found = checked(new=new, trials=20, between=lambda _: Fault(503), suite=Suite(retries=0))
    verdict = found.comparison.verdict()
    assert (found.live_calls, verdict.status) == (1, "inconclusive") and "503" in verdict.reason


def test_a_log_that_lacks_its_last_line_is_no_pass_and_none_resumes(checked, server, tmp_path):
    found = checked(trials=20, log=(log := tmp_path / "pr.jsonl"))
    assert all(call.reused for call in Results.load(log).trials[0].run.llm_calls)
    with pytest.raises(LogError, match="log of a check"):
        Suite().run(make_agent(server.url, tools()), CASES, 20, log=log, resume=True)
    with pytest.raises(LogError, match="never overwritten. Choose another"):
        checked(trials=1, log=log)
    (cut := tmp_path / "cut.jsonl").write_text("".join(log.read_text().splitlines(keepends=True)[:-1]))
    assert compare(found.baseline, Results.load(cut)).verdict().status == "inconclusive"


def test_a_checks_log_is_a_baseline_and_is_paired_only_with_its_own(checked, server, tmp_path):
    new = make_agent(server.url, tools("$49"))
    first = checked(new=new, log=tmp_path / "pr.jsonl")
    second = check(new, CASES, tmp_path / "pr.jsonl")
    assert (second.live_calls, second.results["input_tokens"]) == (0, first.baseline["input_tokens"])
    assert second.comparison.verdict() and not compare(first.baseline, second.results).paired


def test_new_cases_run_fresh_and_missing_ones_are_no_pass(server):
    agent = make_agent(server.url, tools())
    baseline = Suite().run(agent, CASES, 2)
    found = check(agent, [*CASES, Case("colour", id="colour", expected="blue")], baseline)
    assert (found.live_calls, found.comparison.candidate_only, found.results["total"]) == (4, ["colour"], 6)
    assert found.comparison.verdict().status == "pass"
    assert check(agent, CASES[:1], baseline).comparison.verdict().status == "inconclusive"
    assert check(agent, Dataset(CASES).select("price"), baseline).comparison.verdict().status == "pass"


def test_a_model_off_the_wire_runs_fresh_and_counts_as_live(checked, server):
    inner = make_agent(server.url, tools())

    def agent(text):
        record(LLMCall(model="local", input_tokens=1, output_tokens=1))
        return inner(text)

    found = checked(agent, trials=1)
    assert (found.live_calls, checked.sent, found.comparison.verdict().status) == (2, [], "inconclusive")


def test_judges_and_simulated_users_are_reused_by_the_same_rule(checked, server):
    def script(request):
        if request.model == "judge":
            return Reply("It is kind.\nVERDICT: PASS")
        return Reply(f"message {request.number}")

    def talker(system):
        def agent(text, history):
            return ask(server, messages=[{"role": "system", "content": system(history)}])(text)

        return agent

    def model(name):
        client = client_of(server)
        return lambda text: (
            client.chat.completions.create(model=name, messages=[{"role": "user", "content": text}])
            .choices[0]
            .message.content
        )

    server.script = script
    cases = [
        Case("hi", user=simulated_user(model("user"), "Chat."), max_turns=2, check=judged(model("judge"), "Kind?"))
    ]
    with pytest.warns(EntropyWarning, match="turns"):
        same = checked(talker(lambda history: "Hi"), cases=cases, trials=2)
        assert (same.results["passed"], same.live_calls, same.reused_calls) == (2, 0, 8)
        checked(talker(lambda _: "Hi"), talker(lambda history: "Ho" if history else "Hi"), cases, 2)
    assert [request.model for request in checked.sent] == ["m", "judge"] * 2


def test_a_baseline_that_stopped_early_gives_a_comparison_and_says_that_it_has_no_rate(server):
    agent = make_agent(server.url, tools())
    found = check(agent, CASES, Suite().run(agent, CASES, 50, until=Gate(0.5)))
    assert found.baseline.run_info.stopped_early and found.comparison.verdict().status == "pass"
    assert "no estimate of the success rate" in str(found.results)


def test_a_baseline_that_could_give_no_fair_verdict_is_refused_before_any_call(server):
    agent = make_agent(server.url, tools("4800"))
    whole = Suite().run(agent, CASES, 2)
    refused = {
        "no recorded model replies": [Suite(wire=False).run(agent, CASES, 1), Suite().run(str, CASES, 1)],
        "were chosen": [
            Suite().run(agent, whole.failed_cases(CASES), 1),
            fork(agent, CASES, whole.trials[0], 1, 1),
            Results(whole.trials[:2]),
        ],
        "none of these cases": [ROOT / "tests/released/raw-openai.jsonl"],
        "not a list": [list(whole.trials)],
    }
    sent = len(server.requests)
    for message, baselines in refused.items():
        for baseline in baselines:
            with pytest.raises(UsageError, match=message):
                check(agent, CASES, baseline)
    with pytest.raises(UsageError, match="chosen by their failures"):
        check(agent, whole.failed_cases(CASES), whole)
    assert len(server.requests) == sent


@settings(max_examples=15)
@given(st.integers(0, 1000), st.sampled_from(list(checks.CHANGES.values())), st.integers(1, 3), st.integers(1, 2))
def test_every_baseline_trial_is_run_and_every_call_is_counted(seed, change, trials, steps):
    world, cases = checks.Shop(seed, steps), [Case(f"task {n}", expected="right") for n in range(2)]
    baseline = Suite().run(world.agent(checks.Change()), cases, trials)
    found = check(world.agent(change), cases, baseline)
    assert [(t.case_id, t.index) for t in found.results.trials] == [(t.case_id, t.index) for t in baseline.trials]
    assert found.live_calls == world.calls - 2 * trials * (steps + 1)
    for old, new in zip(baseline.trials, found.results.trials, strict=True):
        served = [one.body for one in new.exchanges if one.served]
        assert served == [one.body for one in old.exchanges][: len(served)]


@pytest.mark.slow
@pytest.mark.parametrize("name", list(checks.CHANGES)[:3], ids=["none live", "all live", "some live"])
def test_the_new_rate_is_unbiased_and_its_interval_covers(name):
    found = [checks.check_once(checks.CHANGES[name], seed, cases=2, trials=12) for seed in range(8)]
    assert abs(fmean(one.error for one in found)) < 0.1  # three standard errors
    assert sum(one.covers for one in found) >= 7 and sum(one.change_covers for one in found) >= 7
