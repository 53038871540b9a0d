"""For each framework, a log of release 0.2.0 resumes with the same agent. The logs are never edited."""

import shutil
from pathlib import Path

import pytest

import released_frameworks
from forks import FORK


@pytest.mark.slow
@pytest.mark.parametrize("build", released_frameworks.BY_FORK[FORK], ids=lambda build: build.__name__)
def test_a_released_log_resumes_and_its_agent_behaves_as_it_did(build, tmp_path, recwarn):
    log = shutil.copy(Path(__file__).with_name("frameworks") / f"{build.__name__}.jsonl", tmp_path)
    results = released_frameworks.run(build, 3, log=log, resume=True)
    old, _, new = results.trials
    assert (results["total"], results["behavioral_entropy"], new.status) == (3, 0, old.status)
    assert (new.path, new.input_tokens, new.run.output) == (old.path, old.input_tokens, old.run.output)
