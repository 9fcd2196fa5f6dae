"""The exceptions that users are meant to see."""


class InputError(ValueError):
    """A file, flag or setting that cannot be used. The message names the cause and the fix."""


class Unavailable(InputError):
    """A policy cannot run under these conditions. `compare` leaves it out, and says why."""


class TooLittleTraffic(Unavailable):
    """There are too few packets to learn from."""
