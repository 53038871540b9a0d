"""EntroPy adapter for Google's Agent Development Kit."""

from entropy_core.sdk import declare_adapter

from ._adapter import GoogleADKAdapter, is_adk

__all__ = ["GoogleADKAdapter"]
entropy_adapters = declare_adapter("google-adk", is_adk, GoogleADKAdapter, priority=-1)
