"""Notice that a graph stopped to ask a person. After ``interrupt_before``, its result does not say so."""

from langgraph.callbacks import GraphCallbackHandler, GraphInterruptEvent, GraphResumeEvent

from entropy_core.sdk import as_text


class InterruptWatcher(GraphCallbackHandler):
    """``question`` is what the graph waits on, unless the agent's own code has resumed it."""

    run_inline = True
    ignore_chain = ignore_llm = ignore_chat_model = ignore_agent = ignore_retriever = True
    question: str | None = None

    def on_interrupt(self, event: GraphInterruptEvent) -> None:
        asked = "; ".join(as_text(interrupt.value) for interrupt in event.interrupts)
        self.question = asked or "the graph paused at a breakpoint (interrupt_before or interrupt_after)"

    def on_resume(self, event: GraphResumeEvent) -> None:
        self.question = None
