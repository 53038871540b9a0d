"""What a request to a model says, in one form for all APIs."""

from typing import Any, NamedTuple

from .exchange import RequestDigests


class AskedTool(NamedTuple):
    """A tool call that a model asked for.

    Attributes:
        id: The id that the model gave it. Gemini and Ollama may give none.
        name: The tool's name.
        arguments: Its arguments by name. Any that are not a JSON object are kept under ``input``.
    """

    id: str | None
    name: str
    arguments: dict[str, Any]


class ToolAnswer(NamedTuple):
    """A tool's result, as it was sent back to the model.

    Attributes:
        id: The id of the call that it answers, if the dialect has ids.
        name: The tool's name, if the message gives it.
        result: Text, or the JSON value where the dialect sends one.
        is_error: Whether the message marks it as a failure.
    """

    id: str | None
    name: str | None
    result: Any
    is_error: bool = False


class PromptMessage(NamedTuple):
    """One message of a conversation.

    Attributes:
        role: ``"system"``, ``"user"``, ``"assistant"``, or ``"tool"`` if it holds only the results of tools.
        text: What it says, without reasoning, images or the results of tools.
        tool_calls: The tools that it asks for.
        tool_answers: The results that it carries.
    """

    role: str
    text: str = ""
    tool_calls: tuple[AskedTool, ...] = ()
    tool_answers: tuple[ToolAnswer, ...] = ()


class Prompt(NamedTuple):
    """A request to a model. Its messages are shared with other prompts, so do not change them.

    Attributes:
        dialect: The API that it speaks, as in ``Exchange.dialect``.
        model: The model or deployment that it asks for.
        stream: Whether it asks for a streamed reply.
        tools: The names of the tools that it offers.
        messages: The conversation, with the system prompt first.
        lines: The text of each message that has any, after its role.
        digests: What identifies the request.
        path: The path that it goes to, without the query.
        parts: The JSON text of its settings, its tools and each message. A long run of base64, such as an image, is
            there as a digest.
    """

    dialect: str
    model: str
    stream: bool
    tools: tuple[str, ...]
    messages: tuple[PromptMessage, ...]
    lines: tuple[str, ...]
    digests: RequestDigests
    path: str
    parts: tuple[str, ...]

    @property
    def text(self) -> str:
        """The conversation as text, a line for each message."""
        return "\n".join(self.lines)
