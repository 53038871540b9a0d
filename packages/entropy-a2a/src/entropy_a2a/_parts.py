"""A case's input as the parts of a message, and an agent's parts as an answer."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from a2a.helpers import new_data_part
from a2a.types import Part
from google.protobuf.json_format import MessageToJson

from entropy_core.sdk import ChatImage, as_chat, as_text, is_chat


def as_json(value: Any) -> Any:
    """A value in JSON's types. A2A holds numbers as floats, so an integer that one would round is sent as text."""
    return json.loads(as_text([value]), parse_int=lambda text: int(text) if abs(int(text)) <= 2**53 else text)[0]


def parts_of(input: Any, takes_json: bool) -> list[Part]:
    if takes_json and isinstance(input, Mapping | list) and not is_chat(input):
        return [new_data_part(as_json(input))]
    (message,) = as_chat(input, system=False, history=False)
    return [_image(part) if isinstance(part, ChatImage) else Part(text=part) for part in message.parts]


def _image(image: ChatImage) -> Part:
    return Part(url=image.url) if image.data is None else Part(raw=image.data, media_type=image.media_type)


def text_of(parts: Iterable[Part], between: str) -> str:
    return between.join(part.text for part in parts if part.HasField("text") and _is_answer(part))


def answer_in(groups: Sequence[Sequence[Part]], between: str) -> Any:
    """The text, or the one other part, or else a list of the text and the others. ``None`` if there is nothing.

    ``between`` joins the texts of one group, which in an artifact are the pieces of a stream.
    """
    text = "\n".join(filter(None, (text_of(parts, between) for parts in groups)))
    others = [_value(part) for parts in groups for part in parts if not part.HasField("text") and _is_answer(part)]
    found = [text, *others] if text else others
    return found[0] if len(found) == 1 else found or None


def _value(part: Part) -> Any:
    """A part's data, with whole numbers as integers, or the fields of a file."""
    fields = json.loads(MessageToJson(part), parse_float=lambda text: json.loads(text.removesuffix(".0")))
    return fields.get("data", fields)


def _is_answer(part: Part) -> bool:
    """Google's ADK sends its model's thoughts and its tools' results as parts too. No check may pass on those."""
    marks = dict(part.metadata.items())
    return "adk_type" not in marks and not marks.get("adk_thought")
