"""A stdio server with no SDK, which starts at once. It lists one tool a page, and can die or fail to order."""

import json
import os
import sys

TOOLS = ["first", "second", "run"]
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}


def reply(method, params):
    if method == "initialize":
        about = {"name": "paged", "version": sys.argv[1] if sys.argv[1:] else "1"}
        return {"result": {"protocolVersion": params["protocolVersion"], "capabilities": {}, "serverInfo": about}}
    if method == "tools/list":
        page = int(params.get("cursor") or 0)
        more = {"nextCursor": str(page + 1)} if page + 1 < len(TOOLS) else {}
        return {"result": {"tools": [{"name": TOOLS[page], "inputSchema": SCHEMA}], **more}}
    text = params["arguments"]["text"]
    if text == "die":
        os._exit(1)
    if text.isdigit():
        return {"error": {"code": int(text), "message": "Service Unavailable"}}
    return None if text == "hang" else {"result": {"content": [{"type": "text", "text": f"ran: {text}"}]}}


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request and (answer := reply(request["method"], request.get("params") or {})):
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
