"""EntroPy's adapter for an agent behind an HTTP endpoint."""

from entropy_core.sdk import declare_adapter

from ._adapter import HTTPAdapter, is_url

__all__ = ["HTTPAdapter"]
entropy_adapters = declare_adapter("http", is_url, HTTPAdapter, priority=-1)
