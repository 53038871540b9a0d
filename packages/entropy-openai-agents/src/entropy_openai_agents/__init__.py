"""EntroPy adapter for the OpenAI Agents SDK."""
