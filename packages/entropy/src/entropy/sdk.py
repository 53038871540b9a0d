"""The names for authors of plugins: all of ``entropy_core.sdk``, and four that need the whole of EntroPy."""

from entropy_core import sdk
from entropy_core.sdk import *  # noqa: F403

from ._analysis.compare import tool_changes
from ._analysis.wording import Wording
from ._results.importing import ImportedRun
from ._running.standalone import Attempts

__all__ = ["Attempts", "ImportedRun", "Wording", "tool_changes"]
__all__ += sdk.__all__
