"""Group a case's answers by meaning."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from entropy_core.records.error import describe
from entropy_core.runtime.loops import stops_us
from entropy_core.runtime.threads import call_any
from entropy_core.trials.trial import Trial


async def group_answers(
    trials: Iterable[Trial],
    known: Mapping[str, str],
    equivalent: Callable[[Any, Any], Any],
    timeout: float | None,
    notes: dict[str, None],
) -> dict[str, str]:
    """Each distinct answer's key, and the key of the first answer of its group.

    An answer is compared only with the first of each group, and in index order, so the order of finishing is no matter.
    """
    examples: dict[str, Trial] = {}
    for trial in sorted(trials, key=lambda trial: trial.index):
        if trial.facts.error_kind is None and trial.facts.signature.answer is not None:
            examples.setdefault(trial.facts.signature.answer, trial)
    groups = {answer: group for answer, group in known.items() if answer in examples and group in examples}
    firsts = {group: examples[group].run.output for group in groups.values()}
    for answer, trial in examples.items():
        if answer in groups:
            continue
        output, groups[answer] = trial.run.output, answer
        for group, first in firsts.items():
            try:
                async with asyncio.timeout(timeout):
                    if await call_any(equivalent, first, output):
                        groups[answer] = group
                        break
            except BaseException as error:
                if stops_us(error):
                    raise
                if not any(note.startswith("equivalent=") for note in notes):
                    notes[
                        f"equivalent= raised {describe(error)}. Those answers count as different: entropy may be high."
                    ] = None
        else:
            firsts[answer] = output
    return groups
