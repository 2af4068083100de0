"""What each kind of work costs, in rough nanoseconds.

The figures are those of two cores that read 25 GB/s and multiply at 90 GFLOP/s.
They are fixed, not measured at run time, so the same input always takes the same path.
"""

import math

from logitlab import limits
from logitlab.design.base import GRAM_MARGIN, GRAM_RATE, dense_gram_work
from logitlab.objective import Objective
from logitlab.objective.curvature import work_by_pairs

# Below this cost an exact Newton step is as good as free, and a fit goes on to rounding level.
NEGLIGIBLE = 2e6
_ENTRY, _ENTRY_OF_MANY, _MULTIPLY_ADD = 0.22, 0.4, 0.03  # in a pass; the last is for each output
_MARGIN, _COEFFICIENT = 4.0, 5.0  # one margin's loss; and a step's work on one coefficient
_COUPLING = 10.0  # one margin's factors in the Hessian of many classes
_CALL, _BLOCK = 3e4, 8e4  # Python's part in a pass, and in building one dense block
_DRAW, _SECANTS = 15.0, 150.0  # drawing one row; a proximal L-BFGS step on one coefficient
_FULLNESS = 0.3  # A lasso takes the fuller sparse columns, so their share of entries is this power.


class Costs:
    def __init__(self, objective: Objective) -> None:
        source = objective.source
        self.rows, self.width, self.outputs = source.rows, source.width, objective.loss.outputs
        self.coupled_width = self.width * max(1, self.outputs - 1)
        entry = _ENTRY if self.outputs == 1 else _ENTRY_OF_MANY + _MULTIPLY_ADD * self.outputs
        self.one_pass = entry * source.entries + _MARGIN * self.rows * self.outputs + source.delay
        self.one_pass += _CALL + (_COEFFICIENT * self.width if self.outputs == 1 else _CALL)
        self.dense = source.entries == self.rows * self.width or source.design.is_implicit
        self._source, self._design = source, source.design
        # A fit in single precision is only ever a start, so it has no use for exact steps.
        self.is_approximate = source.design.is_approximate
        self.exact = math.inf if self.is_approximate else self.coupled(self.rows, 8)
        # Digits past the promise are worth less with a penalty, since no test is built on them.
        negligible = NEGLIGIBLE / (4 if objective.penalty.lam else 1)
        self.is_small = self.exact <= negligible
        # Each pair is read five times for a direction, and all of them should cost under a pass.
        self.secant_pairs = int(min(max(self.one_pass / (self.width * self.outputs), 4), 30))
        # Stiff rows mislead the diagonal through their rare columns, so dense data gains little.
        is_wide = self.rows < self.coupled_width and not self.dense
        self.may_use_stiff_rows = is_wide and self.one_pass > _BLOCK * self.outputs
        # Streamed rows give a Hessian within a pass, whereas a sample of them takes one more.
        passes = 1.5 if source.held else 8
        least = NEGLIGIBLE / 10 if self.rows < self.width else negligible
        self.newton_is_cheap = self.exact <= max(least, passes * self.one_pass)

    def blocks(self, rows: float, itemsize: int) -> float:
        eliminated = self._design.exclusive.stop - self._design.exclusive.start
        size, rows = self.width - eliminated, min(rows, self.rows)
        each = _BLOCK + _DRAW * self.rows * (self.outputs > 1 and rows < self.rows)
        if self.dense:
            return self.outputs * (_factorised(rows, size, itemsize, self.outputs) + each)
        factorising = _factorised(eliminated, size, 8, self.outputs) + 10.0 * self.width * size
        return self.outputs * (rows * self._design.gram_work + factorising + each + 3 * _BLOCK)

    def coupled(self, rows: float, itemsize: int) -> float:
        if self.outputs == 1 and not self.dense:
            return min(rows, self.rows) * self._design.gram_work + _factorised(0, self.width, 8, 1)
        rows, size = min(rows, self.rows), self.coupled_width
        by_pairs = self._by_pairs(rows, self.width) + _factorised(0, size, 8, 1)
        coupling = _COUPLING * rows * self.outputs * (self.outputs > 1)
        return min(_factorised(rows, size, itemsize, 1) + coupling, by_pairs)

    def gram(self, rows: float, size: int) -> float:
        """A float64 Gram matrix of `size` coefficients."""
        dense = rows * size * (size + 2.0 * GRAM_MARGIN) / GRAM_RATE
        if self.outputs > 1:
            return min(dense, self._by_pairs(rows, min(size, self.width)))
        return dense if self.dense else min(dense, rows * self._design.gram_work + size**2)

    def gram_model(self, rows: float, size: int, has_groups: bool) -> tuple[float, float]:
        """Building a lasso's quadratic model as a Gram matrix, and finding its minimum."""
        if not limits.fits_in_memory(32.0 * size**2):
            return math.inf, math.inf
        return self.gram(rows, size) + size**3 / 100, 100 * size**2 + has_groups * size**3 / 10

    def _by_pairs(self, rows: float, width: int) -> float:
        if self.dense:
            return float("inf")
        return work_by_pairs(rows, width, self._design.gram_work, self.outputs)

    def product(self, rows: float, columns: int, size: int) -> float:
        """One step of `ByProducts`."""
        share = rows / self.rows * (columns / self.width) ** (1 if self.dense else _FULLNESS)
        return self.one_pass * share + _SECANTS * size + 5 * _CALL

    def row_form(self, rows: float) -> float:
        """`RowForm` with so many rows for each output."""
        rows = min(rows, self.rows)
        return self.outputs * (rows**3 / 150 + rows**2 * (15 + self.width**0.5 / 20))

    @property
    def kernel(self) -> float:
        """The rows x rows matrix, and one factor of it."""
        if self.dense:
            return _factorised(self.width, self.rows, 8, 1)
        return 0.05 * self._source.entries * self.rows + 2e5 + _factorised(0, self.rows, 8, 1)


def _factorised(length: float, size: int, itemsize: int, kept: int) -> float:
    """Building and factorising a size x size Gram matrix of `length` vectors."""
    if not limits.fits_in_memory((kept + 7.0) * size * size * itemsize):
        return float("inf")
    return (length + size) * dense_gram_work(size) * itemsize / 8
