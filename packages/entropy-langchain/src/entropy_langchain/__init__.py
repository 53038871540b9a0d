"""EntroPy adapter for LangChain runnables, chains and chat models."""
