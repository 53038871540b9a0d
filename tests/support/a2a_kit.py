"""An agent on the A2A SDK's own server, on loopback."""

import socket
import threading

import uvicorn
from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, Part
from starlette.applications import Starlette


async def echo(request, task):
    await task.add_artifact([Part(text=f"echo: {request.get_user_input()}")])
    await task.complete()


class Agent(AgentExecutor):
    """Runs ``script(request, task)``, or if ``reply`` is set answers with the message that it gives."""

    def __init__(self, url, binding="JSONRPC", streaming=True, version="1.0"):
        self.url, self.script, self.reply = url, echo, None
        self.requests, self.cancelled, self.posts, self.faults = [], [], [], {}
        interface = AgentInterface(url=url, protocol_binding=binding, protocol_version=version)
        capabilities = AgentCapabilities(streaming=streaming)
        self.card = AgentCard(name="Echo", version="1", supported_interfaces=[interface], capabilities=capabilities)
        self.handler = DefaultRequestHandler(self, InMemoryTaskStore(), self.card)
        rpc = create_jsonrpc_routes(self.handler, "/", enable_v0_3_compat=True)
        self.app = Starlette(routes=[*create_agent_card_routes(self.card), *rpc, *create_rest_routes(self.handler)])

    async def execute(self, context, event_queue):
        self.requests.append(context)
        if self.reply is not None:
            return await event_queue.enqueue_event(self.reply(context))
        if context.current_task is None:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        await self.script(context, TaskUpdater(event_queue, context.task_id, context.context_id))

    async def cancel(self, context, event_queue):
        self.cancelled.append(context.task_id)
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()

    async def __call__(self, scope, receive, send):
        """Keeps each POST's headers. ``faults`` has responses to give in the agent's place, by the POST's number."""
        if scope["method"] == "POST":
            self.posts.append({name.decode(): value.decode() for name, value in scope["headers"]})
        await (self.faults.pop(len(self.posts), None) or self.app)(scope, receive, send)


class Host:
    """One server for all tests, since starting and stopping one is slow. It serves the latest ``app``."""

    def __init__(self):
        listener = socket.create_server(("127.0.0.1", 0))
        self.url, self.app = f"http://127.0.0.1:{listener.getsockname()[1]}", None
        config = uvicorn.Config(
            self._serve, interface="asgi3", lifespan="off", log_config=None, ws="none", loop="asyncio"
        )
        self.server = uvicorn.Server(config)
        self.thread = threading.Thread(target=self.server.run, args=([listener],), daemon=True)
        self.thread.start()

    async def _serve(self, scope, receive, send):
        await self.app(scope, receive, send)

    def agent(self, **options):
        self.app = Agent(self.url, **options)
        return self.app
