"""Time limits for attempts, with one timer for all of them."""

from __future__ import annotations

import asyncio
from time import perf_counter
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .attempt import Attempt

GRACE_SECONDS = 1.0
"""How long a cancelled attempt may take to clean up before its slot goes to the next."""


class Watchdog:
    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self.watched: dict[Attempt, None] = {}
        self.longest_stall = 0.0
        self._period = min(timeout / 20, 0.25)
        self._due: float | None = None

    def watch(self, attempt: Attempt) -> None:
        self.watched[attempt] = None
        if self._due is None:
            self._arm()

    def stalled_for(self) -> float:
        """How long the loop has been kept from its timers. Safe to ask from another thread."""
        due = self._due
        return 0.0 if due is None else perf_counter() - due

    def _arm(self) -> None:
        self._due = perf_counter() + self._period
        asyncio.get_running_loop().call_later(self._period, self._tick)

    def _tick(self) -> None:
        self.longest_stall = max(self.longest_stall, self.stalled_for())
        now = perf_counter()
        for attempt in [attempt for attempt in self.watched if now > attempt.deadline]:
            attempt.expire()
        self._due = None
        if self.watched:
            self._arm()
