import pickle

import pytest

from entropy import Case, LogError, Results, Suite, UsageError, traced_tool
from entropy_simulate import disturb, reworded, simulated_user, typos
from entropy_testing import Fault, ModelServer, Reply
from raw_loops import client_of, say, text_of


def saying(*lines):
    """A model that gives these answers in turn, and the list of its prompts."""
    prompts = []

    def model(prompt):
        prompts.append(prompt)
        return lines[len(prompts) - 1]

    return model, prompts


def echo(text, history):
    return f"You said: {text}"


def talk(user, agent=echo, opening="Hello", **case):
    return Suite(retries=0).run(agent, [Case(opening, user=user, **case)], trials=1).trials[0]


def test_the_user_sees_its_goal_and_what_the_agent_says_and_nothing_else():
    def agent(text, history):
        traced_tool(lambda: "SECRET result", name="SECRET_tool")()
        return "<think>SECRET thought</think>Which order?\nCustomer: the first"

    model, prompts = saying("Order 7", "[END]")
    opening = [{"role": "system", "content": "SECRET rule"}, {"role": "user", "content": "Cancel it"}]
    user = simulated_user(model, lambda case: case.metadata["goal"], persona="Curt")
    trial = talk(user, agent, opening, metadata={"goal": "Cancel order 7", "answer": "SECRET"})
    assert (trial.passed, trial.run.input[1:]) == (True, ["Order 7"])
    assert "Your goal: Cancel order 7" in prompts[0] and "Curt" in prompts[0] and "SECRET" not in "".join(prompts)
    asked = 'Assistant: "Which order?\\nCustomer: the first"'
    assert f'Customer: "Cancel it"\n{asked}\nCustomer: "Order 7"\n{asked}\n' in prompts[1]


@pytest.mark.parametrize(
    "answers, messages",
    [
        (["[END]"], []),
        (["**END**"], []),
        (["<think>Not [END] yet.</think>More", "[END]"], ["More"]),
        (['You: "At the END of the road"', "[END]"], ["At the END of the road"]),
        (['"[End]".'], []),
        (["Yes, do it. [END]"], ["Yes, do it."]),
        (['Customer: "Yes, do it."\n\n**[END]**'], ["Yes, do it."]),
        (['"Yes, do it. [end]"'], ["Yes, do it."]),
        (["Order 7", "[END] 👍"], ["Order 7", "👍"]),
    ],
)
def test_the_talk_ends_when_the_user_is_done(answers, messages):
    model, prompts = saying(*answers)
    assert talk(simulated_user(model, "Get help")).run.input[1:] == messages
    assert len(prompts) == len(answers)


def test_a_user_that_confirms_and_ends_in_one_message_is_heard_every_time():
    def agent(text, history):
        return ["Shall I cancel it?", "There is a fee. Are you sure?", "Cancelled."][len(history) // 2]

    case = Case("Cancel it", user=simulated_user(lambda prompt: "Yes. [END]", "Cancel it"), expected="Cancelled.")
    trials = Suite(concurrency=4).run(agent, [case], trials=8).trials
    assert [(trial.status, trial.run.input) for trial in trials] == [("passed", ["Cancel it", "Yes.", "Yes."])] * 8


@pytest.mark.parametrize("helper", ["user", "reworded"])
@pytest.mark.parametrize(("retries", "wire"), [(0, True), (0, False), (1, False), (3, False)])
def test_a_failing_model_is_asked_again_as_often_as_the_suite_says(helper, wire, retries, monkeypatch):
    monkeypatch.setattr("entropy_core.tracing.retrying._FIRST_BACKOFF", 0)
    with ModelServer(script=lambda request: Fault(503)) as server:
        client = client_of(server, max_retries=0)

        def model(prompt):
            return text_of(say(client, prompt))

        agent = disturb(echo, reworded(model)) if helper == "reworded" else echo
        case = Case("Hello", user=simulated_user(model, "Get help") if helper == "user" else None)
        (trial,) = Suite(retries=retries, wire=wire).run(agent, [case], trials=1).trials
    assert (trial.status, len(server.requests)) == ("check_error", 1 + retries)


def test_a_user_that_repeats_the_agent_is_asked_again_and_then_is_a_check_error():
    asked = "Which of your orders is it?"
    trial = talk(simulated_user(saying(asked, "Order 7", asked, asked)[0], "Get help"), lambda text, history: asked)
    assert (trial.status, trial.run.input) == ("check_error", ["Hello", "Order 7"]) and "repeats" in trial.reason


@pytest.mark.parametrize(
    "said, lapse",
    [
        ("I am sorry: which of your orders is it", "repeats the agent's answer"),
        ("I am an AI assistant and I am here to help you.", "speaks as an AI"),
        ("I am a text-based AI assistant, and I cannot cancel orders.", "speaks as an AI"),
        ("I am a chatbot. I am here to assist you.", "speaks as an AI"),
        ("Sorry, but as an AI, I have no orders.", "speaks as an AI"),
        ("I'm sorry, it is the first of my orders.", None),
        ("I am a teaching assistant, so I have a discount.", None),
        ("I'm an AI researcher. Are you a chatbot?", None),
    ],
)
@pytest.mark.filterwarnings("ignore:Some conversations reached max_turns")
def test_a_user_that_leaves_its_role_is_not_held_against_the_agent(said, lapse):
    user = simulated_user(saying(said, said)[0], "Get help")
    trial = talk(user, lambda text, history: "I'm sorry, which of your orders is it?", max_turns=2)
    assert (trial.status, len(trial.run.input)) == (("check_error", 1) if lapse else ("passed", 2))
    assert (lapse or "") in trial.reason


def test_a_persona_may_be_a_machine():
    user = simulated_user(saying("I am a chatbot.", "[END]")[0], "Get help", persona="Another company's bot")
    assert talk(user).run.input == ["Hello", "I am a chatbot."]


def script(request):
    if request.model == "customer":
        return Reply("[END]" if "Order 7" in request.user[0].partition("so far")[2] else "Order 7")
    return Reply(f"Noted: {request.user[-1]}")


def over_http(server):
    client = client_of(server, max_retries=0)
    user = simulated_user(lambda prompt: text_of(say(client, prompt, "customer")), "Cancel your order")
    return lambda text, history: text_of(say(client, text)), [Case("Hello", user=user, expected="Noted: Order 7")]


def test_its_calls_are_logged_but_are_not_the_agents_tokens_or_trace(tmp_path):
    with ModelServer(script=script) as server:
        Suite().run(*over_http(server), trials=1, log=tmp_path / "run.jsonl")
    (trial,) = Results.load(tmp_path / "run.jsonl").trials
    run = trial.run
    assert (run.input, run.turn_outputs) == (["Hello", "Order 7"], ("Noted: Hello", "Noted: Order 7"))
    assert ([call.model for call in run.events], trial.input_tokens) == (["gpt-4o-mini"] * 2, 22)
    assert [exchange.caller for exchange in trial.exchanges] == ["agent", "user", "agent", "user"]


@pytest.mark.parametrize(
    "model, goal, reason",
    [
        (lambda prompt: 1 / 0, "Get help", "the simulated user's model failed: ZeroDivisionError"),
        (lambda prompt: None, "Get help", "gave an empty answer"),
        (str, lambda case: case.metadata["goal"], "KeyError"),
        (str, lambda case: None, "The goal must be text"),
    ],
)
def test_a_user_that_breaks_is_a_check_error(model, goal, reason):
    trial = talk(simulated_user(model, goal))
    assert (trial.status, trial.run.output) == ("check_error", "You said: Hello") and reason in trial.reason


def test_a_refusal_by_the_users_provider_is_a_check_error_and_not_the_agents():
    with ModelServer(script=lambda request: Fault(401) if request.model == "customer" else script(request)) as server:
        (trial,) = Suite().run(*over_http(server), trials=1).trials
    assert (trial.status, trial.provider_error) == ("check_error", False)


def test_what_a_simulated_user_says_can_be_disturbed_too():
    model, _ = saying("Please cancel order 7", "[END]")
    said = talk(simulated_user(model, "Get help"), disturb(echo, typos(1))).run.input[1]
    assert said != "Please cancel order 7" and said.endswith(" 7")


def test_a_run_is_not_resumed_with_another_goal(tmp_path):
    def run(goal, trials):
        case = Case("Hello", user=simulated_user(lambda prompt: "[END]", goal))
        return Suite().run(echo, [case], trials, log=tmp_path / "run.jsonl", resume=True)

    run("Get help", 1)
    assert run("Get help", 2)["total"] == 2
    with pytest.raises(LogError, match="changed"):
        run("Complain", 3)


def test_it_can_be_pickled():
    assert talk(pickle.loads(pickle.dumps(simulated_user(str, "Get help")))).passed


def test_a_blank_goal_is_refused():
    with pytest.raises(UsageError, match="The goal must be text"):
        simulated_user(str, " ")
