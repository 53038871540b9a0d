"""EntroPy adapter for LangGraph graphs and create_agent."""
