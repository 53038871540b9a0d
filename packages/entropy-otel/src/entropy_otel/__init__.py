"""Export EntroPy trials as OpenTelemetry spans."""

from ._switch import SEMCONV_VERSION, disable, enable

__all__ = ["SEMCONV_VERSION", "disable", "enable"]
