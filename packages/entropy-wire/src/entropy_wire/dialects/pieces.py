"""Put a tool call together from the pieces in which it was streamed."""

import json
import re
from typing import Any

from .loose import count, mapping, mappings, string
from .shapes import Json

_PATH_STEP = re.compile(r"""\.([^.\[\]{}]+)|\[(\d{1,5})\]|\['((?:[^'\\]|\\.)*)'\]|\["((?:[^"\\]|\\.)*)"\]""")
_EMPTY = {"[]": list, "{}": dict}


class ChatCalls:
    """OpenAI's SDK joins pieces by their index. Other servers give every call the index 0, or move it within a call.

    Attributes:
        calls: Each with its ``id``, its ``name`` and the text of its ``arguments``.
        unclear: Whether a piece could as well have begun a call as gone on with one.
    """

    def __init__(self) -> None:
        self.calls: list[Json] = []
        self.unclear = False
        self._open: dict[int | None, Json] = {}

    def add(self, piece: Json) -> None:
        function = mapping(piece.get("function")) or mapping(piece.get("custom")) or piece
        given = function.get("arguments", function.get("input"))
        id, name = piece.get("id") or None, string(function.get("name"))
        arguments = json.dumps(given) if isinstance(given, dict) else string(given)
        if not (id or name or arguments):
            return
        index = count(piece.get("index"))
        call = self._open.get(index) or (None if name else self._moved(id))
        if call is None or self._begins_another(call, piece, name, arguments):
            self.calls.append(call := {"id": None, "name": "", "arguments": ""})
        self._open[index] = call
        call["id"] = call["id"] or id
        call["name"] += "" if name == call["name"] else name
        call["arguments"] += arguments

    def _moved(self, id: Any) -> Json | None:
        """The call that a piece with a new index and no name goes on with."""
        waiting = [call for call in self.calls if id in (None, call["id"]) and not _is_whole(call["arguments"])]
        self.unclear |= len(waiting) > 1
        return waiting[-1] if waiting else None

    def _begins_another(self, call: Json, piece: Json, name: str, arguments: str) -> bool:
        if name and piece.get("id") and call["id"] not in (None, piece["id"]):
            return True
        renamed = bool(name and call["name"]) and name != call["name"]
        if (renamed or arguments.lstrip().startswith("{")) and _is_whole(call["arguments"]):
            self.unclear |= not name
            return bool(name)
        self.unclear |= renamed and bool(call["arguments"] or piece.get("type"))
        return False


def _is_whole(arguments: str) -> bool:
    try:
        return arguments.rstrip().endswith("}") and isinstance(json.loads(arguments), dict)
    except (ValueError, RecursionError):
        return False


def join_partial_args(parts: list[Json]) -> tuple[list[Json], bool]:
    """Gemini's parts, with each call that Vertex AI streamed in one of them, and whether all could be placed."""
    joined: list[Json] = []
    call: Json | None = None
    placed = True
    for part in parts:
        piece = part.get("functionCall")
        if not isinstance(piece, dict):
            joined.append(part)
            continue
        if call is None or any(piece.get(key) and call[key] not in (None, piece[key]) for key in ("name", "id")):
            if not (piece.get("name") or piece.get("args") or piece.get("partialArgs")):
                continue
            call = {"id": piece.get("id"), "name": piece.get("name"), "args": {}}
            joined.append({"functionCall": call})
        call["args"] |= mapping(piece.get("args"))
        for argument in mappings(piece.get("partialArgs")):
            try:
                _place(call["args"], argument)
            except (LookupError, TypeError, ValueError):
                placed = False
        call = call if piece.get("willContinue") else None
    return joined, placed


def _place(arguments: Json, argument: Json) -> None:
    path = string(argument.get("jsonPath")).removeprefix("$")
    value = next((argument[key] for key in ("stringValue", "numberValue", "boolValue") if key in argument), None)
    if path[-2:] in _EMPTY:
        path, value = path[:-2], _EMPTY[path[-2:]]()
    elif value is None and "nullValue" not in argument:
        return
    if _PATH_STEP.sub("", path):
        raise ValueError(path)
    steps = [int(at) if at else key or re.sub(r"\\(.)", r"\1", a or b) for key, at, a, b in _PATH_STEP.findall(path)]
    holder: Any = arguments
    for depth, step in enumerate(steps, 1):
        if isinstance(step, int):
            holder += [None] * (step + 1 - len(holder))
        old = holder[step] if isinstance(step, int) else dict.get(holder, step)
        if depth < len(steps):
            holder[step] = old if old is not None else [] if isinstance(steps[depth], int) else {}
            holder = holder[step]
        elif old is None or not isinstance(value, list | dict):
            holder[step] = old + value if isinstance(old, str) and isinstance(value, str) else value
