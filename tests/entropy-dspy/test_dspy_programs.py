import random
import time
from concurrent.futures import ThreadPoolExecutor

import dspy
import pytest
from dspy.utils.callback import BaseCallback
from dspy.utils.dummies import DummyLM

from dspy_kit import fields, model, on, react, translated
from entropy import Case, EntropyWarning, Suite, UsageError, find_adapter, from_dspy
from entropy_testing import Call, Reply, get_weather


def trials(program, number=1, input="go", **case):
    return Suite(retries=0).run(program, [Case(input, **case)], trials=number).trials


def numbered(request):
    return fields(**{"plan": "Easy."} if "<plan>" in request.system else {}, answer=request.number)


def test_a_program_is_found_and_anything_else_refused():
    assert find_adapter(dspy.Predict("question -> answer")).name == "dspy"
    with pytest.raises(UsageError, match="an instance of dspy.Module"):
        from_dspy(dspy.Predict)


class InAPool(dspy.Module):
    """Its model is made as it runs, in a thread to which DSPy carries no settings."""

    def __init__(self, url):
        self.url = url

    def forward(self, question):
        with ThreadPoolExecutor() as pool:
            return pool.submit(dspy.Predict("question -> answer"), question=question, lm=model(self.url)).result()


@pytest.mark.parametrize("make", [lambda url: dspy.ChainOfThought("question -> answer"), InAPool])
def test_every_trial_samples_and_the_users_cache_and_settings_are_left_alone(server, users_cache, make):
    server.script, program = numbered, make(server.url)
    with dspy.context(lm=model(server.url), trace=[]):
        assert program(question="go").answer == "1"
        before = dict(dspy.settings.copy()), len(dspy.settings.trace), dict(users_cache.memory_cache)
        answers = [trial.run.output for trial in trials(program, 6)]
        assert sorted(answers) == list("234567")
        assert (dict(dspy.settings.copy()), len(dspy.settings.trace), dict(users_cache.memory_cache)) == before
        assert program(question="go").answer == "1"
    assert len(server.conversations) == 7 and len(program.history) <= 2


class AsksTwice(dspy.Module):
    def __init__(self):
        self.ask = dspy.Predict("question -> answer")

    def forward(self, question):
        return len({self.ask(question=question).answer for _ in range(2)})


@pytest.mark.parametrize(("of_the_model", "of_dspy", "answers"), [(True, True, 1), (False, True, 2), (True, False, 2)])
def test_a_request_repeated_in_a_trial_is_cached_as_in_production(server, users_cache, of_the_model, of_dspy, answers):
    server.script, users_cache.enable_memory_cache = numbered, of_dspy
    program = on(server.url, AsksTwice(), cache=of_the_model)
    assert [(t.run.output, len(t.run.llm_calls)) for t in trials(program, 3)] == [(answers, answers)] * 3
    assert program("go") == answers


def test_best_of_n_keeps_its_settings_and_counts_every_try(server):
    server.script = numbered
    inner = on(server.url, dspy.ChainOfThought("question -> answer"))
    (trial,) = trials(dspy.BestOfN(inner, 3, lambda _, prediction: int(prediction.answer), threshold=9))
    assert (trial.run.output, trial.input_tokens) == ("3", 33)
    assert [request.body["temperature"] for request in server.conversations] == [1.0] * 3


def test_a_model_in_the_process_is_recorded():
    program = dspy.Predict("question -> answer")
    program.set_lm(DummyLM({"go": {"answer": "Oslo"}}))
    with dspy.context(adapter=dspy.ChatAdapter()):
        (trial,) = trials(program, expected="Oslo")
    (call,) = trial.run.llm_calls
    assert trial.passed and "go" in call.input_text and "Oslo" in call.output_text and call.input_tokens is None


def test_a_missing_key_is_not_the_programs_failure(server, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    program = dspy.Predict("question -> answer")
    program.set_lm(dspy.LM("openai/gpt-4o-mini", api_base=server.url))
    assert from_dspy(program)("go").error.kind == "access"


@pytest.mark.parametrize(
    ("input", "context"), [({"passage": "Ann did.", "question": "Who?"}, {}), ("Who?", {"passage": "Ann did."})]
)
def test_the_input_and_the_context_fill_the_fields(server, input, context):
    server.script = numbered
    trials(on(server.url, dspy.ChainOfThought("passage, question -> answer")), input=input, context=context)
    assert "<passage>\nAnn did.\n</passage>\n\n<question>\nWho?\n" in server.conversations[0].user[-1]


@pytest.mark.parametrize(
    ("input", "said"), [("Who?", "takes passage, question"), ({"passage": "a", "query": "b"}, "needs question")]
)
def test_the_model_is_never_asked_without_a_field(server, input, said):
    run = from_dspy(on(server.url, dspy.Predict("passage, question -> answer")))(input)
    assert said in run.error.message and not server.conversations


def test_the_answer_is_the_fields_without_the_reasoning(server):
    server.script = lambda _: fields(plan="Not Rome.", city="Oslo", people=7)
    program = on(server.url, dspy.ChainOfThought("question -> city, people: int"))
    assert from_dspy(program)("go").output == {"city": "Oslo", "people": 7}
    assert from_dspy(program, output="people")("go").output == 7
    assert "no field 'town' (found: reasoning, city, people)" in from_dspy(program, output="town")("go").error.message


class Chat(dspy.Module):
    def __init__(self, inner):
        self.inner = inner

    async def aforward(self, question, history: dspy.History):
        return dspy.Prediction(answer=(await self.inner.acall(question=question, history=history)).answer)


def with_history():
    return dspy.Predict("question, history: dspy.History -> answer")


@pytest.mark.parametrize(
    "make", [with_history, lambda: Chat(with_history()), lambda: Chat(dspy.ReAct("question -> answer", []))]
)
def test_a_later_turn_has_each_earlier_one_once(server, make):
    server.script = translated(lambda request: Reply(f"Reply{request.number}"))
    (trial,) = trials(on(server.url, make()), input=None, turns=["First?", "Second?", "Third?"])
    assert trial.run.turn_outputs == ("Reply1", "Reply2", "Reply3")
    last = server.conversations[-1]
    assert [sum(word in text for text in last.user) for word in ("First?", "Second?", "Third?")] == [1, 1, 1]
    assert "Reply1" in str(last.body) and "Reply2" in str(last.body)


def test_a_program_with_no_history_refuses_a_conversation():
    with pytest.raises(UsageError, match="cannot hold one"):
        trials(dspy.Predict("question -> answer"), input=None, turns=["a", "b"])


class Notes(dspy.Module):
    def __init__(self):
        self.notes = []

        def by_closure(text: str) -> None:
            self.notes.append(text)

        self.agent = dspy.ReAct("question -> answer", [self.by_method, by_closure])

    def by_method(self, text: str) -> None:
        self.notes.append(text)

    def forward(self, question):
        self.agent(question=question)
        return self.notes


def test_a_programs_own_tools_work_on_the_trials_copy_and_its_callbacks_still_run(server):
    class Counting(BaseCallback):
        def on_module_start(self, call_id, instance, inputs):
            started.append(inputs)

    calls = [Call("by_method", {"text": "a"}), Call("by_closure", {"text": "b"})]
    server.script = translated(lambda request: Reply("Done.") if request.results else Reply(calls=calls))
    program, started = on(server.url, Notes()), []
    program.callbacks = [Counting()]
    assert [trial.run.output for trial in trials(program, 4)] == [["a", "b"]] * 4
    assert program.notes == [] and len(started) == 4


def test_an_object_that_trials_share_is_named():
    program = Notes()
    program.draws = random.Random()
    with pytest.warns(EntropyWarning, match="share the Random"):
        from_dspy(program)


def test_the_model_is_told_of_a_failed_tool_as_in_production(server):
    lookup = Reply(tool="get_weather", args={"city": "Atlantis"})
    server.script = translated(lambda request: Reply("Sorry.") if request.results else lookup)
    program = react(server.url)
    program(question="go")
    trials(program)
    alone, in_a_trial = (request.body["input"][-2]["output"] for request in server.conversations[1::2])
    assert alone == in_a_trial and "under water" in alone and "entropy_dspy" not in alone


def test_an_answer_forced_by_max_iters_is_tagged(server):
    lookup = Reply(tool="get_weather", args={"city": "Oslo"})
    server.script = translated(lambda request: Reply("Sunny.") if request.results else lookup)
    assert list(from_dspy(react(server.url, max_iters=1))("go").tags) == ["forced_final_answer"]


class ByHand(dspy.Module):
    def __init__(self, run):
        self.run, self.tool = run, dspy.Tool(get_weather)
        self.choose = dspy.Predict("question, tools: list[dspy.Tool] -> calls: dspy.ToolCalls")

    def forward(self, question):
        return [
            self.run(self.tool, call) for call in self.choose(question=question, tools=[self.tool]).calls.tool_calls
        ]


@pytest.mark.parametrize(
    ("run", "result"),
    [
        (lambda tool, call: tool(**call.args), "It is sunny in Oslo."),
        (lambda tool, call: call.execute([tool]), None),
        (lambda tool, call: get_weather(**call.args), None),
    ],
)
def test_a_tool_that_the_program_runs_by_hand_counts_once(server, run, result):
    server.script = lambda _: Reply(tool="get_weather", args={"city": "Oslo"})
    (trial,) = trials(on(server.url, ByHand(run)), forbidden_tools=["get_weather"])
    assert (trial.status, trial.run.output) == ("failed", ["It is sunny in Oslo."])
    assert [(call.arguments, call.result, call.error) for call in trial.run.tool_calls] == [
        ({"city": "Oslo"}, result, None)
    ]


def test_without_a_tool_a_forbidden_call_cannot_be_ruled_out(server):
    server.script = numbered
    (trial,) = trials(on(server.url, AsksTwice()), forbidden_tools=["refund"])
    assert trial.status == "check_error"


class Both(dspy.Module):
    def __init__(self):
        self.agent = dspy.ReAct("question -> answer", [get_weather])

    def forward(self, question):
        asked = [{"question": city} for city in ("Oslo", "Rome")]
        return [one.answer for one in self.agent.batch(asked, disable_progress_bar=True)]


def test_the_timing_of_parallel_modules_is_no_behaviour(server):
    def script(request):
        city = "Oslo" if "Oslo" in request.user[0] else "Rome"
        time.sleep(0.1 * (not request.results and (city == "Oslo") == (request.number <= 4)))
        return Reply(city) if request.results else Reply(tool="get_weather", args={"city": city})

    server.script = translated(script)
    results = Suite(concurrency=1).run(on(server.url, Both()), [Case("go", expected=["Oslo", "Rome"])], trials=2)
    assert [[call.arguments["city"] for call in t.run.tool_calls] for t in results.trials] == [["Oslo", "Rome"]] * 2
    assert (results["passed"], [len(trial.run.llm_calls) for trial in results.trials]) == (2, [4, 4])


def test_a_tool_that_generated_code_calls_is_recorded(server):
    server.script = lambda _: fields(plan="Look.", code="SUBMIT(get_weather('Oslo'))")
    program = dspy.RLM("question -> answer", tools=[get_weather], interpreter_factory=dspy.LocalInterpreter)
    with dspy.context(lm=model(server.url)):
        (trial,) = trials(program, expected="It is sunny in Oslo.", expected_tools=[("get_weather", {"city": "Oslo"})])
    assert trial.passed, trial.reason
