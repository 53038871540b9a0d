"""A pytest plugin that repeats a test as independent trials. It is used through its marker and its fixture."""

__all__: list[str] = []
