"""The entry point. It imports nothing of OpenTelemetry until export is asked for."""

from __future__ import annotations

from typing import TYPE_CHECKING

from entropy_core.sdk import hookimpl

from ._switch import active_exporter

if TYPE_CHECKING:
    from entropy_core import Trial


@hookimpl
def entropy_trial_finished(trial: Trial, agent_name: str) -> None:
    if exporter := active_exporter():
        exporter.export(trial, agent_name)
