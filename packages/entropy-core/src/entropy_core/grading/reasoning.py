"""The reasoning that some models write before their answer."""

import re
from typing import Any

_TAG = "think|thinking|thought|reasoning"
_OPENING = re.compile(rf"\s*<({_TAG})>", re.IGNORECASE)
_MENTION = re.compile(rf"<\W{{0,4}}(?:{_TAG})\b|(?:{_TAG})\W{{0,2}}>", re.IGNORECASE)
_LONE_CLOSING = "\n</think>\n"


def without_reasoning(output: Any) -> Any:
    """An answer without its leading reasoning block. A block that never closes leaves no answer.

    Args:
        output: The answer. Anything but text is given back as it is.
    """
    if not isinstance(output, str) or "<" not in output:
        return output
    if opening := _OPENING.match(output):
        closing = re.search(f"</{opening[1]}>", output, re.IGNORECASE)
        return output[closing.end() :].lstrip() if closing else ""
    # Some chat templates put the opening tag in the prompt, so that the reply has only the closing one.
    before, closed, answer = output.partition(_LONE_CLOSING)
    return answer.lstrip() if closed and "<think>" not in before else output


def answer_for(criterion: object, output: Any) -> Any:
    """What a criterion looks at: the answer alone, or all of the output if the criterion mentions a reasoning tag."""
    answer = without_reasoning(output)
    return output if answer is output or _MENTION.search(repr(criterion)) else answer
