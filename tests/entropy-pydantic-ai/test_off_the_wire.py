"""An agent whose model is in the process is known by the settings and the code that it holds."""

import pytest
from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.test import TestModel as CannedModel

from entropy import Case, LogError, Suite, compare, from_pydanticai, judged


def build(prompt="Be brief.", result="a", about="Counts.", canned="ok", temperature=0.1, deps=1, said=None):
    def count_orders() -> str:
        return result

    def model(messages, info):
        return ModelResponse(parts=[TextPart(said)])

    count_orders.__doc__ = about
    agent = Agent(
        FunctionModel(model) if said else CannedModel(custom_output_text=canned),
        instructions=prompt,
        tools=[count_orders],
        model_settings={"temperature": temperature},
    )
    return from_pydanticai(agent, deps={"limit": deps})


@pytest.mark.parametrize(
    ("first", "edit"),
    [
        *(({}, {name: "Edited."}) for name in ("prompt", "result", "about", "canned", "said")),
        ({}, {"temperature": 0.2}),
        ({}, {"deps": 2}),
        ({"said": "a"}, {"said": "b"}),
    ],
    ids=str,
)
def test_it_resumes_after_running_and_when_rebuilt_but_not_after_an_edit(tmp_path, first, edit):
    agent, options = build(**first), {"log": tmp_path / "run.jsonl", "resume": True}
    for trials, same in enumerate([agent, agent, build(**first)], 1):
        assert Suite().run(same, [Case("hi")], trials, **options)["passed"] == trials
    with pytest.raises(LogError, match="the agent changed"):
        Suite().run(build(**edit), [Case("hi")], 4, **options)


def test_a_judge_with_other_instructions_is_another_criterion():
    def run(prompt):
        check = judged(build(prompt, said="Verdict: YES"), "It greets")
        return Suite().run(str, [Case("hi", check=check, id="judged"), Case("other")], 1)

    first = run("Be strict.")
    assert [compare(first, run(prompt)).changed_cases for prompt in ("Be strict.", "Be kind.")] == [[], ["judged"]]
