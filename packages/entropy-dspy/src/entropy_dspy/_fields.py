"""A case's input as a program's arguments, and a prediction as an answer."""

import inspect
from collections.abc import Mapping
from typing import Any, get_args

import dspy

from entropy_core.sdk import UsageError, as_chat, is_chat

# What ChainOfThought, ReAct and RLM add to a prediction.
_WORKING = {"reasoning", "history", "termination_reason", "trajectory", "final_reasoning"}


class Inputs:
    """The inputs that a program takes: the parameters of its ``forward``, or the fields of DSPy's own signature."""

    def __init__(self, program: Any) -> None:
        forward = getattr(type(program), "forward", None) or getattr(type(program), "aforward", None)
        if forward is None:
            raise UsageError(f"{type(program).__name__} has no forward method. Give it one.")
        _, *parameters = inspect.signature(forward).parameters.values()
        named = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
        fields = {p.name: (p.annotation, p.default is p.empty) for p in named}
        self._checked = True
        inner = next((module for _, module in program.named_sub_modules() if hasattr(module, "signature")), None)
        passes_on = any(p.kind is p.VAR_KEYWORD for p in parameters) and all(p.default is not p.empty for p in named)
        if passes_on and inner is not None:
            self._checked = forward.__module__.startswith("dspy.")  # a user's forward may fill in some fields
            for name, field in inner.signature.input_fields.items():
                fields[name] = field.annotation, field.is_required() and type(None) not in get_args(field.annotation)
            if isinstance(inner, dspy.ReAct | dspy.RLM):
                fields["history"] = dspy.History, False
        self.history = next((name for name, (kind, _) in fields.items() if _is_history(kind)), None)
        self._names = [name for name in fields if name != self.history]
        self._required = [name for name in self._names if fields[name][1]]

    def arguments(self, input: Any, context: dict[str, Any], history: Any) -> dict[str, Any]:
        """The keywords for one turn. ``history`` is that of the earlier turns, if there were any."""
        if is_chat(input):
            input = as_chat(input, images=False, system=False, history=False)[0].text
        if not isinstance(input, Mapping):
            free = [name for name in self._required or self._names if name not in context]
            if len(free) != 1:
                raise UsageError(
                    f"The input is one value, and the program takes {', '.join(self._names) or 'no named input'}. "
                    "Give the input as a dict by name, or all but one of those in the case's context."
                )
            input = {free[0]: input}
        arguments = {**context, **input}
        # Predict would only log this, and ask the model without the field.
        if self._checked and (missing := [name for name in self._required if name not in arguments]):
            raise UsageError(
                f"The program needs {', '.join(missing)} (found: {', '.join(arguments)}). Add or rename it."
            )
        if self.history is not None:
            earlier = dspy.History.model_validate(history or arguments.get(self.history) or {"messages": []})
            arguments[self.history] = dspy.History(messages=list(earlier.messages))  # ReAct appends to it
        return arguments


def _is_history(annotation: Any) -> bool:
    if isinstance(annotation, str):
        return annotation.removesuffix(" | None") in ("History", "dspy.History")
    return dspy.History in (annotation, *get_args(annotation))


def answer_of(prediction: Any, output: str | None) -> Any:
    if output is None and not isinstance(prediction, dspy.Prediction):
        return prediction
    fields = _fields_of(prediction)
    if output is not None and output not in fields:
        raise UsageError(f"The prediction has no field {output!r} (found: {', '.join(fields)}). Name one as output=.")
    names = [output] if output is not None else [name for name in fields if name not in _WORKING] or list(fields)
    return fields[names[0]] if len(names) == 1 else {name: fields[name] for name in names}


def history_after(earlier: list[Any], history: Any, arguments: dict[str, Any], prediction: Any) -> Any:
    """The history for the next turn: the one that the program returned or added to, or else with this turn added."""
    outputs = _fields_of(prediction)
    if isinstance(outputs.get("history"), dspy.History):
        return outputs["history"]
    return history if len(history.messages) != len(earlier) else dspy.History(messages=[*earlier, arguments | outputs])


def _fields_of(prediction: Any) -> dict[str, Any]:
    return dict(prediction.items()) if isinstance(prediction, dspy.Prediction | Mapping) else {}
