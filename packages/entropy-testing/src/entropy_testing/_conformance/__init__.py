"""Checks that an adapter keeps EntroPy's promises, judged by what the model server received."""
