"""EntroPy adapter for Anthropic clients, with a tool loop."""
