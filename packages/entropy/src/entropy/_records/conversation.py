"""What lasts from one turn of a trial to the next."""

import inspect
from collections.abc import Callable
from typing import Any

from .values import as_text


class Conversation:
    """One trial's dealings with an agent. A single call is a conversation of one turn.

    ``turn`` counts from 0. ``state`` is the adapter's, for its private copy of the agent and the framework's history.
    """

    __slots__ = ("_closers", "_exchanges", "state")

    def __init__(self) -> None:
        self.state: dict[str, Any] = {}
        self._exchanges: list[tuple[Any, Any]] = []
        self._closers: list[Callable[[], object]] = []

    @property
    def turn(self) -> int:
        return len(self._exchanges)

    @property
    def history(self) -> list[dict[str, str]]:
        """The earlier inputs and answers, as ``{"role", "content"}`` messages."""
        return [
            {"role": role, "content": as_text(said)}
            for exchange in self._exchanges
            for role, said in zip(("user", "assistant"), exchange, strict=True)
        ]

    def on_close(self, callback: Callable[[], object]) -> None:
        """Call this, sync or async, after the last turn, however the trial ends. Last in, first out."""
        self._closers.append(callback)

    async def _close(self) -> None:
        if self._closers:
            try:
                if inspect.isawaitable(closing := self._closers.pop()()):
                    await closing
            finally:
                await self._close()
