"""The base of the ready-made checks."""

from abc import ABC, abstractmethod
from typing import Any

from ..text.values import printable
from .reasoning import answer_for


class Matcher(ABC):
    """A ready-made check. It is quick, it explains a failure, and its ``repr`` is all that defines it."""

    def mismatch(self, output: Any) -> str | None:
        """Why the output does not match, or ``None`` if it does."""
        return self._mismatch(answer_for(self, output))

    @abstractmethod
    def _mismatch(self, output: Any) -> str | None: ...

    @property
    def criterion(self) -> str:
        """What it asks for, in a few words."""
        return printable(repr(self), 120)

    def __call__(self, output: Any) -> bool:
        return self.mismatch(output) is None

    def fingerprint(self) -> str:
        return repr(self)
