"""The two ways to count a trial that does not show how a fair try would have ended.

An undecided trial hides the outcome, and a redrawn trial is a second try. Whatever we claim must hold with all
such trials counted as failures, and with all counted as passes.
"""

from entropy_core.trials.trial import Trial


def surely_passed(trial: Trial) -> bool:
    return trial.status == "passed" and not trial.redrawn


def may_have_passed(trial: Trial) -> bool:
    return trial.status == "passed" or trial.redrawn or trial.undecided
