from functools import cached_property

from meta_opt.files import write_text
from meta_opt.report.page import report_page
from meta_opt.study.outcome import Outcome

from .trials import squared_trials


class SquaresOutcome(Outcome):
    def __init__(self, study, store):
        self._study = study
        self._squares = dict(enumerate(each["square"].item() for each in store.batches("squared")))

    @cached_property
    def rows(self):
        return {n: {"trial": n, "square": each} for n, each in reversed(self._squares.items())}

    def reported(self):
        return list(self.rows)[:1]

    def published(self, store):
        return [squared_trials(self._squares)]

    def summary(self, store):
        return {"total": sum(self._squares.values())}

    def page(self, summary):
        return report_page(__package__, "page.html", settings=self._study, summary=summary)

    def write_design(self, path, trial):
        write_text(path / "square.txt", str(self._squares[trial]))


outcome = SquaresOutcome
