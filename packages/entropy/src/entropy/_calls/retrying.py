"""When to ask a provider again."""

import random
from collections.abc import Sequence

from .._records.error import RunError
from .._records.exchange import Exchange
from .._records.run import AgentRun
from .blame import HELD_UP, OWN_TIMEOUT
from .dialects import read_completion
from .trial_calls import TrialCalls

_FIRST_BACKOFF = 1.0
_LONGEST_BACKOFF = 30.0
_LONGEST_RETRY_AFTER = 300.0
_jitter = random.SystemRandom()
NOT_REACHED = "not_reached"
"""The key of a run's metadata which says that a remote agent was not run, since it only answered 429."""


def backoff(error: RunError, retries: int) -> float | None:
    """The seconds to wait before another attempt, or ``None`` if there should be none.

    Args:
        error: Why the last attempt failed. Only a provider's fault is worth another.
        retries: How many times it has been tried again so far.
    """
    if error.kind != "provider" or (error.retry_after or 0) > _LONGEST_RETRY_AFTER:
        return None
    if error.retry_after is not None:
        return error.retry_after + _jitter.uniform(0, min(error.retry_after / 4, 1))
    return min(_FIRST_BACKOFF * 2.0 ** min(retries, 10), _LONGEST_BACKOFF) * _jitter.uniform(0.25, 1)


def may_start_again(run: AgentRun, exchanges: Sequence[Exchange] | None) -> bool:
    """Whether a run was lost to its provider at its first model call, so that nothing of it has been drawn yet.

    A second draw of any other would favour short runs, which are often the passing ones.
    """
    error, calls = run.error, run.llm_calls
    if error is None or error.kind not in ("provider", "access") or len(run.turn_outputs) > 1:
        return False
    if len(calls) < len(run.events) or any(call.error is None or call.output_text for call in calls):
        return False
    if not calls:
        return error.kind == "access" or NOT_REACHED in run.metadata
    for begun in (one for one in exchanges or () if one.caller == "agent" and one.status == 200 and one.body):
        if error.status_code is None or read_completion(begun.dialect, begun.content_type, begun.body).tool_calls:
            return False
    if error.status_code is not None or error.type == HELD_UP:
        return True
    # Off the wire, only a status shows that no reply had begun. A client's own timeout cuts off the long replies.
    return all(call.host and not OWN_TIMEOUT.search(call.error or "") for call in calls)


class Restarts:
    """Keeps count of the times that something starts again after a provider's fault."""

    count = 0

    def __init__(self, limit: int) -> None:
        self._limit = limit

    def wait(self, error: RunError | None, calls: TrialCalls | None) -> float | None:
        """The seconds to wait before the next attempt, or ``None`` if there is to be none."""
        if error is None or self.count >= self._limit or (calls is not None and calls.gave_up_on_provider()):
            return None
        seconds = 0.0 if error.type == HELD_UP else backoff(error, self.count)
        self.count += seconds is not None
        return seconds
