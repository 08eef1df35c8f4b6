"""The time of a plain search, which is that of the user's evaluator."""

from collections.abc import Iterator

from meta_opt.study.estimates import Stage, external_calls
from meta_opt.study.search.settings import SearchStudy


def stages(study: SearchStudy) -> Iterator[Stage]:
    yield external_calls(study.evaluator, study.search.evaluations)
