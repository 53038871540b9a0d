"""Open a file of results: a run log, or whatever a plugin can read."""

import math
import os
from numbers import Real
from pathlib import Path

from entropy_core.errors import LogError, UsageError
from entropy_core.plugins import manager

from .._install import install_command
from .._results.importing import import_run
from .reader import NotALog, Parts, read_log


def open_results(path: str | os.PathLike[str], scorer: str | None, pass_score: float | None) -> Parts:
    if pass_score is not None and not (isinstance(pass_score, Real) and math.isfinite(pass_score)):
        raise UsageError(f"The score that passes must be a number, not {pass_score!r}.")
    try:
        return read_log(path).parts()
    except NotALog:
        pass
    for _, open_file in manager().implementations("entropy_open_results"):
        try:
            if (run := open_file(path=Path(path), scorer=scorer, pass_score=pass_score)) is not None:
                return import_run(run)
        except (UsageError, OSError) as error:
            raise LogError(f"Cannot open {path}: {error}") from error
    formats = [name for _, listed in manager().implementations("entropy_result_formats") for name in listed()]
    advice = f"The other formats that can be opened are {'; '.join(formats)}." if formats else "Name another file."
    if not any(plugin.name == "import" for plugin in manager().plugins.values()):
        advice += (
            " To open the results of tau-bench, tau2-bench or Inspect, or OTLP JSON with GenAI spans, install the "
            f"import extra: {install_command('import')}"
        )
    raise LogError(f"{path} is not an EntroPy run log: it does not start with a log's header. {advice}")
