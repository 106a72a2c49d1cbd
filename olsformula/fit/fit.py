"""`Fit`, put together from its groups of methods."""

from olsformula.fit.extract import Extract
from olsformula.report.document import Displayed, Document
from olsformula.report.summary import LinearSummary, linear_fit_document


class Fit(Extract, Displayed):
    def summary(self, correlation: bool = False, digits: int = 4) -> LinearSummary:
        return LinearSummary(self._estimates, correlation, digits)

    def _document(self) -> Document:
        return linear_fit_document(self._estimates)
