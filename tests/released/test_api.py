"""A program written for release 0.3 keeps working.

api.jsonl is what that release printed of itself. Of ``entropy.sdk`` it has the names that a page of its manual shows.
"""

import json
from dataclasses import make_dataclass
from importlib.util import find_spec
from pathlib import Path

import pytest

from entropy._extras import HELPERS
from forks import CREW_ONLY, FORK
from public_api import breaks, describe, describe_value

RELEASED = {}
for line in Path(__file__).with_name("api.jsonl").read_text().splitlines():
    subject, name, facts = json.loads(line)
    RELEASED.setdefault(subject, {})[name] = facts

MODULES = {helper: "entropy_" + extra.replace("-", "_") for helper, extra in HELPERS.items()}
SUBJECTS = [
    pytest.param(subject, marks=[pytest.mark.slow] if subject in (*MODULES.values(), "entropy_dask") else [])
    for subject in RELEASED
    if subject == "entropy" or subject.endswith(CREW_ONLY) == (FORK == "crew")
]
ALLOWED = ("TrialRunner: _",)  # only the suite makes one
# These go to Agent.run as **options, which the adapter's own tests cover.
PASSED_ON = "model model_settings instructions output_type toolsets capabilities retries metadata usage_limits"
ALLOWED += tuple(f"from_pydanticai: {option} is gone" for option in PASSED_ON.split())


@pytest.mark.parametrize("subject", SUBJECTS)
def test_what_was_released_is_still_there(subject):
    absent = tuple(f"{helper}: " for helper, module in MODULES.items() if not find_spec(module))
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
