"""Classic AutoGen: the package ``autogen``."""
