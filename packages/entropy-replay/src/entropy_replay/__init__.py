"""Replay or fork a recorded trial, find the step that made it fail, try fixes there, and check a change."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Cause",
    "Check",
    "acheck",
    "afind_cause",
    "afork",
    "areplay",
    "check",
    "find_cause",
    "fork",
    "replay",
    "try_fixes",
]

if TYPE_CHECKING:
    from ._cause import Cause
    from ._checking import Check, acheck, check
    from ._finding import afind_cause, find_cause
    from ._running import afork, areplay, fork, replay
    from ._trying import try_fixes
else:
    # Every run imports this package for its plugin, and most replay nothing.
    _HOMES = {"Cause": "._cause", "find_cause": "._finding", "afind_cause": "._finding", "try_fixes": "._trying"}
    _HOMES |= dict.fromkeys(("Check", "acheck", "check"), "._checking")

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES.get(name, "._running"), __name__), name)

    def __dir__():
        return __all__
