"""The errors that a user can act on."""


class PlankwatchError(Exception):
    """Its message says what is wrong, where, and what to do. The command line prints it without a traceback."""


class UnusableImageError(PlankwatchError):
    """One file cannot be classified. Its message is the reason, without the path."""


class UnusableLogError(PlankwatchError):
    """A frame log, or a sensor or navigation file, cannot be read. Its message is the reason, without the path."""
