"""A suite's wire and its rules for starting again, for code that runs trials by itself."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Self

from .._calls.blame import blame
from .._calls.retrying import Restarts, may_start_again
from .._calls.taps.switch import shared_endpoints, tapped
from .._calls.trial_calls import TrialCalls, active_calls
from .._records.error import RunError
from .._records.run import AgentRun
from .._results.trial import Trial
from .._runtime.scope import TrialContext


class Attempts:
    """Gives trials that run one at a time, outside a ``Suite``, its resends and its verdict on provider faults.

    The pytest marker is built on it. Use it in a ``with`` block that spans all the trials.

    Args:
        retries: How often a trial may start again. With 0, no call is sent again either.
        wire: Whether to tap the HTTP clients.

    Example:
        >>> with Attempts() as attempts, attempts.begin(TrialContext(42, "refund", 0)):
        ...     try:
        ...         assert agent("Refund order 7") == "refunded"
        ...     except Exception as exception:
        ...         wait = attempts.restart_after(attempts.error_of(exception))
    """

    def __init__(self, retries: int = 2, wire: bool = True) -> None:
        self._retries, self._wire, self._stack = retries, wire, ExitStack()
        self._in_doubt = False
        self._restarts, self._resent, self._calls = Restarts(retries), 0, TrialCalls(wire)

    def __enter__(self) -> Self:
        self._endpoints = self._stack.enter_context(shared_endpoints())
        if self._wire:
            self._stack.enter_context(tapped())
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    @contextmanager
    def begin(self, trial: TrialContext) -> Iterator[None]:
        """Run one attempt inside, with ``trial`` as the ``current_trial()``."""
        self._calls = calls = TrialCalls(self._wire, self._endpoints, self._retries, (trial.case_id, trial.index))
        self._in_doubt, trial.retries = False, self._retries
        token = active_calls.set(calls)
        try:
            with trial.activate():
                yield
        finally:
            calls.close()
            active_calls.reset(token)

    def error_of(self, exception: BaseException) -> RunError:
        """The error of an attempt that failed. It is the provider's if a fault of the provider went unanswered.

        A failed assertion stays the error, and such a fault then makes its trial undecided.

        Args:
            exception: What the attempt raised.
        """
        error = RunError.from_exception(exception)
        blamed = blame(AgentRun(error=error), self._calls.agents(), held_up=self._calls.held_up()) or error
        self._in_doubt = isinstance(exception, AssertionError) and blamed.kind != error.kind
        return error if self._in_doubt else blamed

    def restart_after(self, error: RunError | None) -> float | None:
        """The seconds to wait before the same trial starts again, or ``None`` if this attempt is its last.

        Args:
            error: The attempt's error, or ``None`` if it had none.
        """
        calls = self._calls
        self._resent += sum(calls.resent.values())
        run = AgentRun(error=error, events=tuple(call.event() for call in calls.agents()))
        return self._restarts.wait(error, calls) if may_start_again(run, calls.exchanges()) else None

    def finish(self, trial: Trial) -> Trial:
        """The trial with its ``retries``, and undecided if it should be. The next attempt is of a new trial.

        Args:
            trial: The trial, as its last attempt ended.
        """
        restarts, resent = self._restarts, self._resent
        self._restarts, self._resent = Restarts(self._retries), 0
        return (trial._doubted() if self._in_doubt else trial)._with(retries=restarts.count + resent)
