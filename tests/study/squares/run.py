import numpy as np

from meta_opt.study.storage.store import Setup

from .trials import OBJECTIVES, squared_trials


def prepare(study, out, progress):
    def work(store):
        for n in range(len(store.keys("squared")), study.squares):
            store.add(("squared", 0, n), {"square": np.array(n * n)}, squared_trials({n: n * n}))
            progress("Squaring", n + 1, study.squares)

    return lambda: Setup("", {}, {"squared": OBJECTIVES}, work)
