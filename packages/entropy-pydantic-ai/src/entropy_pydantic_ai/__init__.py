"""EntroPy's adapter for PydanticAI."""

from ._adapter import PydanticAIAdapter

__all__ = ["PydanticAIAdapter"]
