"""ATIF trajectories, and the folders of Harbor's jobs."""

import json

import pytest

from entropy import Case, LogError, Results, UsageError


def user(text, **fields):
    return {"source": "user", "message": text, **fields}


def reply(text, tool=None, **result):
    step = {"source": "agent", "message": text, "metrics": {"prompt_tokens": 10, "completion_tokens": 1, "cost_usd": 1}}
    call = {"tool_call_id": "c", "function_name": tool, "arguments": {"n": 1}}
    return step | ({"tool_calls": [call], "observation": {"results": [result]}} if tool else {})


def trajectory(*steps, **fields):
    steps = [step | {"step_id": number} for number, step in enumerate(steps, 1)]
    return {"schema_version": "ATIF-v1.7", "agent": {"name": "coder", "model_name": "m"}, "steps": steps, **fields}


@pytest.fixture
def write(tmp_path):
    def write(name, *documents):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("\n".join(map(json.dumps, documents)))
        return tmp_path / name

    return write


def test_the_users_steps_are_turns_and_a_call_keeps_its_result_or_its_failure(write):
    steps = [user("Fix it"), reply("", "read", content="code"), reply("Which?"), user("Both")]
    steps += [reply("", "edit", source_call_id="c", content="no", extra={"is_error": True}), reply("Done"), user("Bye")]
    (trial,) = Results.load(write("t.json", trajectory(*steps))).trials
    assert (trial.case_id, trial.run.turn_outputs) == (Case(turns=["Fix it", "Both"]).id, ("Which?", "Done"))
    calls = [(call.name, call.result, call.error, call.step, call.turn) for call in trial.run.tool_calls]
    assert calls == [("read", "code", None, 0, 0), ("edit", None, "no", 2, 1)]
    assert (trial.input_tokens, trial.cost, trial.run.messages[0].text) == (40, 4, "Bye")


def test_runs_of_one_task_are_its_trials_and_a_copy_counts_once(write):
    runs = [trajectory(user("Fix it"), reply("Done"), session_id=id) for id in "aab"]
    results = Results.load(write("t.jsonl", *runs))
    assert (results["total"], len(results.cases)) == (2, 1) and "Copies" in results.notes[0]


@pytest.mark.parametrize("stated", [20, 30, None], ids=["without the subagent", "with it", "not stated"])
@pytest.mark.parametrize("reference", [{"trajectory_id": "s"}, {"trajectory_path": "s.json"}, {"session_id": "s"}])
def test_a_subagent_is_part_of_its_parents_trial_and_counts_once(write, reference, stated):
    helper = trajectory(user("Look"), reply("Found", "grep"), session_id="s", trajectory_id="s")
    delegates = reply("", "task", subagent_trajectory_ref=[reference])
    main = trajectory(user("Fix it"), delegates, reply("Done"), final_metrics={"total_prompt_tokens": stated})
    if "trajectory_id" in reference:
        main["subagent_trajectories"] = [helper]
    else:
        write("s.json", helper)
    (trial,) = Results.load(write("t.json", main).parent).trials
    assert (trial.run.input, trial.run.output, trial.path, trial.input_tokens) == (
        "Fix it",
        "Done",
        ("task", "grep"),
        30,
    )


def test_a_subagent_that_is_missing_or_in_another_folder_makes_the_totals_unknown(write):
    write("s.json", trajectory(user("Look"), reply("Found", "grep")))
    delegates = reply("Done", "task", subagent_trajectory_ref=[{"trajectory_path": "../s.json"}])
    results = Results.load(write("run/t.json", trajectory(user("Fix it"), delegates)))
    assert (results["input_tokens"], results.trials[0].path) == (None, ("task",)) and "subagent" in results.notes[0]


def test_a_continuation_is_the_same_trial_and_without_it_the_answer_is_unknown(write):
    first = write("t.json", trajectory(user("Fix it"), reply("Half"), continued_trajectory_ref="next.json"))
    with pytest.raises(UsageError, match="the output"):
        Results.load(first).rescore([Case("Fix it", expected="Half")])
    copied = [user("Fix it", is_copied_context=True), reply("Half") | {"is_copied_context": True}]
    write("next.json", trajectory(*copied, reply("Done")))
    for path in (first, first.parent):
        assert [(t.run.input, t.run.output, t.input_tokens) for t in Results.load(path).trials] == [
            ("Fix it", "Done", 20)
        ]


def test_a_harnesss_handover_and_a_sidechain_are_no_turns(write):
    summed_up = {"source": "system", "message": "Summarized", "extra": {"context_management": {}}}
    aside = {"extra": {"is_sidechain": True}}
    steps = (
        user("Fix it"),
        reply("Half"),
        summed_up,
        user("Go on"),
        reply("Done"),
        user("Sub", **aside),
        reply("x") | aside,
    )
    (trial,) = Results.load(write("t.json", trajectory(*steps))).trials
    assert (trial.run.input, trial.run.output, trial.input_tokens) == ("Fix it", "Done", 30)


@pytest.mark.parametrize(
    ("change", "message"), [({"schema_version": "ATIF-v2.0"}, "only ATIF-v1"), ({"steps": [{}]}, "'source' is missing")]
)
def test_a_trajectory_that_cannot_be_read_is_refused_with_the_cause(write, change, message):
    with pytest.raises(LogError, match=message):
        Results.load(write("t.json", trajectory() | change))


def test_a_harbor_jobs_rewards_grade_its_tasks_and_a_crash_stays_in_the_denominator(write):
    crash = {"exception_info": {"exception_type": "RuntimeError", "exception_message": "no image"}}
    for name, result in enumerate([crash, *({"verifier_result": {"rewards": {"reward": n}}} for n in (1, 0)), None]):
        if result:
            write(f"job/{name}/result.json", {"task_name": "hello", "trial_name": str(name)} | result)
        if result is not crash:
            write(f"job/{name}/agent/trajectory.json", trajectory(user(f"Fix it on host {name}"), reply("Done")))
    results = Results.load(write("job/result.json", {"n_total_trials": 5}).parent)
    assert [trial.status for trial in results.cases["hello"].trials] == ["passed", "failed", "error"]
    assert "did not finish and are left out: 2." in results.notes[-1]
