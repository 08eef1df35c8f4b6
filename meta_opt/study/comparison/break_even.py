"""How many designs it takes for a surrogate to pay for its data and training."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from meta_opt.study.comparison.standings import Standings


def break_even_rows(standings: Standings, training_hours: float | None) -> Iterator[dict[str, Any]]:
    """Each search of a surrogate, against the best search of the solver itself.

    Both are costed to the same quality: the design that the solver's search returned for that
    seed. An attempt that falls short counts in full, and every attempt ends with a verification.
    """
    by_source = {
        source: [k for k in standings.order if standings.source(k) == source]
        for source in ("solver", "surrogate")
    }
    facts = [each.facts for row in standings.results for each in row]
    timings = [each["verify_seconds"] for each in facts if each["verify_seconds"]]
    if not (by_source["solver"] and timings and "training_cells" in facts[0]):
        return
    baseline, solve_s, cells = (
        by_source["solver"][0],
        np.median(timings),
        facts[0]["training_cells"],
    )
    upfront_s = cells * solve_s + 3600 * (training_hours or 0)

    def cost(optimiser: int) -> tuple[int, float, float]:
        """Successes, and the solver calls and seconds of one design."""
        targets, results = standings.scores[:, baseline], [r[optimiser] for r in standings.results]
        successes, spent = standings.expected(optimiser, "spent", targets)
        if not successes:
            return 0, math.inf, math.inf
        verifying = sum(each.facts["verify_calls"] for each in results) / successes
        searching = sum(each.facts["calls"].get("solver", 0) for each in results)
        calls = verifying + spent * searching / standings.totals(optimiser, "spent").sum()
        seconds = standings.expected(optimiser, "seconds", targets)[1]
        return successes, calls, seconds + verifying * solve_s

    _, usual_calls, usual_s = cost(baseline)
    for optimiser in by_source["surrogate"]:
        successes, calls, seconds = cost(optimiser)
        yield {
            "optimiser": standings.optimisers[optimiser],
            "baseline": standings.optimisers[baseline],
            "matches": successes,
            "calls": calls,
            "baseline_calls": usual_calls,
            "training_cells": cells,
            "designs_by_calls": _designs(cells, usual_calls - calls),
            "seconds": seconds,
            "baseline_seconds": usual_s,
            "upfront_seconds": round(upfront_s),
            "designs_by_seconds": _designs(upfront_s, usual_s - seconds),
        }


def _designs(upfront: float, saving: float) -> float:
    return math.ceil(upfront / saving) if 0 < saving < math.inf else math.inf
