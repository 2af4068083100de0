"""A function of one axis or of two, given by its values at their positions.

That covers curves, steps, merged levels and pairs. A row has at most four entries in the block.
Its prior says that neighbouring positions have similar values, and the fit learns how similar.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from logitlab import limits
from logitlab.arrays import Floats, Indices
from logitlab.errors import InputError, require
from logitlab.table.schema import Encoded, Schema
from logitlab.terms import placing
from logitlab.terms.axes import Axis, Calendar, Groups, Knots, Scale, Steps, hats
from logitlab.terms.block import Block, Subspace
from logitlab.terms.category import Product

# A second derivative is taken on a blend of a number's values and its ranks. By value alone a long
# tail would be all that could bend, and by rank alone every curve would level off at its ends.
_BY_VALUE = 0.5
_LINE_SHARE = 0.05  # of the gentlest bend's roughness, which a line on that blend is given
_PAIR_KNOTS = 10  # on each axis of a formula's interaction


@dataclass(frozen=True)
class Smooth(Product, Block):
    kind, is_sparse, is_smooth = "smooth", True, True
    factors: list[Knots | Steps | Groups | Calendar]

    @property
    def is_learned(self) -> bool:
        return True

    @property
    def degrees(self) -> Indices:
        return np.zeros(self.width, np.intp)

    @property
    def is_basis(self) -> bool:
        return True

    def parts(self) -> list[str]:
        return [
            axis.part if isinstance(axis, Calendar) else ""
            for axis in self.factors
            for _ in axis.positions
        ]

    def expressions(self, at: int) -> list[str]:
        knots = (axis for axis in self.factors if isinstance(axis, Knots))
        return [one.expression.text for one in knots if one.expression and at in one.positions]

    def values(self, encoded: Encoded) -> Any:
        import scipy.sparse

        rows = len(encoded)
        columns, weights = self.factors[0].place(encoded)
        for axis in self.factors[1:]:
            own, count = axis.place(encoded), len(columns)
            shape = count * len(own.positions), rows
            columns = (columns[:, None] * np.int32(axis.width) + own.positions).reshape(shape)
            weights = (weights[:, None] * own.weights).reshape(shape)
        starts = np.arange(rows + 1, dtype=np.int32 if columns.size < 2**31 else np.intp)
        parts = weights.T.ravel(), columns.T.ravel(), starts * len(columns)
        matrix = scipy.sparse.csr_array(parts, (rows, self.width))
        matrix.eliminate_zeros()  # Most rows of a whole-numbered column lie on a knot.
        return matrix

    def check(self, schema: Schema) -> None:
        require(len(self.factors) <= 2, "axes")
        super().check(schema)

    def subspaces(self) -> list[Subspace]:
        if len(self.factors) == 2:
            return [_interaction(*self.factors)]
        (axis,) = self.factors
        if isinstance(axis, Groups):
            return [Subspace("levels")]
        if isinstance(axis, Calendar):
            basis, roughness = axis.contrasts()
            return [Subspace("bends", basis, np.array([roughness, roughness**2]))]
        return _of_a_number(axis)

    def jumps(self, at: int) -> bool:
        return any(axis.input == at for axis in self.factors if isinstance(axis, Steps | Calendar))

    def learned(self, encoded: Encoded, weights: Floats) -> Smooth:
        """A formula's axes are placed here. Others are placed before their blocks are made."""
        if not any(isinstance(axis, Knots) and axis.expression for axis in self.factors):
            return self
        count = placing.KNOTS if len(self.factors) == 1 else _PAIR_KNOTS

        def placed(axis: Any) -> Knots | Groups:
            if isinstance(axis, Groups):
                return placing.groups(axis.input, encoded, weights)
            expression = axis.expression.learned(encoded, weights)
            found = placing.Distribution.of(expression.values(encoded)[:, 0], weights, None, 0)
            if len(found.values) < 2 or expression.width != 1:
                raise InputError(f"s(...) needs one number that varies, not {expression.text!r}.")
            return replace(placing.knots(axis.input, found, False, count), expression=expression)

        block = Smooth(list(map(placed, self.factors)))
        if block.width > limits.MAX_INFERENCE:
            title = ":".join(block.titles(encoded.schema))
            raise InputError(
                f"The curves of {title!r} take {block.width:,} terms; "
                f"the limit is {limits.MAX_INFERENCE:,}."
            )
        return block

    def reduced(self, roles: Collection[str]) -> tuple[Smooth, Indices] | None:
        """A curve with only the knots that these subspaces need, and the terms that it keeps."""
        axis, *others = self.factors
        if others or not isinstance(axis, Knots) or "spikes" in roles:
            return None
        count = len(axis.points)
        kept = axis.smooth if "bends" in roles else np.array([0, count - 1])
        if len(kept) == count:
            return None
        return Smooth([axis.on(kept)]), np.r_[kept, count : axis.width]

    def breakpoints(self, at: int) -> Floats:
        scales = (axis for axis in self.factors if isinstance(axis, Scale) and axis.input == at)
        return np.concatenate([np.zeros(0), *(axis.points for axis in scales)])

    def increments(self, schema: Schema, at: int, grid: Floats) -> Floats | None:
        if any(axis.is_transformed and at in axis.positions for axis in self.factors):
            return None

        def along(axis: Axis) -> Floats:
            return np.diff(axis.among_points(grid).as_matrix(axis.width), axis=0)

        first, *others = self.factors
        if not others:
            return along(first)[:, None]
        if first.input == at:
            found = np.einsum("ia,sb->isab", along(first), np.eye(others[0].width))
        else:
            found = np.einsum("sa,ib->isab", np.eye(first.width), along(others[0]))
        return found.reshape(len(grid) - 1, -1, self.width)


def _of_a_number(axis: Scale) -> list[Subspace]:
    """A straight line, a smooth departure from it, common values, and blanks and codes."""
    found, count, identity = [], len(axis.points), np.eye(axis.width)
    if count > 1:
        # Steps are equally far apart, since the first and the last have no middle.
        line = axis.points if isinstance(axis, Knots) else np.arange(count)
        line = axis.padded(line[:, None] / np.abs(line).max())
        found.append(Subspace("straight", line / np.sqrt(axis.ordinary_shares @ line[:count] ** 2)))
    if len(axis.smooth if isinstance(axis, Knots) else axis.points) > 2:
        found.append(_bends(axis))
    if isinstance(axis, Knots) and len(axis.spikes):
        found.append(Subspace("spikes", axis.padded(identity[:count, axis.spikes])))
    if axis.width > count:
        found.append(Subspace("levels", identity[:, count:]))
    return found


def _bends(axis: Scale) -> Subspace:
    """A departure from the line, in the basis in which both of its penalties are diagonal.

    The first is on differences from knot to knot, and allows jumps where the rows are dense. The
    second is on the second derivative, and carries a trend on into the tails.
    """
    smooth = axis.smooth if isinstance(axis, Knots) else np.arange(len(axis.points))
    knots, count = axis.points[smooth], len(smooth)
    gaps = 1 + _BY_VALUE * (np.diff(knots) / np.diff(knots).mean() - 1)
    curvatures = np.diff(np.diag(1 / gaps), axis=0) / np.sqrt((gaps[1:] + gaps[:-1]) / 2)[:, None]
    roughness, rises = np.linalg.eigh(curvatures.T @ curvatures)
    roughness[0] = _LINE_SHARE * roughness[1]
    heights = np.tril(np.ones((count, count - 1)), -1) @ rises
    basis = axis.padded(hats(knots, axis.points).as_matrix(count) @ heights)
    return Subspace("bends", basis, np.array([np.ones(count - 1), roughness]))


def _interaction(first: Axis, second: Axis) -> Subspace:
    """Products of the two axes' contrasts, which leave the main effects to their own blocks."""
    left, right = first.contrasts(), second.contrasts()
    roughness = np.outer(left.roughness, right.roughness).ravel()
    penalties = np.array([np.ones(len(roughness)), roughness])
    return Subspace("pair", np.kron(left.basis, right.basis).astype(np.float64), penalties)
