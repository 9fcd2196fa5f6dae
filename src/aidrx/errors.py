"""The exceptions that users are meant to see."""


class InputError(ValueError):
    """A file, flag or setting that cannot be used. The message names the cause and the fix."""


class TooLittleTraffic(InputError):
    """There are too few packets to learn from."""
