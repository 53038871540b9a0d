"""Wait out the 429s of a server that is the agent itself, and so is off the wire."""

import asyncio
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import TypeVar

from entropy_core.sdk import RunError, TraceBuilder, backoff

_T = TypeVar("_T")
PATIENCE_SECONDS = 120.0
_SHORTEST_PAUSE = 0.05


class Throttle:
    """Sends a request again for as long as a remote agent answers 429. Keep one for all the trials of that agent.

    It stops waiting when one request, or the agent as a whole, has had nothing but 429 for two minutes. It does not
    wait at all under ``retries=0``, or outside a trial.
    """

    _since: float | None = None
    _last = 0.0

    async def send(self, builder: TraceBuilder, request: Callable[[], Awaitable[_T]]) -> _T:
        """Await ``request()`` until it is not throttled. The pauses are no part of the trial's timeout or latency.

        Args:
            builder: The builder of the turn in progress.
            request: Makes one try. For a 429 it raises an exception with that ``status_code``, and with the reply's
                ``headers`` or a ``retry_after`` in seconds.

        Returns:
            What the last try gave. Any other exception, and a 429 that outlasts the wait, is raised.
        """
        began, tries = monotonic(), 0
        while True:
            try:
                reply = await request()
            except Exception as error:
                throttled = getattr(error, "status_code", None) == 429
                self._note(throttled)
                may_wait = throttled and builder.retries
                pause = backoff(RunError.from_exception(error, "provider"), tries) if may_wait else None
                if pause is None or monotonic() + pause - min(began, self._since or began) > PATIENCE_SECONDS:
                    if throttled:
                        builder.metadata["not_reached"] = True  # so the trial may start again
                    raise
            else:
                self._note(throttled=False)
                return reply
            tries += 1
            with builder.waiting():
                await asyncio.sleep(max(pause, _SHORTEST_PAUSE))

    def _note(self, throttled: bool) -> None:
        """Remember when the current run of 429s began, so that each trial does not wait out a spent quota again."""
        now = monotonic()
        if not throttled:
            self._since = None
        elif self._since is None or now - self._last > PATIENCE_SECONDS:
            self._since = now
        self._last = now
