"""What every loss provides."""

from typing import Any, NamedTuple, Protocol

from logitlab.arrays import Array, Floats, Indices


class Response(NamedTuple):
    """What is known of each row besides its columns."""

    labels: Array  # (rows,), as `Loss.encode` gives them
    weights: Floats  # (rows,)
    offset: Floats | None  # (outputs, rows)
    units: Indices | None = None  # of streamed rows: the row whose successes or failures each is
    repeats: Floats | None = None  # and that row's own weight

    @property
    def offset_or_zero(self) -> Floats | float:
        """What to add to the margins."""
        return 0.0 if self.offset is None else self.offset

    def take(self, rows: slice | Indices) -> Response:
        offset = None if self.offset is None else self.offset[:, rows]
        grouping: Any = (None if one is None else one[rows] for one in (self.units, self.repeats))
        return Response(self.labels[rows], self.weights[rows], offset, *grouping)


class Local:
    """Each row's state at one point, with shape (outputs, rows)."""

    def __init__(
        self, margins: Floats, curvature: Floats, probabilities: Floats | None = None
    ) -> None:
        self.margins = margins
        self.curvature = curvature  # the diagonal of the row's weighted Hessian
        self.probabilities = probabilities  # kept by a loss whose `hessian_times` needs them

    @property
    def parts(self) -> list[Floats]:
        """The arrays that it is made from."""
        parts = self.margins, self.curvature, self.probabilities
        return [part for part in parts if part is not None]

    def take(self, rows: slice | Indices) -> Local:
        return Local(*(of_rows(part, rows) for part in self.parts))


def of_rows(by_output: Floats, rows: slice | Indices) -> Floats:
    """Indexing by an array would put the outputs side by side, and `take` does not."""
    return by_output[:, rows] if isinstance(rows, slice) else by_output.take(rows, axis=1)


class Loss(Protocol):
    outputs: int

    def encode(self, codes: Indices) -> Array:
        """The labels of rows whose classes are numbered from 0."""

    def decode(self, labels: Array) -> Indices:
        """The inverse of `encode`."""

    def null_intercepts(self, class_totals: Floats) -> Floats:
        """The best margins that ignore the columns."""

    def evaluate(self, margins: Floats, response: Response) -> tuple[float, Floats, Local]:
        """The weighted sum of the losses, its derivative in each margin, and the rows' state."""

    def state(self, margins: Floats, response: Response) -> Local:
        """Only the last of those."""

    def hessian_times(self, change: Floats, response: Response, local: Local) -> Floats:
        """Each row's weighted Hessian times a change in its margins, which is overwritten."""

    def probabilities(self, margins: Floats) -> Floats:
        """Shape (classes, rows)."""

    def class_scores(self, margins: Floats) -> Floats:
        """Log probabilities up to a constant in each row, shape (classes, rows). It is linear."""

    def canonical(self, coefs: Floats) -> Floats:
        """The smallest coefficients that give the same probabilities."""
