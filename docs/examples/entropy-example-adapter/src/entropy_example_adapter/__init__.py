"""EntroPy's adapter for tinyagent."""

from .adapter import TinyAgentAdapter

__all__ = ["TinyAgentAdapter"]
