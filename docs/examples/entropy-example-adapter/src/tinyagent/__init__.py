"""A tiny agent framework that knows nothing of EntroPy: a tool loop over an OpenAI-style chat API."""

import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.request import Request, urlopen

Json = dict[str, Any]


@dataclass
class Agent:
    """Remembers all that was said in ``messages``. Its tools take text."""

    base_url: str
    model: str
    tools: list[Callable[..., object]] = field(default_factory=list)
    api_key: str = field(default="", repr=False)
    max_steps: int = 10
    messages: list[Json] = field(default_factory=list)

    def ask(self, question: str) -> str:
        """Call the model, and the tools that it asks for, until it answers."""
        self.messages.append({"role": "user", "content": question})
        for _ in range(self.max_steps):
            message = self.call_model()["choices"][0]["message"]
            self.messages.append(message)
            if not message.get("tool_calls"):
                return str(message["content"])
            for call in message["tool_calls"]:
                self.messages.append({"role": "tool", "tool_call_id": call["id"], "content": self.call_tool(call)})
        raise RuntimeError(f"No answer after {self.max_steps} steps.")

    def call_model(self) -> Json:
        """Send the messages so far, and give the response."""
        body: Json = {"model": self.model, "messages": self.messages}
        if self.tools:
            body["tools"] = [{"type": "function", "function": _describe(tool)} for tool in self.tools]
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {self.api_key}"}
        request = Request(f"{self.base_url}/chat/completions", json.dumps(body).encode(), headers)
        with urlopen(request, timeout=60) as response:
            return dict(json.load(response))

    def call_tool(self, call: Json) -> str:
        """Run one of the model's tool calls."""
        tool = {tool.__name__: tool for tool in self.tools}[call["function"]["name"]]
        return str(tool(**json.loads(call["function"]["arguments"])))


def _describe(tool: Callable[..., object]) -> Json:
    properties = {name: {"type": "string"} for name in inspect.signature(tool).parameters}
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": tool.__name__, "description": tool.__doc__ or "", "parameters": parameters}
