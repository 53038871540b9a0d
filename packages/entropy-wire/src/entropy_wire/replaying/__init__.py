"""Serve a trial the replies that were recorded for it, for as long as its requests are the same."""
