"""What differs between two headers, and whether one can be a resumption of the other."""

from collections.abc import Iterable

from entropy_core.log.schema import Line
from entropy_core.text.secrets import MASK
from entropy_core.text.values import brief

from .._fingerprints.fingerprint import holds_code
from .._results.case_changes import criteria_changed, input_changed
from .lines import cases_from


def changes(old: Line, new: Line, *, agent: bool = True) -> list[str]:
    """What differs between two headers that would make their trials unlike.

    With ``agent=False`` the agent's fingerprint is left out. Code that was logged before release 0.4 is unknown, and
    so no change.
    """
    found = []
    before, after = ({case.id: case for case in cases_from(header)} for header in (old, new))
    by_bytecode = all(case.values_fingerprint is None for case in before.values())
    if agent and (parts := _changed_parts(old["agent"], new["agent"], by_bytecode)):
        found.append(f"the agent changed ({', '.join(parts)})")
    if old["settings"]["seed"] != new["settings"]["seed"] != old["settings"]["run_seed"]:
        found.append(f"the seed changed from {old['settings']['seed']} to {new['settings']['seed']}")
    was, now = old["settings"]["behavior"], new["settings"]["behavior"]
    if was != now and not (by_bytecode and was and holds_code(now)):
        found.append("the behavior= function changed")
    both = [name for name in after if name in before]
    for what, names in {
        "cases were added": [name for name in after if name not in before],
        "cases were removed": [name for name in before if name not in after],
        "the input of cases changed": [name for name in both if input_changed(before[name], after[name])],
        "the criteria of cases changed": [name for name in both if criteria_changed(before[name], after[name])],
    }.items():
        if names:
            found.append(f"{what} ({_some(names)})")
    return found


def _changed_parts(old: Line, new: Line, by_bytecode: bool) -> list[str]:
    before, after = old["fingerprint"], new["fingerprint"]
    parts = [part for part in before | after if before.get(part) != after.get(part)]
    if not (by_bytecode and any(map(holds_code, after.values()))):
        return parts
    # The adapters named other parts then, so only a part of plain data, an interceptor or the name can be told.
    shared = before.keys() & after.keys()
    told = [part for part in parts if (not holds_code(after[part]) if part in shared else "interceptor" in part)]
    return told + ["name"] * (old["name"] != new["name"])


def _some(names: Iterable[str]) -> str:
    shown = list(map(brief, names))
    listed = ", ".join(shown[:3])
    return f"{listed} and {len(shown) - 3} more" if len(shown) > 3 else listed


def masked_names(header: Line) -> bool:
    """Whether version 1 took part of an id or a name for a secret, so that it is not what the run itself used."""
    names = [*(case["id"] for case in header["cases"]), *header["agent"]["fingerprint"]]
    return header["version"] == 1 and any(MASK in name for name in names)


def continues(old: Line, new: Line) -> bool:
    """Whether resuming a log whose last header was ``old`` can have written ``new``."""
    if new["version"] > 1 or old["version"] > 1:
        return bool(new["continues"] == old["id"])
    # Version 1 headers do not name each other, so go by what a resumption always carried over.
    settings = new["settings"]
    if settings["seed"] is None and settings["run_seed"] != old["settings"]["run_seed"]:
        return False
    if old["topped_up"] and not new["topped_up"]:
        return False
    notes_added = len(new["notes"]) - len(old["notes"])
    must_be_noted = changes(old, new) and not masked_names(old) and not masked_names(new)
    return notes_added > 0 if must_be_noted else notes_added >= 0
