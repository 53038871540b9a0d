"""Run a DSPy ReAct program many times. A scripted server on 127.0.0.1 plays the model, so this needs no key."""

import os

import dspy

from entropy import Case, Suite
from entropy_testing import ModelServer, Reply

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"  # or DSPy would download a list of models


def temperature(city: str) -> int:
    """Give a city's temperature in degrees."""
    return {"Oslo": 4, "Rome": 19}[city]


def look_it_up(request):
    thought = "<next_thought>One step at a time.</next_thought>"
    if not request.results:
        return Reply(thought, tool="temperature", args={"city": "Oslo"})
    return Reply(thought, tool="submit", args={"degrees": int(request.results[0])})


program = dspy.ReAct("question -> degrees: int", tools=[temperature])
cases = [Case("How warm is Oslo?", expected=4, expected_tools=[("temperature", {"city": "Oslo"})])]

with ModelServer(script=look_it_up) as server:
    dspy.configure(lm=dspy.LM("openai/gpt-4o-mini", api_base=f"{server.url}/v1", api_key="dummy"))
    results = Suite().run(program, cases, trials=10)

print(results)
assert results["passed"] == 10
assert len(server.conversations) == 20  # DSPy's cache answered none of the trials
