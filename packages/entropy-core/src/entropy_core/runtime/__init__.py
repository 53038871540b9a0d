"""Event loops and threads: the one bridge between sync and async code."""
