class Error(RuntimeError):
    """A failure that Tilery reports. The text names the cause and the remedy."""

    __module__ = "tilery"
