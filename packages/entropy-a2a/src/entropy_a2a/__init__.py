"""EntroPy's adapter for agents that speak A2A."""
