"""Agents under bad conditions: failing tools and models, sloppy input, and simulated users."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._battery import arobustness, battery, robustness
    from ._disturb import disturb
    from ._disturbance import Disturbance
    from ._inputs import reformatted, reworded, typos
    from ._models import model_cutoff, model_error
    from ._table import Robustness
    from ._tools import tool_error, tool_result, tool_timeout
    from ._user import simulated_user
else:
    # Every run imports this package for its plugin, and most disturb nothing.
    _HOMES = ("._battery", "._disturb", "._disturbance", "._inputs", "._models", "._table", "._tools", "._user")

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        modules = (import_module(home, __name__) for home in _HOMES)
        return next(getattr(module, name) for module in modules if hasattr(module, name))

    def __dir__():
        return __all__


__all__ = [
    "Disturbance",
    "Robustness",
    "arobustness",
    "battery",
    "disturb",
    "model_cutoff",
    "model_error",
    "reformatted",
    "reworded",
    "robustness",
    "simulated_user",
    "tool_error",
    "tool_result",
    "tool_timeout",
    "typos",
]
