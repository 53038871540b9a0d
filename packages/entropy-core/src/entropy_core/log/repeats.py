"""Write each of a trial's messages once, however many calls repeat it.

A call's messages become pieces. A piece is a new message, or ``[call, start, stop]``: a slice of an earlier call's.
"""

from collections.abc import Callable, Sequence
from typing import Any


class Packer:
    def __init__(self, write: Callable[[str], Any]) -> None:
        """``write`` gives the piece for a new message, which must not be a list."""
        self._write = write
        self._calls: list[Sequence[str]] = []
        self._latest: dict[str, tuple[int, int]] = {}  # the last call to hold a message, and its first place there

    def pack(self, messages: Sequence[str]) -> list[Any]:
        pieces: list[Any] = []
        source: Sequence[str] = ()  # the call that the last piece is a slice of
        for message in messages:
            if source and (stop := pieces[-1][2]) < len(source) and source[stop] == message:
                pieces[-1][2] += 1
            elif message in self._latest:
                call, start = self._latest[message]
                pieces.append([call, start, start + 1])
                source = self._calls[call]
            else:
                pieces.append(self._write(message))
                source = ()
        self._latest |= {messages[at]: (len(self._calls), at) for at in reversed(range(len(messages)))}
        self._calls.append(messages)
        return pieces
