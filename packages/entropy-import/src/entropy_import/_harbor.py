"""The folder of a Harbor job: a result for each trial, with its rewards, beside the agent's ATIF trajectory."""

from pathlib import Path
from typing import Any

from entropy import AgentRun

from ._atif import Run, read_trajectories
from ._errors import error_fields
from ._files import json_documents, naming
from ._scores import Record, Score
from ._turns import Notes

_UNFINISHED = "Trials with no result.json, which did not finish and are left out: {}."


def read_job(folder: Path, notes: Notes) -> list[Record]:
    """A record for each trial, also for one that crashed before it had a trajectory. Any other folder has none."""
    records, finished, planned = [], set(), 0
    for path in sorted(folder.rglob("result.json")):
        with naming(path.parent.relative_to(folder) / path.name):
            for result in json_documents(path):
                if isinstance(result, dict) and result.keys() >= {"task_name", "trial_name"}:
                    records.append(_record(path.parent, result, notes))
                    finished.add(path.parent)
                elif isinstance(result, dict):  # the job's own
                    planned += result.get("n_total_trials") or 0
    if records:
        begun = {path.parent.parent for path in folder.rglob("agent/trajectory.json")}
        unfinished = [trial for trial in begun if finished.isdisjoint((trial, *trial.parents))]
        notes[_UNFINISHED] += max(len(unfinished), planned - len(records))
    return sorted(records, key=lambda record: record["run"].input is None)  # a case's input is its first trial's


def _record(trial: Path, result: dict[str, Any], notes: Notes) -> Record:
    steps = [trial / "steps" / step["step_name"] for step in result.get("step_results") or ()]
    paths = [path for step in steps or [trial] if (path := step / "agent/trajectory.json").is_file()]
    record: Record = {"run": AgentRun(), "lossy": ("output", "tools", "arguments", "other")}
    if trajectories := [one for path in paths for one in read_trajectories(path, json_documents(path))]:
        record = Run(trajectories, {}).record("", notes)
    notes["Trials with no trajectory, of which only the result is known: {}."] += not trajectories
    if error := result.get("exception_info"):
        record |= error_fields(error["exception_message"], error["exception_type"])
    rewards = (result.get("verifier_result") or {}).get("rewards") or {}
    scores = {name: Score(value) for name, value in rewards.items()}
    about = result.get("agent_info") or {}
    agent = " on ".join(filter(None, (about.get("name"), (about.get("model_info") or {}).get("name"))))
    return record | {"case_id": result["task_name"], "scores": scores, "agent": agent, "may_be_ungraded": False}
