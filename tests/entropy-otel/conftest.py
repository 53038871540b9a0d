import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from entropy_otel import _switch


@pytest.fixture(autouse=True)
def switch_as_new(monkeypatch):
    monkeypatch.setattr(_switch, "_chosen", None)
    monkeypatch.setattr(_switch, "_follow_environment", True)
    monkeypatch.delenv("ENTROPY_OTEL", raising=False)
    monkeypatch.delenv("OTEL_SDK_DISABLED", raising=False)


@pytest.fixture
def exporter():
    return InMemorySpanExporter()


@pytest.fixture
def provider(exporter):
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider
