"""A scripted model server and an adapter conformance suite for EntroPy."""
