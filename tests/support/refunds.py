"""A refund agent with bugs that come in chosen trials."""

from entropy import Case, Suite, ToolCall, current_trial, record

PAID = {"mugs": 48, "pens": 12.5}
CENTS = "calls refund with dollars 100 times too large"


def shop(cents=(), skips=(), expected=False, trials=6, **options):
    """Two cases that need a refund, and one that does not. The answer is the same, whatever the agent did."""

    def agent(order):
        index = current_trial().index
        record(ToolCall("find_order", {"order": order}, {"paid": PAID.get(order)}))
        if index % 2:
            record(ToolCall("think", {"thought": f"Thought {index}"}))
        if order in PAID and index not in skips:
            dollars = round(PAID[order] * 100) if index in cents else PAID[order]
            record(ToolCall("refund", {"order": order, "dollars": dollars, "note": f"Note {index}"}))
        return "Done."

    def paid_back(run):
        return sum(call.arguments.get("dollars", 0) for call in run.tool_calls) == PAID.get(run.input, 0)

    def case(order):
        tools = [("refund", {"dollars": PAID[order]})] if expected and order in PAID else None
        return Case(order, id=order, check_run=paid_back, expected_tools=tools, tags=[order])

    return Suite(1).run(agent, map(case, [*PAID, "status"]), trials, progress=False, **options)
