"""Every line of a run log, to and from our objects. Only its exchanges are packed elsewhere.

To add a field, add a row to ``_TRIAL_FIELDS``, or a key to ``header_line`` and ``run_info``, and describe it in
docs/log-format.md. A new field of an event, an exchange or a ``CaseInfo`` needs only a default. None of these needs a
new ``VERSION``, since readers skip what they do not know: that is for a change that would make them misread a log.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from functools import lru_cache
from operator import attrgetter
from sys import intern
from typing import Any, NamedTuple

from .._analysis.gate import Gate
from .._analysis.prior import Prior
from .._dataset.choice import Choice
from .._identity.values import digest
from .._records.error import RunError
from .._records.events import LLMCall, Message, Record, ToolCall
from .._records.run import AgentRun
from .._records.texts import SharedText
from .._results.about import CaseInfo, RunInfo
from .._results.signature import Signature, sign
from .._results.trial import NO_USAGE, STATUSES, Clock, Retried, StoredRun, Trial, Usage
from .codec import Encoder
from .repeats import Packer, unpack

FORMAT = "entropy-run-log"
VERSION = 3
HEADER_START = f'{{"type":"header","format":"{FORMAT}"'.encode()
_MIXED_VERSIONS = (
    "Some trials are from a version 1 log, which saw fewer calls. Their paths may differ from the others' for that "
    "reason alone, and tokens and cost lack any call that it missed."
)

Line = dict[str, Any]
Redact = Callable[[str], str]


def _known(found: Line, names: Collection[str]) -> Line:
    """Without the fields that a later release added."""
    return {name: value for name, value in found.items() if name in names}


def _dataclass_from(cls: Any, found: Line) -> Any:
    return cls(**_known(found, cls.__dataclass_fields__))


# Headers


def header_line(
    info: RunInfo,
    cases: Sequence[CaseInfo],
    settings: Line,
    fingerprint: Mapping[str, str],
    versions: Line,
    continues: Line | None = None,
    changed: bool = False,
) -> Line:
    """``settings`` are those that ``info`` does not hold, and ``continues`` is the header of the run to resume."""
    until: Any = info.until
    experiment = {"variants": list(info.variants), "margin": info.margin, "quarantine": list(info.quarantine)}
    return {
        "type": "header",
        "format": FORMAT,
        "version": VERSION,
        "id": os.urandom(8).hex(),
        "continues": continues and continues["id"],
        "changed": changed,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "label": info.label,
        "variant": info.variant,
        "experiment": experiment if info.variants else None,
        "choices": [{k: None if v is None else sorted(v) for k, v in one._asdict().items()} for one in info.choices],
        "commit": info.commit,
        "versions": versions,
        "settings": settings
        | {"run_seed": info.seed, "trials": info.trials, "behavior": info.behavior, "until": until and asdict(until)},
        "agent": {"name": info.agent, "fingerprint": dict(fingerprint)},
        "dataset": digest(repr(sorted((case.id, case.input_fingerprint, case.criteria_fingerprint) for case in cases))),
        "cases": [vars(case) | {"tags": list(case.tags), "criteria": list(case.criteria)} for case in cases],
        "topped_up": info.topped_up,
        "notes": list(info.notes),
    }


def _gate_from(found: Line) -> Gate:
    gate: Gate = _dataclass_from(Gate, found | {"prior": found.get("prior") and _dataclass_from(Prior, found["prior"])})
    return gate


def _choice_from(found: Line) -> Choice:
    parts: Line = {key: None if names is None else set(names) for key, names in _known(found, Choice._fields).items()}
    return Choice(**parts)


def upgraded_header(header: Line) -> Line:
    """A header of any version with all the keys of this one. ``version`` stays what it was.

    The other lines of version 1 are lines of version 2 that lack its optional fields.
    """
    if header["version"] > 1:
        return header
    identity = digest(f"{header['created']} {header['dataset']} {header['settings']['run_seed']}")
    return {"id": identity, "continues": None, "label": None, "variant": None, "commit": None} | header


def cases_from(header: Line) -> list[CaseInfo]:
    return [
        _dataclass_from(CaseInfo, case | {"tags": tuple(case["tags"]), "criteria": tuple(case.get("criteria", ()))})
        for case in header["cases"]
    ]


def run_info(header: Line, groups: Line, end: Line, trials: Sequence[Trial], first_version: int) -> RunInfo:
    """What the last line of each type says of a run. ``groups`` and ``end`` are empty if there was none."""
    settings, experiment = header["settings"], header.get("experiment") or {}
    notes = [*header["notes"], *sorted({note for trial in trials for note in trial._notes})]
    resumed = [_MIXED_VERSIONS] if first_version == 1 and header["version"] > 1 else []
    return RunInfo(
        agent=header["agent"]["name"],
        seed=settings["run_seed"],
        trials=settings["trials"],
        until=_gate_from(settings["until"]) if settings["until"] else None,
        behavior=settings["behavior"],
        stopped_early=end.get("stopped_early", False),
        topped_up=header["topped_up"],
        stop_reason=end.get("stop_reason"),
        notes=tuple(dict.fromkeys([*end.get("notes", notes), *resumed])),
        groups=groups_from(groups, settings["equivalent"]),
        label=header["label"],
        variant=header["variant"],
        variants=tuple(experiment.get("variants", ())),
        margin=experiment.get("margin"),
        quarantine=tuple(experiment.get("quarantine", ())),
        choices=tuple(map(_choice_from, header.get("choices", ()))),
        commit=header["commit"],
        version=first_version,
    )


# The lines that close a run


def groups_line(info: RunInfo, equivalent: str | None) -> Line:
    return {"type": "groups", "equivalent": equivalent, "groups": info.groups}


def groups_from(line: Line, equivalent: str | None) -> dict[str, dict[str, str]]:
    """The groups of answers, if the function with this digest made them."""
    return dict(line["groups"]) if line and line["equivalent"] == equivalent else {}


def end_line(info: RunInfo, stop_reason: str | None) -> Line:
    return {"type": "end", "stopped_early": info.stopped_early, "stop_reason": stop_reason, "notes": list(info.notes)}


def with_text_masked(line: Line, redact: Redact) -> Line:
    """Any line but a trial's, with secrets masked in its free text. Ids, tags and digests must stay as they are."""
    masked = {key: redact(line[key]) for key in ("label", "stop_reason") if line.get(key)}
    notes = {"notes": list(map(redact, line["notes"]))} if "notes" in line else {}
    if line["type"] != "header":
        return line | masked | notes
    cases = [case | {key: redact(case[key]) for key in ("input", "expected") if case[key]} for case in line["cases"]]
    return line | masked | notes | {"cases": cases, "agent": line["agent"] | {"name": redact(line["agent"]["name"])}}


# Trials


class _Field(NamedTuple):
    """An optional field of a trial's line, left out when the trial's attribute has its default value."""

    key: str
    attribute: str
    default: Any
    write: Callable[[Any, Encoder], Any] = lambda value, encode: value
    read: Callable[[Any], Any] = lambda found: found


def _signature_list(signature: Signature, encode: Encoder) -> list[Any]:
    return [encode.names(signature[0]) if signature[0] else (), *signature[1:]]


_shared_signature = lru_cache(maxsize=4096)(Signature)  # behaviours repeat, and every object costs the collector time
_SIGNATURE_LENGTH = len(Signature._fields)


def _signature_from(found: list[Any]) -> Signature:
    return _shared_signature(tuple(found[0]), *found[1:_SIGNATURE_LENGTH])


def _upgraded_signature(line: Line) -> Signature:
    """Version 1 counted each try of a tool call as a step, so its path is worked out again from its trace."""
    logged, today = _signature_from(line["behavior"]), sign(run_from(line, {}))
    return logged if today.path == logged.path else logged._replace(path=today.path, arguments=today.arguments)


def _text(text: str, encode: Encoder) -> Any:
    return encode(text)


_TRIAL_FIELDS = (
    _Field("reason", "reason", "", _text),
    _Field("criterion", "criterion", "", _text, intern),
    _Field("scores", "scores", {}, lambda scores, encode: encode.unmasked(dict(scores))),
    _Field("seed", "seed", None),
    _Field("seeded_globals", "seeded_globals", False),
    _Field("retries", "retries", 0),
    _Field("redrawn", "redrawn", False),
    _Field("held_up", "_in_doubt", False),
    _Field("lacks_calls", "_lacks_calls", False),
    _Field("forbids", "_forbids", None),
    _Field("tools_seen", "_tools_seen", None),
    _Field("notes", "_notes", (), lambda notes, encode: encode(list(notes)), tuple),
    _Field("on_the_wire", "_on_the_wire", False),
    _Field("lost_a_call", "_lost_a_call", False),
    _Field("clock", "_clock", None, lambda clock, _: list(clock), lambda found: Clock(*found[:2])),
    _Field(
        "usage",
        "_usage",
        NO_USAGE,
        lambda usage, _: usage._asdict(),
        lambda found: Usage(**_known(found, Usage._fields)),
    ),
    _Field("budgeted", "_budgeted", None, lambda usage, _: list(usage), lambda found: Usage(*found[:4])),
    _Field(
        "retried",
        "_retried",
        (),
        lambda retried, encode: encode.unmasked([item._asdict() for item in retried]),
        lambda found: tuple(Retried(**_known(item, Retried._fields)) for item in found),
    ),
)
_FIELDS_BY_KEY = {field.key: field for field in _TRIAL_FIELDS}
_FIELDS_BY_KEY["first_request"] = _Field("first_request", "_on_the_wire", False, read=bool)  # of version 2
_optional_values = attrgetter(*(field.attribute for field in _TRIAL_FIELDS))
_DEFAULTS = tuple(field.default for field in _TRIAL_FIELDS)


def trial_line(trial: Trial, encode: Encoder) -> Line:
    """All of a trial's line but its exchanges: see ``exchanges.py``."""
    line: Line = {
        "type": "trial",
        "case_id": encode.unmasked(trial.case_id),
        "index": trial.index,
        "status": trial.status,
        "behavior": _signature_list(trial._signature, encode),
    }
    for value, default, field in zip(_optional_values(trial), _DEFAULTS, _TRIAL_FIELDS):  # noqa: B905 (a hot loop)
        if value != default:
            line[field.key] = field.write(value, encode)
    lossy: dict[str, None] = {}
    line["run"] = _run_object(trial.run, encode, lossy)
    if lossy:
        line["lossy"] = list(lossy)
    return line


def trial_from(line: Line, stored: StoredRun, exchanges: Callable[[Any], Any], version: int) -> Trial:
    """A trial whose trace stays in ``stored``. ``exchanges(stored)`` gives what reads its exchanges from there."""
    if line["status"] not in STATUSES or not isinstance(line["index"], int):
        raise ValueError("it has no valid status or index")
    trial, run = Trial.__new__(Trial)._defaults(), line["run"]
    trial.case_id, trial.index, trial.status = intern(line["case_id"]), line["index"], line["status"]
    trial.reason, trial.retries, trial._usage, trial._notes = "", 0, NO_USAGE, ()
    trial.latency_ms, trial._run = run.get("latency_ms"), stored
    trial._error_kind = run["error"].get("kind") if "error" in run else None
    trial._signature = _signature_from(line["behavior"]) if version > 1 else _upgraded_signature(line)
    for key in line:
        if key in _FIELDS_BY_KEY:
            field = _FIELDS_BY_KEY[key]
            setattr(trial, field.attribute, field.read(line[key]))
    if "exchanges" in line:
        trial._exchanges = exchanges(stored) if line["exchanges"] else ()
    return trial


# Traces

_EVENTS: dict[str, type[Record]] = {"llm_call": LLMCall, "tool_call": ToolCall, "message": Message}
# Paths are made of these, and have to be the same on a machine with other secrets.
_NAMES = frozenset({"type", "kind", "origin", "name", "agent", "sender", "recipient"})
_LEFT_OUT = {"origin": "reported", "branch": (), "turn": 0}
_SPECIAL = frozenset({*_NAMES, *_LEFT_OUT, "arguments"})


def _run_object(run: AgentRun, encode: Encoder, lossy: dict[str, None]) -> Line:
    found = {
        "run_id": encode(run.run_id),
        "input": _part(run.input, encode, lossy, "other"),
        "output": _part(run.output, encode, lossy, "output"),
        "latency_ms": encode(run.latency_ms),
        "started_at": encode(run.started_at),
    }
    if run.events:
        texts = Packer(encode)
        found["events"] = [_record_object(event, encode, lossy, texts) for event in run.events]
    if run.error:
        found["error"] = _record_object(run.error, encode, {}, Packer(encode))
    if run.turn_outputs:
        found["turn_outputs"] = _part(list(run.turn_outputs), encode, lossy, "output")
    if run.tags or run.metadata:
        found |= {"tags": encode(list(run.tags)), "metadata": _part(run.metadata, encode, lossy, "other")}
    return found


def _record_object(record: Record, encode: Encoder, lossy: dict[str, None], texts: Packer) -> Line:
    found: Line = {}
    encode.lossy, as_it_is = False, encode.redact is None
    for name, value in record.__dict__.items():
        if value is None:
            continue
        if type(value) is SharedText:
            found["input_texts"] = texts.pack(value.messages)
        elif name not in _SPECIAL:
            found[name] = value if type(value) is str and as_it_is and value.isascii() else encode(value)
        elif name in _LEFT_OUT and value == _LEFT_OUT[name]:
            continue
        elif name in _NAMES:
            found[name] = encode.unmasked(value)
        elif name == "branch":
            found[name] = encode.names(value)
        elif name == "arguments":
            before = encode.lossy
            found[name] = _part(value, encode, lossy, "arguments")
            encode.lossy = before
        else:
            found[name] = encode(value)
    if encode.lossy:
        lossy["other"] = None
    return found


def _part(value: Any, encode: Encoder, lossy: dict[str, None], part: str) -> Any:
    """Encode a value, and put ``part`` in ``lossy`` if it will not read back the same."""
    encode.lossy = False
    encoded = encode(value)
    if encode.lossy:
        lossy[part] = None
    return encoded


def run_id_of(line: Line) -> Any:
    return line["run"]["run_id"]


def lossy_parts(line: Line) -> tuple[str, ...]:
    """The parts of a trace that will not read back as they were."""
    if "lossy" not in line:
        return ()
    return tuple(part if part in ("output", "arguments") else "other" for part in line["lossy"])


def run_from(line: Line, kept: Line) -> AgentRun:
    """The trace of a trial's line, with the fields in ``kept`` in place of the logged ones."""
    found = _known(line["run"], AgentRun.model_fields)
    packed = [event for event in found.get("events", ()) if "input_texts" in event]
    for event, messages in zip(packed, unpack(event["input_texts"] for event in packed), strict=True):
        event["input_text"] = SharedText(messages)
    found["events"] = [
        _known(event, _EVENTS[event["type"]].model_fields)
        for event in found.get("events", ())
        if event["type"] in _EVENTS
    ]
    if "error" in found:
        found["error"] = _known(found["error"], RunError.model_fields)
    return AgentRun.model_validate(found | kept)
