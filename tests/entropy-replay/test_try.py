"""``try_fixes``: which replies are kept, and what is asked live."""

import asyncio
import uuid

import openai
import pytest

from entropy import Case, Experiment, Results, Suite, UsageError
from entropy_replay import check, try_fixes
from entropy_testing import Reply
from quoting import CASE, make_agent, model
from raw_loops import client_of


@pytest.fixture
def agents(server):
    """The fix's prompt makes the model quote the right amount."""
    usual = model()
    server.script = lambda request: (
        Reply(tool="quote", args={"amount": 48})
        if "dollars" in request.system and len(request.results) == 2
        else usual(request)
    )
    return {"now": make_agent(server.url), "fix": make_agent(server.url, system="Quote in dollars.")}


def a_failure(results):
    return next(trial for trial in results.trials if not trial.passed and "search_faq" in trial.path)


@pytest.mark.parametrize("logged", [False, True])
def test_fixes_are_live_from_the_call_that_leaves_the_passing_trials(server, agents, tmp_path, logged):
    results = Suite().run(agents["now"], [CASE], 30, log=tmp_path / "run.jsonl" if logged else None)
    failed, sent = a_failure(Results.load(tmp_path / "run.jsonl") if logged else results), len(server.requests)
    tried = try_fixes(agents, [CASE], failed, trials=15, log=tmp_path / "tried")
    live = server.conversations[sent:]
    assert len(live) == 2 * 15 * 3 and all("hasty" in one.assistant and len(one.results) >= 2 for one in live)
    assert (tried.leaders, tried["fix"]["passed"]) == (["fix"], 15)
    for shown in (tried, Experiment.load(tmp_path / "tried")):
        assert "live from call 2, so their rates are not success rates" in str(shown)
        assert str(shown).endswith("entropy check LOG AGENT CASES")
    with pytest.raises(UsageError, match="were chosen"):
        check(agents["fix"], [CASE], tmp_path / "tried/fix.jsonl")


def test_a_trial_by_itself_is_held_against_its_expected_tools_or_else_starts_afresh(agents):
    expecting = Case(CASE.input, id=CASE.id, expected_tools=[("quote", {"amount": 48})])
    for case, said in ((expecting, "call 2,"), (CASE, "call 0 (with no passing trial")):
        alone = a_failure(Suite().run(agents["now"], [case], 8)).replace()
        assert f"live from {said}" in str(try_fixes(agents, [case], alone, trials=1))


def test_a_kept_reply_gets_the_new_id_although_the_prompt_and_a_tool_have_changed(server):
    def script(request):
        if len(request.results) < 2:
            return Reply(tool="step", args={"ticket": request.results[0]} if request.results else {})
        return Reply(request.results[1])

    def agent(system):
        made = []

        def tool(name, ticket=None):
            made.append(str(uuid.uuid4()))
            return made[-1] if ticket is None else f"{system} {ticket == made[-2]}"

        return make_agent(server.url, tool, system)

    server.script, cases = script, [Case("x", expected="new True")]
    (failed,) = Suite().run(agent("old"), cases, 1).trials
    tried = try_fixes({"now": agent("old"), "fix": agent("new")}, cases, failed, at=2, trials=3)
    assert (tried["now"]["passed"], tried["fix"]["passed"], len(server.requests)) == (0, 3, 3 + 6)


def test_parallel_lanes_keep_their_own_replies(server):
    server.script = lambda request: Reply(f"{request.user[0]} {request.number}", delay=0.1)
    client = client_of(server, openai.AsyncOpenAI)

    def agent(system, lanes):
        async def say(text):
            messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
            return (await client.chat.completions.create(model="m", messages=messages)).choices[0].message.content

        async def both(_):
            return await say(" and ".join(sorted(await asyncio.gather(*map(say, lanes)))))

        return both

    (trial,) = Suite().run(agent("old", "ab"), [Case("x")], 1).trials
    tried = try_fixes({"now": agent("old", "ab"), "fix": agent("new", "ba")}, [Case("x")], trial, at=2, trials=1)
    assert len(server.requests) == 5
    assert {run.trials[0].run.output[:-2] for run in tried.values()} == {trial.run.output[:-2]}


def test_a_variant_that_cannot_take_the_replies_is_refused(server, agents):
    failed, client = a_failure(Suite().run(agents["now"], [CASE], 8)), client_of(server)
    sent = len(server.requests)
    unfit = {
        "speaks the responses API": lambda text: client.responses.create(model="m", input=text).output_text,
        "streams": lambda text: list(client.chat.completions.create(model="m", messages=[], stream=True)),
        "not seen to call a model": str,
    }
    for message, agent in unfit.items():
        with pytest.raises(UsageError, match=message):
            try_fixes({"other": agent, "now": agent}, [CASE], failed, at=1, trials=1)
    with pytest.raises(UsageError, match="Choose from 0 to 5"):
        try_fixes(agents, [CASE], failed, at=6)
    assert len(server.requests) == sent
