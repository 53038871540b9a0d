"""The patches through which the wire sees requests. docs/patches.md lists them for users."""
