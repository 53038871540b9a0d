"""EntroPy adapter for PydanticAI."""
