"""One solve at each of many angles of incidence, on all cores."""

import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from joblib import cpu_count

from meta_opt.errors import AccuracyWarning, MetaOptError
from meta_opt.progress import Progress, counter, quietly


def over_angles[T](
    solve: Callable[[float], T], thetas_deg: Sequence[float], progress: Progress = quietly
) -> list[T]:
    """Call `solve` with each angle, in as many threads as there are cores.

    Args:
        solve: Takes theta in degrees.
        thetas_deg: The angles.
        progress: Is told of the angles done.

    Returns:
        The results, in the order of the angles. Each `AccuracyWarning` is given with its angle.

    Raises:
        MetaOptError: That of the first angle to fail, with the angle named. No more are begun.
    """
    advance, thread = counter(progress, "Angles", len(thetas_deg)), threading.local()
    caught: list[tuple[float | None, Warning]] = []

    def keep(message: Any, *_: Any, **__: Any) -> None:
        caught.append((getattr(thread, "theta_deg", None), message))

    def at(theta_deg: float) -> T:
        thread.theta_deg = theta_deg
        try:
            return solve(theta_deg)
        except MetaOptError as error:
            raise type(error)(f"at theta {theta_deg:g} degrees, {error}") from None

    pool, results = ThreadPoolExecutor(cpu_count()), []
    with warnings.catch_warnings(action="always", category=AccuracyWarning):
        warnings.showwarning = keep
        try:
            for result in pool.map(at, thetas_deg):
                results.append(result)
                advance(1)
        finally:
            pool.shutdown(cancel_futures=True)
    for theta_deg, message in sorted(caught, key=lambda each: each[0] or 0):
        where = "" if theta_deg is None else f"at theta {theta_deg:g} degrees, "
        warnings.warn(f"{where}{message}", type(message), stacklevel=2)
    return results
