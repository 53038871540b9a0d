"""Open other tools' runs and traces, and draft cases from them.

Once this is installed, ``Results.load`` and the command line read them.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["draft_cases"]

if TYPE_CHECKING:
    from ._drafting import draft_cases
else:
    # Every run imports this package for its plugin, and most draft nothing.
    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("._drafting", __name__), name)
