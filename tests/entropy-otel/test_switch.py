import subprocess
import sys

import pytest
from opentelemetry import trace

import entropy_otel
from entropy import Case, Dataset, EntropyWarning, Suite, UsageError


def run():
    return Suite().run(str.upper, Dataset([Case("secret", expected="SECRET")]), trials=2, progress=False)


@pytest.fixture
def global_provider(monkeypatch, provider):
    # set_tracer_provider works once in a process.
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)


@pytest.mark.usefixtures("global_provider")
@pytest.mark.parametrize(
    ("value", "spans", "content"),
    [(None, 0, False), ("", 0, False), ("0", 0, False), ("1", 2, False), ("True", 2, False), ("content", 2, True)],
)
def test_the_environment_asks_for_spans_and_for_content(monkeypatch, exporter, value, spans, content):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")  # meant for other libraries
    if value is not None:
        monkeypatch.setenv("ENTROPY_OTEL", value)
    run()
    found = exporter.get_finished_spans()
    assert (len(found), any("SECRET" in span.to_json() for span in found)) == (spans, content)


@pytest.mark.usefixtures("global_provider")
def test_python_overrides_the_environment(monkeypatch, exporter):
    monkeypatch.setenv("ENTROPY_OTEL", "content")
    entropy_otel.enable()
    run()
    entropy_otel.disable()
    run()
    assert ["SECRET" in span.to_json() for span in exporter.get_finished_spans()] == [False, False]


@pytest.mark.parametrize(("value", "advice"), [("contnet", "Set it to 1, content or 0"), ("1", "set_tracer_provider")])
def test_a_request_that_cannot_be_met_is_noted_with_its_fix(monkeypatch, value, advice):
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", None)
    monkeypatch.setenv("ENTROPY_OTEL", value)
    with pytest.warns(EntropyWarning, match=advice):
        results = run()
    assert results["passed"] == 2
    assert sum(advice in note for note in results.notes) == 1


def test_bad_arguments_are_refused(exporter):
    with pytest.raises(UsageError, match="TracerProvider, not InMemorySpanExporter"):
        entropy_otel.enable(exporter)
    with pytest.raises(UsageError, match="True or False"):
        entropy_otel.enable(capture_content="false")


SCRIPT = """
import sys
import entropy, entropy_otel

entropy.Suite().run(str.upper, entropy.Dataset([entropy.Case("a")]), trials=2, progress=False)
assert "entropy_otel.plugin" in sys.modules
assert not [name for name in sys.modules if name.startswith("opentelemetry")]

sys.modules["opentelemetry"] = None
try:
    entropy_otel.enable()
except entropy.UsageError as error:
    print(error)
"""


def test_opentelemetry_is_not_imported_or_needed_while_off():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "pip install opentelemetry-sdk" in done.stdout
