"""EntroPy's core: the hooks, and the engine that runs an agent as independent, graded trials.

The public names are these and those of ``entropy_core.sdk``. The modules are the inside of EntroPy, and may change in
any release.
"""

from .adapters.finding import AdapterPlugin, adapter, find_adapter, list_adapters
from .adapters.generic import GenericAdapter, from_custom, wrap
from .adapters.recording import record, traced_tool
from .cases import Case, Turn
from .engine.executor import Executor, Workers
from .engine.runner import TrialRunner
from .engine.suite import Suite
from .errors import AdapterNotFound, AdapterNotInstalled, DatasetError, EntropyError, LogError
from .grading.score import Score
from .hookspecs import hookimpl
from .plugins import register_plugin
from .sdk import *  # noqa: F403
from .trials.about import CaseInfo
from .trials.data import RunData
from .trials.trial import Trial

__version__ = "0.4.0"
__all__ = [
    "AdapterNotFound",
    "AdapterNotInstalled",
    "AdapterPlugin",
    "Case",
    "CaseInfo",
    "DatasetError",
    "EntropyError",
    "Executor",
    "GenericAdapter",
    "LogError",
    "RunData",
    "Score",
    "Suite",
    "Trial",
    "TrialRunner",
    "Turn",
    "Workers",
    "adapter",
    "find_adapter",
    "from_custom",
    "hookimpl",
    "list_adapters",
    "record",
    "register_plugin",
    "traced_tool",
    "wrap",
]
