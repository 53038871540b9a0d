"""What lasts from one turn of a trial to the next."""

import inspect
from collections.abc import Callable
from typing import Any

from ..records.chat import as_history
from ..text.values import as_text


class Conversation:
    """The turns of one trial. A single call is a conversation of one turn.

    ``_invoke`` is called once for each turn, with a new builder. ``turn`` counts from 0. ``state`` is a dict in which
    the adapter keeps its private copy of the agent and the framework's history.
    """

    __slots__ = ("_exchanges", "closers", "state")

    def __init__(self) -> None:
        self.state: dict[str, Any] = {}
        self._exchanges: list[tuple[Any, Any]] = []
        self.closers: list[Callable[[], object]] = []

    @property
    def turn(self) -> int:
        """The number of the turn in progress, from 0."""
        return len(self._exchanges)

    @property
    def history(self) -> list[dict[str, Any]]:
        """The earlier inputs and answers, as ``{"role", "content"}`` messages."""
        return [
            message
            for input, answer in self._exchanges
            for message in (*as_history(input), {"role": "assistant", "content": as_text(answer)})
        ]

    def on_close(self, callback: Callable[[], object]) -> None:
        """Have something done after the last turn, however the trial ends. The last one added runs first.

        Args:
            callback: A sync or async function of no arguments.
        """
        self.closers.append(callback)


def end_turn(conversation: Conversation, input: Any, answer: Any) -> None:
    conversation._exchanges.append((input, answer))


async def close(conversation: Conversation, warn: Callable[[str], None], agent_name: str) -> None:
    """Run what was given to ``on_close``. The answer is in by now, so a failure here is only a warning."""
    while conversation.closers:
        try:
            if inspect.isawaitable(closing := conversation.closers.pop()()):
                await closing
        except Exception as error:
            warn(f"Cleaning up after {agent_name} raised {type(error).__name__}: {error}")
        except BaseException:
            await close(conversation, warn, agent_name)
            raise
