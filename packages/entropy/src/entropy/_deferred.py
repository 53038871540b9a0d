"""The public names that load on first use, since finding adapters needs none of them."""

from ._dataset.case import Case, Turn
from ._dataset.dataset import Dataset
from ._dataset.matchers import close_to, contains, json_subset, matches
from ._engine.cost import Budget, Price
from ._engine.executor import Executor, Workers
from ._engine.meaning import judged, same_meaning
from ._engine.runner import TrialRunner
from ._engine.suite import Suite
from ._results.about import CaseInfo
from ._results.behavior import Behavior
from ._results.compare import compare
from ._results.comparison import Change, Comparison
from ._results.divergence import Divergence
from ._results.gate import Gate, Verdict
from ._results.results import Results
from ._results.trial import Trial

__all__ = [
    "Behavior",
    "Budget",
    "Case",
    "CaseInfo",
    "Change",
    "Comparison",
    "Dataset",
    "Divergence",
    "Executor",
    "Gate",
    "Price",
    "Results",
    "Suite",
    "Trial",
    "TrialRunner",
    "Turn",
    "Verdict",
    "Workers",
    "close_to",
    "compare",
    "contains",
    "json_subset",
    "judged",
    "matches",
    "same_meaning",
]
