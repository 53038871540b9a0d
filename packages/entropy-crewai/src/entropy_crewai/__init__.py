"""EntroPy adapter for CrewAI crews, agents and flows."""
