"""The model call at which one failing trial leaves its reference."""

from weakref import WeakValueDictionary

from entropy_core.cases import Case
from entropy_core.records.events import LLMCall
from entropy_core.records.order import actions
from entropy_core.trials.about import RunInfo
from entropy_core.trials.trial import Trial

from .._analysis.modes.mode import find, step_of
from .._fingerprints.cases import case_infos
from .._interface import Results

held_runs: WeakValueDictionary[int, Results] = WeakValueDictionary()
"""The runs that are still in use. A trial with no log does not know its run, which has its reference."""


def first_wrong_call(trial: Trial, case: Case) -> int | None:
    """The number, from 0, of the agent's reply that asked for the first step which a failure mode names.

    It is that of the last reply if the trial ended too soon, or if its calls are right. It is ``None`` if there is
    nothing to hold the trial against: no ``expected_tools``, and no passing trial of its case.

    Args:
        trial: The trial.
        case: Its case.
    """
    findings = find(_run_of(trial, case), None)[0].get((trial.case_id, trial.index), {}).values()
    steps = [step for step in map(step_of, findings) if step is not None]
    if not (steps or any(found.traced.nearest or found.traced.expected for found in findings)):
        return None
    events = trial.run.events
    wrong = actions(events)[min(steps) :] if steps else []
    end = next(at for at, event in enumerate(events) if event is wrong[0]) if wrong else len(events)
    replies = [event for event in events[:end] if isinstance(event, LLMCall) and event.host and event.error is None]
    return max(len(replies) - 1, 0)


def _run_of(trial: Trial, case: Case) -> Results:
    if trial.log_path is not None:
        return Results.load(trial.log_path)
    holding = (run for run in list(held_runs.values()) if any(one is trial for one in run.trials))
    return next(holding, None) or Results.of([trial], case_infos([case]), RunInfo())
