"""For each framework, a log of release 0.2.0 is a baseline for the same agent. The logs are never edited."""

from pathlib import Path

import pytest

import released_frameworks
from entropy import Results, compare
from forks import FORK


@pytest.mark.slow
@pytest.mark.parametrize("build", released_frameworks.BY_FORK[FORK], ids=lambda build: build.__name__)
def test_a_released_log_compares_and_its_agent_behaves_as_it_did(build, recwarn):
    logged = Results.load(Path(__file__).with_name("frameworks") / f"{build.__name__}.jsonl")
    today = released_frameworks.run(build, 2)
    comparison, old, new = compare(logged, today), logged.trials[0], today.trials[0]
    assert (list(comparison.cases), new.status) == ([old.case_id], old.status)
    assert (new.path, new.input_tokens, new.run.output) == (old.path, old.input_tokens, old.run.output)
