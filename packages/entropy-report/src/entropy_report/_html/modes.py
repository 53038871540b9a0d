"""What the page's script needs to filter by a failure mode, and to show its example at the step that went wrong."""

from typing import Any

from entropy import FailureMode, Trial, as_text

from .._story import Story
from .traces import row_of

_LONGEST_ARGUMENTS = 5000


def mode_data(mode: FailureMode, story: Story) -> dict[str, Any]:
    quote, example, reference = story.quote, mode.example, mode.reference
    trials: dict[str, list[int]] = {}
    for trial in mode.trials:
        trials.setdefault(quote.key(trial.case_id), []).append(trial.index)
    data: dict[str, Any] = {
        "key": story.mode_link(mode).mode,
        "kind": mode.kind,
        "sentence": quote.masked(mode.sentence),
        "detail": quote.masked(mode.detail),
        "trials": list(trials.items()),
        "example": {"case": quote.key(example.case_id), "trial": str(example.index), "versus": _versus(mode, story)},
        "row": row_of(example, mode.step),
        "referenceRow": row_of(reference, mode.reference_step) if isinstance(reference, Trial) else mode.reference_step,
    }
    if isinstance(reference, tuple):
        data["expected"] = [
            (quote.name(call.name, 100), quote.block(as_text(call.arguments or None), _LONGEST_ARGUMENTS))
            for call in reference
        ]
    return data


def _versus(mode: FailureMode, story: Story) -> str:
    """What the address calls the example's reference."""
    reference = mode.reference
    if not isinstance(reference, Trial):
        return "" if reference is None else "expected"
    is_own = any(trial is reference for trial in story.results.cases[reference.case_id].trials)
    return str(reference.index) if is_own else f"baseline-{reference.index}"
