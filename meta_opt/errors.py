"""The errors that a user can act on. Anything else is a bug and keeps its traceback."""

import errno
from collections.abc import Collection

_LONGEST_REASON = 200


class MetaOptError(Exception):
    """A failure whose message says what to fix."""


class InputError(MetaOptError, ValueError):
    """A file, option or argument that cannot be used."""


class ConvergenceError(MetaOptError):
    """A solve that did not reach its tolerance."""


class EvaluationError(MetaOptError):
    """A user's simulator crashed, ran out of time or gave no result for one design."""


class AccuracyWarning(UserWarning):
    """A result that is less accurate than its level aims for, with the figure that it reached."""


class InputWarning(UserWarning):
    """Something in a file that was left out, or that is kept although it is unlikely."""


def reason_for(error: BaseException) -> str:
    """Raises again what is the machine's fault, so that a resumed run tries the point again."""
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOSPC:
        raise error
    is_plain = isinstance(error, EvaluationError | InputError)
    text = str(error) if is_plain else f"{type(error).__name__}: {error}"
    return " ".join(text.split())[:_LONGEST_REASON]


def did_you_mean(name: str, known: Collection[str]) -> str:
    """The nearest of the `known` names, or else all of them."""
    import difflib

    spellings = {each.lower(): each for each in known}
    close = difflib.get_close_matches(name.lower()[:200], spellings, n=1, cutoff=0.5)
    return f"did you mean {spellings[close[0]]}?" if close else f"use {', '.join(known)}"


def plainly(error: MetaOptError | OSError) -> str:
    is_of_a_file = isinstance(error, OSError) and error.filename
    return f"{error.filename}: {error.strerror}" if is_of_a_file else str(error)  # type: ignore[union-attr]
