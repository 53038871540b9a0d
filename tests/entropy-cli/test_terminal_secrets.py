"""What the command line prints of errors, warnings and traces that no log has masked."""

import pytest

from entropy import Case, Suite
from entropy_cli import _program, trace_lines

URL = "postgresql://app:FAKE12345@db/prod"


@pytest.mark.parametrize("line", [f"raise OSError({URL!r})", f"import warnings; warnings.warn({URL!r})"])
def test_an_error_or_a_warning_of_the_agents_module_is_masked(line, cli, project):
    (project / "bots.py").write_text(f"{line}\nagent = str.upper")
    ended = cli("run bots:agent cases.csv --trials 1")
    assert "FAKE" not in ended.out + ended.err and "postgresql://[redacted]@db" in ended.err


def test_a_crash_is_masked(cli, monkeypatch):
    monkeypatch.setattr(_program, "execute", lambda args: {}[URL])
    ended = cli("adapters")
    assert ended.code == 4 and "KeyError: 'postgresql://[redacted]@db/prod'" in ended.err


def test_a_live_trace_is_masked_before_it_is_cut():
    (trial,) = Suite().run(lambda text: URL, [Case("x")], 1).trials
    assert list(trace_lines(trial, 26))[-1].split() == ["answer", "postgresql://[redacted]..."]
