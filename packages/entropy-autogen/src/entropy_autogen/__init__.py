"""EntroPy adapter for classic AutoGen and AutoGen AgentChat."""
