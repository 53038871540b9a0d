"""EntroPy's adapter for DSPy."""

from entropy_core.sdk import declare_adapter

from ._adapter import DSPyAdapter, is_program

__all__ = ["DSPyAdapter"]
entropy_adapters = declare_adapter("dspy", is_program, DSPyAdapter, priority=-1)
