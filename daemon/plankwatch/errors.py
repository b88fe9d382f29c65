"""The errors that a user can act on."""


class PlankwatchError(Exception):
    """Its message says what is wrong, where, and what to do. The command line prints it without a traceback."""


class UnusableImageError(PlankwatchError):
    """One file cannot be classified. Its message is the reason, without the path."""


class UnusableLogError(PlankwatchError):
    """A frame log, or a sensor or navigation file, cannot be read. Its message is the reason, without the path."""


class RefusedImageError(UnusableImageError):
    """The cause cannot be that the file is still being written, so there is no point in waiting."""


class UnusableScoresError(PlankwatchError):
    """A model ran, and what it gave are not probabilities."""


class UndatedFolderError(PlankwatchError):
    """Nothing tells the year of an hour folder."""


class DatabaseError(PlankwatchError):
    """The database or its journal cannot be opened or written. What was committed is safe."""


class DatabaseInUseError(DatabaseError):
    """Another program holds it."""
