"""Keep each message of a trial's prompts in memory once, however many calls repeat it."""

import re
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any

_SHORTEST_SHARED = 1000  # characters; a shorter prompt takes less room as it is
_BETWEEN_MESSAGES = re.compile(r"\n(?=(?:system|user|assistant|tool): )")

known_messages: ContextVar[dict[str, str] | None] = ContextVar("entropy_known_messages", default=None)
"""In a trial, the messages of its prompts so far."""


class SharedText:
    """A prompt's text, held as a tuple of messages that other prompts share. It equals the joined ``str``."""

    __slots__ = ("messages",)

    def __init__(self, messages: Iterable[str]) -> None:
        self.messages = tuple(messages)

    def __str__(self) -> str:
        return "\n".join(self.messages)

    def __repr__(self) -> str:
        return repr(str(self))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, str | SharedText) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))


def joined(messages: tuple[str, ...]) -> Any:
    """The ``input_text`` of a call with these messages."""
    return "\n".join(messages) if sum(map(len, messages)) < _SHORTEST_SHARED else SharedText(messages)


def share(value: Any, as_text: Callable[[Any], str]) -> str | SharedText:
    """What to keep for an ``input_text``. ``as_text`` is pydantic's own check of a ``str``."""
    if type(value) is SharedText:
        return value
    text = as_text(value)
    if len(text) < _SHORTEST_SHARED or (known := known_messages.get()) is None:
        return text
    return SharedText(known.setdefault(message, message) for message in _BETWEEN_MESSAGES.split(text))
