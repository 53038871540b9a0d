"""A scripted model server on 127.0.0.1, made of the standard library alone."""
