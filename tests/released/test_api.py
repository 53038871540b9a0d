"""A program written for release 0.2.0 keeps working. api.jsonl is that release's own account, and is never edited."""

import json
from dataclasses import make_dataclass
from importlib.util import find_spec
from pathlib import Path

import pytest

from forks import FORK
from public_api import breaks, describe, describe_value

RELEASED = {}
for line in Path(__file__).with_name("api.jsonl").read_text().splitlines():
    subject, name, facts = json.loads(line)
    RELEASED.setdefault(subject, {})[name] = facts

HELPERS = {
    "from_anthropic": "entropy_anthropic",
    "from_autogen": "entropy_autogen",
    "from_crewai": "entropy_crewai",
    "from_google_adk": "entropy_google_adk",
    "from_langchain": "entropy_langchain",
    "from_langgraph": "entropy_langgraph",
    "from_mcp": "entropy_mcp",
    "from_openai": "entropy_openai_agents",
    "from_pydanticai": "entropy_pydantic_ai",
}
IMPORT_A_FRAMEWORK = {*HELPERS.values(), "entropy_dask"}
SUBJECTS = [
    pytest.param(subject, marks=[pytest.mark.slow] if subject in IMPORT_A_FRAMEWORK else [])
    for subject in RELEASED
    if subject == "entropy" or (subject in ("entropy_autogen", "entropy_crewai")) == (FORK == "crew")
]
# Providers retire models, so the default has to follow them.
ALLOWED = ("AnthropicAdapter: the default of model was", "from_anthropic: the default of model was")
ALLOWED += ("TrialRunner: _",)  # only the suite makes one


@pytest.mark.parametrize("subject", SUBJECTS)
def test_what_was_released_is_still_there(subject):
    absent = tuple(f"{helper}: " for helper, module in HELPERS.items() if not find_spec(module))
    found = breaks(RELEASED[subject], describe(subject))
    assert [one for one in found if not one.startswith(ALLOWED + absent)] == []


@pytest.mark.parametrize(
    ("old", "new", "compatible"),
    [
        (lambda a, b=1: 0, lambda a, b=1, c=2, *, d=3: 0, True),
        (lambda a, b: 0, lambda a, b=1: 0, True),
        (lambda a, /, *, b=1: 0, lambda x, b=1: 0, True),
        (lambda a, **options: 0, lambda a, *, model=None: 0, True),
        (make_dataclass("A", ["x"]), make_dataclass("A", ["x", ("y", int, 0)]), True),
        (lambda a, **options: 0, lambda a: 0, False),
        (lambda a, **kwargs: 0, lambda a, *, model=None: 0, False),
        (lambda *texts: 0, lambda texts=(): 0, False),
        (lambda a, b=1: 0, lambda a, c=2, b=1: 0, False),
        (lambda a, b=1: 0, lambda a, *, b=1: 0, False),
        (lambda a, b=1: 0, lambda a, b=2: 0, False),
        (lambda a, b=1: 0, lambda a, b: 0, False),
        (lambda a: 0, lambda x: 0, False),
        (lambda a: 0, lambda a, /: 0, False),
        (lambda a: 0, lambda a, *, b: 0, False),
        (make_dataclass("A", ["x", "y"]), make_dataclass("A", ["y", "x"]), False),
        (type("A", (), {"size": property()}), type("A", (), {}), False),
        (type("A", (), {"size": property()}), type("A", (), {"size": lambda self: 0}), False),
        (type("A", (ValueError,), {}), type("A", (Exception,), {}), False),
    ],
)
def test_growth_is_told_from_a_break(old, new, compatible):
    assert (not breaks(describe_value("it", old), describe_value("it", new))) is compatible
