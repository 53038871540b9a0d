"""The public names that load on first use, since finding adapters needs none of them."""

from ._analysis.compare import compare
from ._analysis.comparison import Comparison
from ._analysis.divergence import Divergence
from ._analysis.gate import Gate
from ._analysis.measures import Change, ScoreChange
from ._analysis.tool_use import ToolChange
from ._calls.prices import Price
from ._dataset.case import Case, Turn
from ._dataset.dataset import Dataset
from ._doors import Experiment, Results
from ._engine.cost import Budget
from ._engine.executor import Executor, Workers
from ._engine.runner import TrialRunner
from ._engine.suite import Suite
from ._grading.judges import judged, same_meaning
from ._grading.matchers import close_to, contains, excludes, json_subset, matches
from ._grading.score import Score
from ._results.about import CaseInfo
from ._results.behavior import Behavior
from ._results.failures import Failure
from ._results.scores import ScoreSummary
from ._results.trial import Trial
from ._results.verdict import Verdict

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
    "Experiment",
    "Failure",
    "Gate",
    "Price",
    "Results",
    "Score",
    "ScoreChange",
    "ScoreSummary",
    "Suite",
    "ToolChange",
    "Trial",
    "TrialRunner",
    "Turn",
    "Verdict",
    "Workers",
    "close_to",
    "compare",
    "contains",
    "excludes",
    "json_subset",
    "judged",
    "matches",
    "same_meaning",
]
