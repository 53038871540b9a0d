"""Scripts and small helpers for the tests of both AutoGens."""

from entropy import Case, Dataset, Suite
from entropy_testing import Reply

NO_RETRY = {"x-should-retry": "false"}


def trials(agent, case="hi", n=3, log=None, resume=False, **settings):
    dataset = Dataset([case if isinstance(case, Case) else Case(case)])
    return Suite(**settings).run(agent, dataset, trials=n, progress=False, log=log, resume=resume)


def uses(tool, args=None):
    """A script that calls a tool once, and then repeats its result."""
    return lambda r: Reply(r.new_results[-1]) if r.new_results else Reply(tool=tool, args={} if args is None else args)


def by_speaker(**replies):
    """A script that goes by the system prompt. Any other prompt gets ``others``."""

    def script(request):
        reply = replies.get(request.system, replies.get("others"))
        reply = reply(request) if callable(reply) else reply
        return Reply(reply) if isinstance(reply, str) else reply

    return script


def said(run):
    return [(message.sender, message.recipient, message.kind) for message in run.messages]


def distinct_requests(server):
    return {str(request["messages"]) for request in server.requests}
