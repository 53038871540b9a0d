"""Run an A2A agent many times. This serves one on 127.0.0.1 too, which needs "a2a-sdk[http-server]" and uvicorn."""

import socket
import threading

import uvicorn
from a2a.helpers import new_text_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill
from starlette.applications import Starlette

from entropy import Case, Suite, from_a2a

baskets = {}


class Shop(AgentExecutor):
    async def execute(self, context, event_queue):
        basket = baskets.setdefault(context.context_id, [])
        basket.append(context.get_user_input())
        await event_queue.enqueue_event(new_text_message(" and ".join(basket)))

    async def cancel(self, context, event_queue):
        pass


listener = socket.create_server(("127.0.0.1", 0))
url = f"http://127.0.0.1:{listener.getsockname()[1]}"
card = AgentCard(
    name="shop",
    description="Keeps a basket.",
    version="1",
    supported_interfaces=[AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")],
    capabilities=AgentCapabilities(streaming=False),
    default_input_modes=["text/plain"],
    default_output_modes=["text/plain"],
    skills=[AgentSkill(id="add", name="Add", description="Adds an item.", tags=["shop"])],
)
handler = DefaultRequestHandler(Shop(), InMemoryTaskStore(), card)
app = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])
server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
threading.Thread(target=server.run, args=([listener],), daemon=True).start()

results = Suite().run(from_a2a(url), [Case(turns=["tea", "milk"], expected="tea and milk")], trials=10)

print(results)
assert results["passed"] == 10
