"""A first run of CrewAI on a terminal, with none of its opt-outs set. Prints what it tried, and then has to exit.

CrewAI's telemetry and trace uploads are pointed at a server of our own, and its version check at a list.
"""

import builtins
import json
import os
import threading
from functools import partialmethod
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

sent, prompts = [], []


class Collector(BaseHTTPRequestHandler):
    def do_POST(self):
        sent.append(self.path)
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_error(400)

    do_GET = do_PATCH = do_POST


def collect_uploads():
    def at_our_server(self, original, *args, **options):
        original(self, *args, **{**options, "endpoint": f"{url}/telemetry"})

    collector = ThreadingHTTPServer(("127.0.0.1", 0), Collector)
    threading.Thread(target=collector.serve_forever, daemon=True).start()
    url = os.environ["CREWAI_PLUS_URL"] = f"http://127.0.0.1:{collector.server_port}"
    OTLPSpanExporter.__init__ = partialmethod(at_our_server, OTLPSpanExporter.__init__)


def get_weather(city: str) -> str:
    """Hang for one city."""
    return "sunny" if city != "City0" else threading.Event().wait()


def main():
    from crewai.events import crewai_event_bus
    from crewai.events.listeners.tracing import utils
    from crewai.events.utils import console_formatter
    from crewai.telemetry import Telemetry

    from crewai_agents import agent, crew, crew_of
    from entropy import Case, Suite
    from entropy_testing import ModelServer

    utils._prompt_can_be_shown = lambda: True
    console_formatter.is_newer_version_available = lambda: sent.append("version check")
    builtins.input = lambda *args: prompts.append(args) or "y"
    with ModelServer() as server:
        statuses = []
        for make in (
            lambda: crew(server.url, verbose=True),
            lambda: crew(server.url, tracing=True, share_crew=True),
            lambda: agent(server.url),
        ):
            statuses.append(Suite().run(make(), [Case("City1")], trials=1).trials[0].status)
        results = Suite(timeout=3).run(crew_of(agent(server.url, [get_weather])), [Case("City0"), Case("City1")], 1)
        statuses += [trial.status for trial in results.trials]
    crewai_event_bus.flush()
    Telemetry().provider.force_flush()
    print(json.dumps({"statuses": statuses, "sent": sent, "prompts": prompts}))


if __name__ == "__main__":
    collect_uploads()
    main()
