"""One method replaced for a while."""

from collections.abc import Callable
from typing import Any


class Patch:
    def __init__(self, owner: type[Any], name: str, wrap: Callable[[Any], Any]) -> None:
        self._owner, self._name, self._wrap = owner, name, wrap
        self._original: Any = None
        self._ours: Any = None

    def apply(self) -> None:
        self._original = vars(self._owner)[self._name]
        # OpenTelemetry's wrappers are descriptors, which take `self` as an argument only if read from the class.
        self._ours = self._wrap(getattr(self._owner, self._name))
        setattr(self._owner, self._name, self._ours)

    def remove(self) -> None:
        """If someone has patched over ours, it stays. Outside a trial it only passes calls on."""
        if vars(self._owner)[self._name] is self._ours:
            setattr(self._owner, self._name, self._original)
