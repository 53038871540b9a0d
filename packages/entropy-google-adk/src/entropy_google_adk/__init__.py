"""EntroPy adapter for Google's Agent Development Kit."""

from ._adapter import GoogleADKAdapter

__all__ = ["GoogleADKAdapter"]
