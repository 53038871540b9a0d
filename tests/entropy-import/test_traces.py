"""Spans that OpenTelemetry's own SDK made and its own exporter wrote."""

import gzip
import json

import pytest
from opentelemetry.exporter.otlp.json.file import FileSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.trace import StatusCode

import entropy_otel
from entropy import (
    Case,
    LLMCall,
    LogError,
    Message,
    Results,
    Suite,
    ToolCall,
    Turn,
    UsageError,
    current_trial,
    excludes,
    record,
)
from entropy_cli import main


@pytest.fixture
def path(tmp_path):
    return tmp_path / "spans.jsonl"


@pytest.fixture
def provider(path):
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(FileSpanExporter(path)))
    yield provider
    provider.shutdown()


@pytest.fixture
def span(provider):
    def span(operation, **attributes):
        attributes = {f"gen_ai.{name.replace('__', '.')}": value for name, value in attributes.items()}
        attributes |= {"gen_ai.operation.name": operation} if operation else {}
        return provider.get_tracer("test").start_as_current_span(operation or "request", attributes=attributes)

    return span


def messages(role, *parts):
    parts = [{"type": "text", "content": part} if isinstance(part, str) else part for part in parts]
    return json.dumps([{"role": role, "parts": parts}])


def ask(span, question, answer, tool_span=True, score=None):
    """One trace, of an agent that looks the answer up."""
    call = {"type": "tool_call", "id": "c", "name": "search", "arguments": {"q": question}}
    usage = {"usage__input_tokens": 10, "usage__output_tokens": 2}
    with span(None) as root:
        said = {"input__messages": messages("user", question), "output__messages": messages("assistant", call)}
        with span("chat", **said), span("chat", **usage):  # a framework's span, and its SDK's of the same call
            pass
        if tool_span:
            with span("execute_tool", tool__name="search", tool__call__id="c", tool__call__result=answer):
                pass
        found = messages("tool", {"type": "tool_call_response", "id": "c", "response": answer})
        with span("chat", input__messages=found, output__messages=messages("assistant", answer), **usage):
            pass
        if score is not None:
            evaluation = {"gen_ai.evaluation.name": "right", "gen_ai.evaluation.score.label": score}
            root.add_event("gen_ai.evaluation.result", evaluation)


@pytest.mark.parametrize("tool_span", [True, False])
def test_traces_are_ungraded_cases_by_input_and_rescore_grades_them(span, path, tool_span):
    for question, answer in [("Norway?", "Oslo"), ("Peru?", "Lima"), ("Norway?", "Bergen")]:
        ask(span, question, answer, tool_span)
    with span(None):
        pass
    results = Results.load(path)
    assert (results["total"], results["ungraded_cases"], results["input_tokens"]) == (3, 2, 60)
    run = results.trials[0].run
    assert [event.type for event in run.events] == ["llm_call", "tool_call", "llm_call"]
    assert [(c.name, c.arguments, c.result, c.step) for c in run.tool_calls] == [
        ("search", {"q": "Norway?"}, "Oslo", 0)
    ]
    with pytest.raises(UsageError, match="ungraded"):
        results.assert_passes(0.1)
    graded = results.rescore([Case("Norway?", expected="Oslo"), Case("Peru?", expected="Lima")])
    assert ([trial.passed for trial in graded.trials], graded["ungraded_cases"]) == ([True, False, True], 0)


def test_evaluations_grade_their_traces_and_a_missing_one_is_no_pass(span, path):
    for question, score in [("Norway?", "pass"), ("Norway?", "fail"), ("Norway?", None), ("Peru?", None)]:
        ask(span, question, "Oslo", score=score)
    results = Results.load(path)
    assert [trial.status for trial in results.trials] == ["passed", "failed", "check_error", "passed"]
    assert [case.graded for case in results.case_info.values()] == [True, False]


def test_a_batch_that_was_sent_twice_counts_once(span, path):
    ask(span, "Norway?", "Oslo")
    path.write_text(path.read_text() * 2)
    assert (Results.load(path)["total"], Results.load(path)["input_tokens"]) == (1, 20)


def test_a_trace_that_failed_is_an_error(span, path):
    with span("invoke_agent", input__messages=messages("user", "Norway?")) as failed:
        failed.set_status(StatusCode.ERROR, "RateLimitError: slow down")
    (trial,) = Results.load(path).trials
    assert (trial.status, trial.provider_error) == ("error", True)


def test_the_earlier_convention_of_numbered_attributes_is_read(span, path):
    said = {"prompt__0__role": "user", "prompt__0__content": "Norway?", "completion__0__role": "assistant"}
    with span("chat", **said, completion__0__tool_calls__0__name="search", completion__0__content="Looking."):
        pass
    (trial,) = Results.load(path).trials
    assert (trial.run.input, trial.run.output, trial.path) == ("Norway?", "Looking.", ("search",))


def test_traces_without_content_are_not_grouped_and_cannot_be_graded(span, path):
    for _ in range(2):
        with span("chat"):
            pass
    results = Results.load(path)
    assert len(results.cases) == 2 and "without their messages" in results.notes[0]
    with pytest.raises(UsageError, match="the output"):
        results.rescore([Case("?", id=name, expected="Oslo") for name in results.cases])


def test_spans_of_no_model_are_refused(span, path):
    with span(None):
        pass
    with pytest.raises(LogError, match="none of its spans is a model call"):
        Results.load(path)


def agent(question):
    index = current_trial().index
    record(LLMCall("gpt-4o", question, "Looking.", 100, 10))
    for name in ("b", "a"):
        record(ToolCall(name, {"n": index % 2}, "found", step=0 if index % 2 else None))
    record(Message("triage", "geography", kind="handoff"))
    if index == 3:
        raise KeyError("lost")
    return "Oslo" if index else "Bergen"


@pytest.mark.parametrize("content", [True, False])
def test_our_own_export_gives_the_same_trials(provider, path, content, monkeypatch):
    monkeypatch.setattr(entropy_otel._switch, "_chosen", None)
    monkeypatch.setattr(entropy_otel._switch, "_follow_environment", True)
    entropy_otel.enable(tracer_provider=provider, capture_content=content)
    ran = Suite().run(agent, [Case("Norway?", id="norway", expected="Oslo")], trials=4)
    opened = Results.load(path)
    fields = ["case_id", "index", "status", "path", "input_tokens", "cost"] + ["reason"] * content
    for name in fields:
        assert [getattr(trial, name) for trial in opened.trials] == [getattr(trial, name) for trial in ran.trials]
    assert (opened.agent_name, opened["success_rate"]) == (ran.agent_name, 0.5)
    assert opened["behavioral_entropy"] == ran["behavioral_entropy"] if content else len(opened.notes) == 1


def talk(question, answer):
    return {"input__messages": messages("user", question), "output__messages": messages("assistant", answer)}


def exchanges(path):
    return [(trial.run.input, trial.run.output) for trial in Results.load(path).trials]


@pytest.mark.parametrize("around", [None, "invoke_workflow"])
def test_each_run_of_an_agent_in_one_trace_is_a_trial_and_one_that_crashed_still_counts(span, path, around):
    with span(around):
        for question, answer in [("Norway?", "Oslo"), ("Peru?", "Lima")]:
            with span("invoke_agent", agent__name="geo"), span("chat", **talk(question, answer)):
                pass
        with span("invoke_agent", agent__name="geo", input__messages=messages("user", "Chad?")) as crashed:
            crashed.set_status(StatusCode.ERROR, "KeyError: lost")
    assert exchanges(path) == [("Norway?", "Oslo"), ("Peru?", "Lima"), ("Chad?", None)]
    assert Results.load(path)["passed"] == 2


def test_different_agents_in_one_trace_are_one_run_and_a_note_says_so(span, path):
    with span(None):
        for name, question, answer in [("finder", "Norway?", "notes"), ("writer", "notes", "Oslo")]:
            with span("invoke_agent", agent__name=name), span("chat", **talk(question, answer)):
                pass
    assert exchanges(path) == [("Norway?", "Oslo")] and "as a pipeline" in Results.load(path).notes[0]


def test_the_model_calls_of_a_tool_or_a_judge_are_not_the_answer_and_a_judges_tokens_are_not_the_agents(span, path):
    with span(None):
        with span("chat", **talk("Norway?", "Oslo"), usage__input_tokens=1):
            pass
        with span("execute_tool", tool__name="save"), span("chat", **talk("Title?", "Capitals"), usage__input_tokens=2):
            pass
        with span(None) as judge:
            judge.set_attribute("openinference.span.kind", "EVALUATOR")
            with span("chat", **talk("Right?", "YES"), usage__input_tokens=4):
                pass
    assert (exchanges(path), Results.load(path)["input_tokens"]) == ([("Norway?", "Oslo")], 3)


def test_a_structured_answer_is_the_object_and_no_tool_call(span, path):
    call = {"type": "tool_call", "id": "c", "name": "final_result", "arguments": {"city": "Bergen"}}
    with span("invoke_agent") as run, span("chat", **talk("Norway?", call)):
        run.set_attribute("final_result", '{"city":"Bergen"}')
    (trial,) = Results.load(path).trials
    assert (trial.run.output, trial.path) == ({"city": "Bergen"}, ())


def test_an_answer_that_is_not_in_the_trace_cannot_be_graded(span, path):
    with span("chat", input__messages=messages("user", "Norway?")):
        pass
    with pytest.raises(UsageError, match="the output"):
        Results.load(path).rescore([Case("Norway?", check=excludes("Bergen"))])


def test_messages_are_read_from_the_inner_of_two_model_spans_and_from_events(span, path):
    with span("generate_content"), span("chat", **talk("Norway?", "Oslo")):
        pass
    with span("invoke_agent") as run, span("chat") as call:
        call.add_event("gen_ai.user.message", {"content": '[{"text": "Peru?"}]'})
        call.add_event("gen_ai.choice", {"message": '[{"text": "Lima"}]'})
        run.add_event("gen_ai.choice", {"message": "Lima\n"})
    assert exchanges(path) == [("Norway?", "Oslo"), ("Peru?", "Lima")]


@pytest.mark.parametrize("made_up", [{}, {"id": "weather_0"}])
def test_calls_that_the_model_gave_no_id_count_once_and_keep_their_own_results(span, path, made_up):
    calls = [{"type": "tool_call", "name": "weather", "arguments": {"city": city}} for city in ("Oslo", "Lima")]
    told = [{"type": "tool_call_response", "name": "weather", "response": sky} for sky in ("snow", "sun")]
    calls, told = ([part | made_up for part in parts] for parts in (calls, told))
    with span("invoke_agent"):
        with span("chat", input__messages=messages("user", "Weather?"), output__messages=messages("assistant", *calls)):
            pass
        for city in ("Lima", "Oslo"):
            arguments = json.dumps({"city": city})
            with span("execute_tool", tool__name="weather", tool__call__id=city, tool__call__arguments=arguments):
                pass
        with span("execute_tool", tool__name="(merged tools)"):
            pass
        with span("chat", input__messages=messages("tool", *told), output__messages=messages("assistant", "Mixed")):
            pass
    calls = Results.load(path).trials[0].run.tool_calls
    assert [(call.arguments["city"], call.result) for call in calls] == [("Lima", "sun"), ("Oslo", "snow")]


def test_turns_with_one_conversation_id_are_one_trial_until_it_starts_again(span, path):
    for id, question, answer in [("a", "Hi", "1"), ("b", "Hi", "2"), ("a", "Bye", "3"), ("b", "Hi", "4")]:
        with span("chat", conversation__id=id, usage__input_tokens=10, **talk(question, answer)):
            pass
    assert exchanges(path) == [(["Hi", "Bye"], "3"), ("Hi", "2"), ("Hi", "4")]
    graded = Results.load(path).rescore([Case(turns=[Turn("Hi", expected="1"), "Bye"]), Case("Hi", expected="2")])
    assert [(trial.passed, trial.input_tokens) for trial in graded.trials] == [(True, 20), (True, 10), (False, 10)]


def test_a_lone_turn_with_a_history_has_that_chat_as_its_input(span, path):
    chat = [{"role": role, "content": text} for role, text in [("user", "Hi"), ("assistant", "Yes?"), ("user", "Bye")]]
    with span("chat", input__messages=json.dumps([{"role": "system", "content": "Be brief"}, *chat])):
        pass
    assert exchanges(path) == [(chat, None)]


def test_one_question_about_two_images_is_two_cases(span, path):
    for image in ("cat.png", "dog.png", "cat.png"):
        with span("chat", input__messages=messages("user", "What is it?", {"type": "uri", "uri": image})):
            pass
    results = Results.load(path)
    assert [len(case.trials) for case in results.cases.values()] == [2, 1] and "images" in results.notes[-1]


def test_a_folder_joins_a_trace_that_is_spread_over_files_and_names_what_it_leaves_out(span, path, tmp_path, capfd):
    ask(span, "Norway?", "Oslo")
    (folder := tmp_path / "traces/day").mkdir(parents=True)
    for number, line in enumerate(path.read_bytes().splitlines()):
        (folder / str(number)).write_bytes(gzip.compress(line) if number % 2 else line)
    (folder / "export.csv").write_text("id,input\n")
    results = Results.load(folder.parent)
    assert (exchanges(folder.parent), results["input_tokens"]) == ([("Norway?", "Oslo")], 20)
    assert "export.csv" in results.notes[0]
    for command in (["report"], ["failures"], ["show", Case("Norway?").id]):
        assert main([command[0], str(folder.parent), *command[1:]]) == 0
    assert "Oslo" in capfd.readouterr().out
    (folder / "cut.json").write_bytes(path.read_bytes()[:300])
    with pytest.raises(LogError, match=r"in day.cut\.json, it is not valid JSON"):
        Results.load(folder.parent)


def test_a_folder_with_no_traces_is_refused(tmp_path):
    with pytest.raises(LogError, match="a folder with no traces"):
        Results.load(tmp_path)
