"""The one exception that users are meant to see."""


class InputError(ValueError):
    """A file, flag or setting that cannot be used. The message names the cause and the fix."""
