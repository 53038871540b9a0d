"""Watch the model calls that an agent makes over HTTP: read, price, resend and replay them.

The engine finds this package through its entry point. It has no public names.
"""
