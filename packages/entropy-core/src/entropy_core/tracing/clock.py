"""The time that a trial spends waiting for a provider, which is no part of its timeout or its latency."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

_lock = threading.Lock()


class WaitClock:
    """Runs while any of a trial's calls waits. Waits that overlap count once."""

    grace_until = 0.0
    """Until then an SDK may be sleeping before it tries again, which we learn only when it does."""
    total = 0.0
    """The seconds of the waits that have ended, less any that count as the trial's own and were skipped."""
    _waiting = 0
    _changed_at = 0.0

    def seconds(self) -> float:
        """With the wait in progress."""
        with _lock:
            return self.total + (perf_counter() - self._changed_at if self._waiting else 0.0)

    @contextmanager
    def running(self, since: float | None = None) -> Iterator[None]:
        """Count the time inside, and that from ``since`` until now, which has turned out to be a wait too."""
        with _lock:
            if not self._waiting:
                self._changed_at = max(self._changed_at, since or perf_counter())
            self._waiting += 1
        try:
            yield
        finally:
            with _lock:
                self._waiting -= 1
                if not self._waiting:
                    now = perf_counter()
                    self.total, self._changed_at = self.total + now - self._changed_at, now
