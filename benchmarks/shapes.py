"""Seeded problems of every shape. Each trait is dealt out evenly, and apart from the others."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

COUNT = 48
_MOST_WORK = 4e8  # entries times classes
_MOST_COEFFICIENTS = 1e6
_DECKS: dict[str, list[Any]] = {
    "storage": ["float64", "float32", "uint8", "fortran", "sparse", "sparse", "table", "table"],
    "classes": [2, 2, 2, 2, 2, 2, 2, 3, 5, 10, 30, 100],
    "quirk": ["", "weights", "rare events", "heavy tails", "sorted", "rare columns"],
    "lasso": [False, False, True],
    "strength": [0, 1, 2, 3, 4, 5],
    "fullness": np.linspace(0, 1, 8).tolist(),
}
_RIDGES = [1e-6, 1e-2, 0.3, 1, 10, 1_000]
_LASSOS = [1e-3, 3e-3, 0.01, 0.03, 0.1, 0.5]  # shares of the least lam that zeroes everything


class Shape(NamedTuple):
    seed: tuple[int, int]
    rows: int
    terms: int  # of a table, the most that it can have
    storage: str
    classes: int
    quirk: str
    lasso: bool
    strength: float  # lam or, for a lasso, its share

    def __str__(self) -> str:
        penalty = (
            f"lasso {self.strength:g} of the largest" if self.lasso else f"lam {self.strength:g}"
        )
        parts = f"{self.rows:,} x {self.terms:,} {self.storage}", f"{self.classes} classes"
        return ", ".join(filter(None, (*parts, self.quirk, penalty)))


class Drawn(NamedTuple):
    values: Any  # a matrix
    frame: Any  # the table that it encodes, if any
    labels: Any
    weights: Any
    lam: float


def shapes(seed: int) -> list[Shape]:
    generator = np.random.default_rng(seed)
    hands = {
        trait: [deck[at % len(deck)] for at in generator.permutation(COUNT)]
        for trait, deck in _DECKS.items()
    }
    sizes = np.geomspace(50, 2_000_000, COUNT).round().astype(int).tolist()
    return [
        _shape((seed, at), rows, **{trait: hand[at] for trait, hand in hands.items()})
        for at, rows in enumerate(sizes)
    ]


def _shape(
    seed: tuple[int, int],
    rows: int,
    storage: str,
    classes: int,
    quirk: str,
    lasso: bool,
    strength: int,
    fullness: float,
) -> Shape:
    classes = max(2, min(classes, rows // 10, int(1e7 // rows)))
    if storage == "sparse":
        least, most = 500, min(200_000, 200 * rows)
    elif storage == "table":
        least, most = 10, min(20_000, rows // 2)
    else:
        least, most = 2, min(200_000, 100 * rows, 8e7 / rows, _MOST_WORK / rows / classes)
    most = min(most, _MOST_COEFFICIENTS / classes)
    terms = round(least * (most / least) ** fullness)
    lam = (_LASSOS if lasso else _RIDGES)[strength]
    return Shape(seed, rows, terms, storage, classes, quirk, lasso, lam)


def draw(shape: Shape) -> Drawn:
    generator = np.random.default_rng(shape.seed)
    make = {"sparse": _sparse, "table": _table}.get(shape.storage, _dense)
    values, frame = make(generator, shape)
    labels = _labels(generator, shape, values)
    weights = generator.lognormal(0, 1, shape.rows) if shape.quirk == "weights" else None
    if shape.quirk == "sorted":
        order = np.argsort(labels, kind="stable")
        values, labels = values[order], labels[order]
        frame = None if frame is None else frame.iloc[order].reset_index(drop=True)
    if shape.storage == "fortran":
        values = np.asfortranarray(values)
    lam = shape.strength
    if shape.lasso:
        members, each = np.eye(shape.classes)[labels], 1 if weights is None else weights[:, None]
        pulls = values.T @ (each * (members - np.average(members, 0, weights)))
        lam *= float(np.abs(pulls).max())
    return Drawn(values, frame, labels, weights, lam)


def _numbers(generator: Any, shape: Shape, columns: int) -> Any:
    """They share a few factors, and differ in mean and spread."""
    factors = generator.standard_normal((shape.rows, 3), np.float32)
    values = generator.standard_normal((shape.rows, columns), np.float32)
    values += factors @ generator.normal(0, generator.uniform(0, 1), (3, columns)).astype(
        np.float32
    )
    if shape.quirk == "heavy tails":
        values /= np.sqrt(generator.chisquare(2.5, (shape.rows, 1)) / 2.5)
    values += generator.normal(0, 0.5, columns)
    values *= generator.lognormal(0, 0.5, columns)
    if shape.quirk == "rare columns":
        for column in range(0, columns, 5):
            kept = generator.integers(0, shape.rows, 8)
            values[:, column], values[kept, column] = 0, 3 * values[kept, column]
    return values


def _dense(generator: Any, shape: Shape) -> tuple[Any, None]:
    values = _numbers(generator, shape, shape.terms)
    if shape.storage == "uint8":
        return np.clip(20 * values, 0, 255).astype(np.uint8), None
    return values.astype(np.float32 if shape.storage == "float32" else float, copy=False), None


def _zipf(generator: Any, shape: Shape, levels: int, size: Any) -> Any:
    shares = np.arange(1.0, levels + 1) ** (-1.3 if shape.quirk == "rare columns" else -0.9)
    return generator.choice(levels, size, p=shares / shares.sum())


def _sparse(generator: Any, shape: Shape) -> tuple[Any, None]:
    """Like counts of words, in rows of about unit length."""
    each = int(min(generator.uniform(10, 150), shape.terms / 10, 2e7 / shape.rows))
    columns = _zipf(generator, shape, shape.terms, shape.rows * each).astype(np.int32)
    entries = generator.lognormal(0, 1.5 if shape.quirk == "heavy tails" else 0.3, len(columns))
    starts = np.arange(0, len(columns) + 1, each, dtype=np.int32)
    values = scipy.sparse.csr_matrix((entries / each**0.5, columns, starts), shape[1:3])
    values.sum_duplicates()
    return values, None


def _table(generator: Any, shape: Shape) -> tuple[Any, Any]:
    import pandas

    numbers = _numbers(generator, shape, 3).astype(float)
    frame = pandas.DataFrame(numbers, columns=["a", "b", "c"])
    for at, share in enumerate(generator.dirichlet(np.full(generator.integers(2, 7), 0.4))):
        levels = max(2, int(share * (shape.terms - 3)))
        frame[f"category{at}"] = _zipf(generator, shape, levels, shape.rows)
    return one_hot(frame, 3), frame


def one_hot(frame: Any, numbers: int) -> Any:
    """The frame's first columns are numbers, and the others categories."""
    from sklearn.preprocessing import OneHotEncoder

    indicators = OneHotEncoder().fit_transform(frame.iloc[:, numbers:])
    return scipy.sparse.hstack([frame.iloc[:, :numbers].to_numpy(), indicators], "csr")


def _labels(generator: Any, shape: Shape, values: Any) -> Any:
    """From a logistic model in which a fifth of the terms matter."""
    size = values.shape[1], shape.classes
    coef = generator.standard_normal(size) * (generator.random(size) < max(0.2, 3 / size[0]))
    scores = values @ coef.astype(np.float32)
    scores = scores - scores.mean(axis=0)
    scores *= generator.uniform(0.7, 3) / np.abs(scores).mean()
    scores += generator.gumbel(size=scores.shape)
    if shape.quirk == "rare events":
        others = scores[:, 1:].max(axis=1) - scores[:, 0]
        scores[:, 0] += np.quantile(others, 1 - max(0.002, 5 * shape.classes / shape.rows) / 2)
    labels = scores.argmax(axis=1)
    labels[: 2 * shape.classes] = np.arange(2 * shape.classes) // 2  # every class occurs
    return labels
