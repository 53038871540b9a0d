"""A pytest plugin that repeats a test as independent trials."""
