"""The constraint that the model never moves against a stated direction as a column rises.

Between two neighbouring knots or edges, the rise is the main effect's plus each pair's. A pair's is
least at one of the positions of its other axis. So the constraints are linear, but they multiply
with the pairs. Only those that a step would break are ever written down.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from logitlab.arrays import Floats, Indices
from logitlab.errors import InputError
from logitlab.terms.terms import Terms
from logitlab.training.additive.prior import Prior

# An effect rises by at least this over its range, so that rounding cannot tip a flat stretch back.
_LEAST_RISE = 1e-9
_MOST_ROUNDS = 50


class _Column(NamedTuple):
    rises: list[tuple[Indices, Floats]]  # each block's columns and (intervals, settings, columns)
    least: Floats  # in each interval


class Constraints:
    def __init__(self, terms: Terms, directions: Mapping[int, int], scale: Floats) -> None:
        """`directions` has 1 or -1 for some inputs. `scale` is that of the design's columns."""
        self._columns = [_column(terms, at, sign * scale) for at, sign in directions.items()]

    def __bool__(self) -> bool:
        return bool(self._columns)

    def _broken(self, coefs: Floats) -> Iterator[tuple[tuple[int, ...], Floats, float]]:
        """The worst case of each interval that rises too little: a key, its row and its limit."""
        for number, (rises, least) in enumerate(self._columns):
            by_block = [matrix @ coefs[columns] for columns, matrix in rises]
            worst = [one.argmin(axis=1) for one in by_block]
            for at in np.flatnonzero(sum(one.min(axis=1) for one in by_block) < least / 2):
                row = np.zeros(len(coefs))
                for (columns, matrix), settings in zip(rises, worst, strict=True):
                    row[columns] = matrix[at, settings[at]]
                yield (number, int(at), *(settings[at] for settings in worst)), row, least[at]

    def project(
        self, target: Floats, prior: Prior, inverse: Callable[[Floats], Floats]
    ) -> tuple[Floats, Floats, float]:
        """The allowed point that is nearest to `target`, in the metric whose inverse is given.

        It also returns A'm and b'm, for the constraints A z >= b and their multipliers m. A is
        given in the design's columns.
        """
        from scipy.optimize import nnls

        seen: dict[tuple[int, ...], tuple[Floats, Floats, Floats, float]] = {}
        point, push, level = target, np.zeros((1, prior.width)), 0.0
        for _ in range(_MOST_ROUNDS):
            broken = self._broken(prior.to_design(point)[0])
            new = [(key, row, least) for key, row, least in broken if key not in seen]
            if not new:
                break
            for key, row, least in new:
                own = prior.from_design(row[None])
                seen[key] = row, own[0], inverse(own)[0], least
            rows, normals, moves, limits = map(np.array, zip(*seen.values(), strict=True))
            # The dual problem is non-negative least squares, on a root of this matrix.
            sizes = np.sqrt(np.vecdot(normals, moves)) + 1e-150
            values, vectors = np.linalg.eigh(normals @ moves.T / np.outer(sizes, sizes))
            roots = np.sqrt(np.maximum(values, 1e-14 * len(values)))
            shortfall = (limits - normals @ target[0]) / sizes
            scaled, _ = nnls(
                (vectors * roots).T, shortfall @ vectors / roots, maxiter=50 * len(rows)
            )
            multipliers = scaled / sizes
            point = target + multipliers @ moves
            push, level = (multipliers @ rows)[None], float(multipliers @ limits)
        return point, push, level

    def snapped(self, coefs: Floats) -> Floats:
        """The design's coefficients, in which a slope that its sign holds back is exactly 0."""
        coefs = coefs.copy()
        for (columns, matrix), *others in (column.rises for column in self._columns):
            is_one_slope = not others and matrix.size == len(columns) == 1
            if is_one_slope and np.sign(matrix.item()) * coefs[0, columns[0]] < _LEAST_RISE:
                coefs[0, columns] = 0.0
        return coefs


def _column(terms: Terms, at: int, signed_scale: Floats) -> _Column:
    schema, blocks = terms.schema, []
    is_number = schema.number_column(at) is not None
    for block, span in terms.spans():
        uses = (block.inputs(schema) == at).any(axis=1)
        # A number's blanks and codes have no place in its order.
        is_levels = block.is_coded and is_number
        if uses.any() and not is_levels:
            blocks.append((block, uses, span if terms.places is None else terms.places[span]))
    grid = np.unique([point for block, _, _ in blocks for point in block.breakpoints(at)])
    if not len(grid):  # Any two values show a straight line's rise.
        grid = np.arange(2.0 if is_number else len((schema.fields or [])[at].levels))
    elif any(block.is_linear.any() for block, _, _ in blocks):  # It goes on past the knots.
        grid = np.append(grid, grid[-1] + np.ptp(grid))
    rises = []
    for block, uses, columns in blocks:
        if (found := block.increments(schema, at, grid)) is None:
            raise InputError(
                f"monotone needs {schema.inputs.names[at]!r} to enter the formula as it is, or "
                "through s(...)."
            )
        rises.append((columns[uses], found * signed_scale[columns[uses]]))
    is_one_slope = len(blocks) == 1 and blocks[0][0].is_linear.any()  # It can be exactly 0.
    least = np.diff(grid) / (np.ptp(grid) or 1.0) * _LEAST_RISE * (not is_one_slope)
    # Levels that share a bin cannot differ.
    return _Column(rises, least * np.any([one.any(axis=(1, 2)) for _, one in rises], axis=0))
