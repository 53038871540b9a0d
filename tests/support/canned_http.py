"""Exact HTTP responses, for the parts of a provider's API that the scripted server does not play."""

import json

import httpx2


def canned(*responses):
    """An async HTTP client that gives these responses in turn, and the list of the requests that it received.

    A dict is a JSON body, and a list is a stream of events.
    """
    received = []

    def answer(request):
        received.append(json.loads(request.content))
        response = responses[len(received) - 1]
        if isinstance(response, dict):
            return httpx2.Response(200, json=response)
        events = (f"event: {e.get('type', 'message')}\ndata: {json.dumps(e)}\n\n" for e in response)
        return httpx2.Response(200, text="".join(events), headers={"content-type": "text/event-stream"})

    return httpx2.AsyncClient(transport=httpx2.MockTransport(answer)), received
