"""Notes that tell a run's owner of calls that EntroPy could not see."""

from collections.abc import Iterable, Iterator, Sequence

from ..cases import Case
from ..records.events import Event
from ..trials.trial import Trial

NOTHING_RECORDED = (
    "Some criteria look at tools, but this run recorded no model call and no tool call, so they saw an empty trace. "
    "If the agent does use tools, mark them with @traced_tool."
)
ANSWERED_AFTER_A_FAULT = (
    "Some trials went on after the provider had failed a model call, and did not pass. They are undecided, since that "
    "may be why. Each has the fault as its run's error."
)
STRAYS = (
    "Some calls came from a thread with no trial, or from a worker that another trial started. They are in no trace, "
    "so the totals that may lack them are unknown. Use a ThreadPoolExecutor, start a thread with "
    "contextvars.copy_context().run, or give each trial its own worker and end it with the trial."
)


class EmptyTrace(tuple[Event, ...]):
    """The events of a run that has none. It notices if a check looks at them."""

    read = False

    def __iter__(self) -> Iterator[Event]:
        self.read = True
        return iter(())

    def __len__(self) -> int:
        self.read = True
        return 0


def with_unrecorded_note(notes: list[str], cases: Iterable[Case], trials: Sequence[Trial]) -> list[str]:
    """A run's notes, with ``NOTHING_RECORDED`` among them only if no trial at all recorded a call."""
    others = [note for note in notes if note != NOTHING_RECORDED]
    stated = any(part.expected_tools for case in cases for part in (case, *case.turns))
    if (not stated and others == notes) or all(trial.facts.error_kind for trial in trials):
        return others
    return others if any(trial.facts.usage.calls or trial.path for trial in trials) else [*others, NOTHING_RECORDED]
