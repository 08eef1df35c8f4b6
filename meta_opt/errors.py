"""The errors that a user can act on. Anything else is a bug and keeps its traceback."""


class MetaOptError(Exception):
    """A failure whose message says what to fix."""


class InputError(MetaOptError, ValueError):
    """A file, option or argument that cannot be used."""


class ConvergenceError(MetaOptError):
    """A solve that did not reach its tolerance."""


class AccuracyWarning(UserWarning):
    """A result that is less accurate than its level aims for, with the figure that it reached."""
