"""`path`: the fits of a whole run of lam."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from logitlab import limits, progress
from logitlab.api.fitting import fit
from logitlab.api.model import Model
from logitlab.arrays import Floats, Indices
from logitlab.dataset import preparation
from logitlab.diagnostics import extreme_warnings
from logitlab.errors import InputError, counted, listing, warn
from logitlab.model.record import Trace, Trial
from logitlab.options.checks import listed, whole_number
from logitlab.options.request import Request
from logitlab.report.document import Document, Element, TextTable
from logitlab.terms.terms import Terms
from logitlab.training import search
from logitlab.training.candidates import candidates_of
from logitlab.training.features import features
from logitlab.training.problem import Problem
from logitlab.training.solving import PathFitter, largest_useful_lam

_NOT_FOR_PATHS = {"lam", "method", "start", "callback", "test", "threshold", "costs", "firth"}
_NOT_FOR_PATHS |= {"curves", "pairs", "bins", "monotone", "base_rate"}


@dataclass(frozen=True, repr=False)
class Path(Document):
    """One entry for each of `lams`. Coefficients are as on `Model`."""

    lams: Floats
    coefs: Floats
    intercepts: Floats
    statuses: list[str]
    gaps: Floats
    steps: Indices
    terms: list[str]
    classes: list[Any]
    trials: list[Trial]  # with held-out rows, the score of each lam
    lam: float | None  # and the one that they chose
    passes: int
    _spread: Floats
    _refit: Callable[..., Model]
    _terms: Terms

    @property
    def nonzero(self) -> Indices:
        """How many coefficients are not zero."""
        return np.count_nonzero(self.coefs.reshape(len(self.lams), -1), axis=1)

    @property
    def _trace(self) -> Trace:
        flat = self.coefs[:, None] if self.coefs.ndim == 2 else self.coefs
        return Trace.of(self.lams, list(flat), self._spread)

    def model(self, lam: float | None = None) -> Model:
        """The whole model at any lam: by default, the one that held-out rows chose."""
        if (lam := self.lam if lam is None else lam) is None:
            raise InputError("Give lam, or let the path choose one: pass it cv or split.")
        model = self._refit(lam=lam)
        spread = np.asarray(model._record.spread)
        if model.terms != self.terms or not np.allclose(spread, self._spread * (spread > 0)):
            raise InputError("The data has been changed since the path was fitted.")
        return model

    def _elements(self) -> list[Element]:
        scores = {trial.lam: f"{trial.score:.4f}" for trial in self.trials}
        shown = np.unique(np.linspace(0, len(self.lams) - 1, 12).round().astype(int))
        rows = [
            [f"{self.lams[at]:.4g}", f"{count:,}", *[scores.get(self.lams[at], "")] * bool(scores)]
            for at, count in zip(shown, self.nonzero[shown], strict=True)
        ]
        fits, terms = counted(len(self.lams), "fit"), counted(len(self.terms), "term")
        heading = f"A path of {fits} of {terms}"
        heading += "" if self.lam is None else f"; held-out rows chose lam {self.lam:.4g}"
        return [heading, TextTable(["lam", "non-zero", *["held-out score"] * bool(scores)], rows)]


def path(
    data: Any,
    target: Any = None,
    *,
    lams: Sequence[float] | None = None,
    l1_ratio: float = 1.0,
    count: int = 100,
    lowest: float | None = None,
    **fitting: Any,
) -> Path:
    """Fit each of a run of penalties, with the promise of `fit`, whose other options it takes.

    Args:
        lams: By default `count` values, evenly spaced in their logarithms, from the least that
            zeroes every coefficient down to `lowest` times that.
        l1_ratio: 1 is the lasso.
        lowest: By default 0.001, or 0.01 if there are more terms than rows.
    """
    if refused := sorted(_NOT_FOR_PATHS & set(fitting)):
        raise InputError(f"A path takes lams, and does not take {listing(refused)}.")
    fitting = {"standardize": True, "l1_ratio": l1_ratio} | fitting
    whole_number(count, "count", 1, limits.MAX_PATH)
    if lowest is not None and not (isinstance(lowest, float) and 0 < lowest < 1):
        raise InputError(f"lowest must be between 0 and 1, not {lowest!r}.")
    if lams is not None and 0 in listed(lams):
        raise InputError("The lams of a path must be above zero. For lam=0, use fit.")

    def usual_lams(problem: Problem, rows: int) -> Floats:
        is_wide = len(problem.features.terms) > rows
        end = lowest or (0.01 if is_wide else 0.001)
        return largest_useful_lam(problem) * np.geomspace(1, end, count)

    found = walk(data, target, fitting, usual_lams if lams is None else lams, proven=True)
    pairs = zip(found.lams, found.statuses, strict=True)
    if unproven := [f"{lam:.3g} ({status})" for lam, status in pairs if status != "converged"]:
        warn(f"The path did not converge at lam {listing(unproven, quoted=False)}.")
    return found


def walk(data: Any, target: Any, fitting: dict[str, Any], lams: Any, proven: bool) -> Path:
    """The work of `path`. Unless `proven`, the fits are only as accurate as those of tuning.

    `lams` are the values, or a function that makes them from the problem and its rows.
    """
    request = Request(data, target, lam="auto" if callable(lams) else lams, **fitting)
    if request.is_additive:
        raise InputError("A path has no curves, since those learn their own penalties.")
    request.caps_extremes = False  # Each fit of a path is that of a given lam.
    with preparation.prepared(request) as prepared:
        if len(tried := candidates_of(prepared, request)) > 1:
            raise InputError("A path has one l1_ratio, one degree and one standardize.")
        terms = features(prepared.examples, tried[0])
        problem = Problem(terms, prepared.task, 0.0)
        for message in extreme_warnings.warnings(prepared, terms, request):
            warn(message)
        problem.skip_held_out_rows()
        names = terms.terms.names
        values = lams(problem, prepared.census.training) if callable(lams) else listed(lams)
        grid = np.array(values, float)
        shape = len(grid), problem.shape[0], len(names)
        limits.require_memory(8.0 * math.prod(shape), "The path's coefficients", "Use fewer lams.")
        coefs, intercepts, ends = np.empty(shape), np.empty(shape[:2]), {}
        falling, clock = sorted(set(grid.tolist()), reverse=True), progress.Clock()
        fits = PathFitter(problem, grid.min() or grid.max() / 10, len(grid)).fits(falling, proven)
        for number, (lam, trained) in enumerate(zip(falling, fits, strict=True), 1):
            clock.report(f"lam {lam:.3g}, {number} of {len(falling)}", (number / len(falling)) ** 2)
            coefs[grid == lam], intercepts[grid == lam] = problem.reported(trained.coefs)
            ends[lam] = trained.status, trained.gap, len(trained.history)
        choice = None
        if request.cv is not None or request.shares:
            request.lams = list(ends)
            choice = search.choose(prepared, tried, request)
    statuses, gaps, steps = zip(*map(ends.__getitem__, grid.tolist()), strict=True)
    return Path(
        lams=grid,
        coefs=coefs[:, 0] if shape[1] == 1 else coefs,
        intercepts=intercepts[:, 0] if shape[1] == 1 else intercepts,
        statuses=list(statuses),
        gaps=np.array(gaps),
        steps=np.array(steps),
        terms=list(names),
        classes=prepared.rows.sample.target.levels,
        trials=list(choice.trials) if choice else [],
        lam=choice.lam if choice else None,
        passes=trained.passes,
        _terms=terms.terms,
        _spread=terms.spread,
        _refit=functools.partial(fit, data, target, **fitting),
    )
