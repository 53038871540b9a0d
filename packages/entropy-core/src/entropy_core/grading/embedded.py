"""JSON inside an answer's prose or code fences."""

import json
import re
from typing import Any

_START = re.compile(r'\{\s*["}]|\[')
_MOST_FALSE_STARTS = 200


def json_in(text: str) -> list[Any]:
    """The outermost JSON objects and lists in a text. The parts of one that is broken or cut off do not count."""
    found = []
    position = false_starts = 0
    while false_starts < _MOST_FALSE_STARTS and (start := _START.search(text, position)):
        try:
            value, position = json.JSONDecoder().raw_decode(text, start.start())
            found.append(value)
        except json.JSONDecodeError as error:
            if start[0] != "[":
                return []
            position, false_starts = max(error.pos, start.end()), false_starts + 1
        except (ValueError, RecursionError):
            return []
    return found
