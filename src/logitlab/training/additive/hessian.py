"""The penalised Hessian in the prior's coordinates. Its inverse is the posterior covariance.

The blocks are taken in clusters, each with a dense matrix for each output. A usual table is one
cluster, so for two classes the Hessian is exact. What lies between clusters, or between classes, is
left out. The minimum does not depend on that, but the learned strengths and the bands do.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from logitlab import limits, threads
from logitlab.arrays import Floats, Indices
from logitlab.cholesky import TINY, Cholesky, add_to_diagonal
from logitlab.design import threaded
from logitlab.objective import Evaluation
from logitlab.objective.source import Batch
from logitlab.training.additive.prior import Effect, Prior

_CLUSTER = 1_000  # coordinates, for two classes. More classes share the same work.
_LEAST_SIZE = 10  # A small block counts as so many, since it still adds an entry to every row.
_MOST_DENSE_LEVELS = 300  # A larger category, or a text, has only its diagonal.


class Cluster(NamedTuple):
    effects: list[Effect]
    coordinates: Indices
    columns: Indices  # of the design, with the intercept's last
    is_diagonal: bool

    def rotated(self, matrix: Floats) -> Floats:
        """basis' @ matrix, for a matrix with a row for each of the columns."""

        def part(effect: Effect) -> Floats:
            first = self.columns.searchsorted(effect.columns.start)
            rows = matrix[first : first + effect.columns.stop - effect.columns.start]
            return rows if effect.basis is None else effect.basis.T @ rows

        return np.concatenate(list(map(part, self.effects)))


def _clusters(prior: Prior, outputs: int) -> list[Cluster]:
    def cluster(members: list[int], is_diagonal: bool) -> Cluster:
        effects = [prior.effects[at] for at in members]
        coordinates = np.r_[tuple(prior.spans[at] for at in members)]
        columns = np.unique(np.r_[(*(one.columns for one in effects), prior.width - 1)])
        return Cluster(effects, coordinates, columns, is_diagonal)

    dense: list[list[int]] = []
    diagonal: list[int] = []
    room = 0.0  # what the last of the dense clusters can still take
    places = range(len(prior.effects))
    for _, of_block in itertools.groupby(places, lambda at: id(prior.effects[at].block)):
        members = list(of_block)
        first, size = prior.effects[members[0]], sum(prior.effects[at].size for at in members)
        most_dense = _MOST_DENSE_LEVELS if first.role == "levels" else _CLUSTER
        if first.basis is None and size > most_dense:
            diagonal += members
            continue
        size = max(size, (first.columns.stop - first.columns.start) // 2, _LEAST_SIZE)
        if size > room:
            dense.append([])
            room = _CLUSTER / outputs ** (1 / 3)
        dense[-1] += members
        room -= size
    clusters = [cluster(one, False) for one in dense]
    return [*clusters, cluster(diagonal, True)] if diagonal else clusters


class Curvature:
    """The loss's part. Each column is centred, which makes the intercept independent of it."""

    def __init__(self, prior: Prior, point: Evaluation) -> None:
        outputs, self.value = len(point.coefs), point.value
        clusters = _clusters(prior, outputs)
        cells = sum(len(one.columns) ** 2 for one in clusters if not one.is_diagonal)
        limits.require_memory(24.0 * outputs * cells, "The curves and pairs", "Ask for fewer.")
        pieces = [(one.columns, one.is_diagonal) for one in clusters]
        # A shift of all classes changes nothing, so the other directions have more curvature.
        inflation = outputs / max(1, outputs - 1)

        def sums(batch: Batch) -> tuple[Floats, ...]:
            def of(task: tuple[tuple[Any, bool], Floats]) -> Floats:
                (design, is_diagonal), weights = task
                if is_diagonal:
                    return threaded.moments(design, weights[None], 2)[:, 0]
                return threaded.gram(design, weights, np.float64)

            curvature = batch.local.curvature * inflation
            designs = threads.ordered_map(
                lambda one: (batch.design.columns(one[0]), one[1]), pieces
            )
            return tuple(threads.ordered_map(of, list(itertools.product(designs, curvature))))

        found = point.sum_at_once(sums) if clusters else ()
        self.totals = point.output_curvature() * inflation + TINY
        self.means = np.zeros((outputs, prior.starts[-1] + 1))
        self.diagonal = np.zeros_like(self.means)
        self.tasks = list(itertools.product(clusters, range(outputs)))

        def centred(at: int) -> Floats:
            (cluster, output), own = self.tasks[at], found[at]
            total = self.totals[output]
            if cluster.is_diagonal:
                first, second = cluster.rotated(own.T).T
                diagonal = matrix = np.maximum(second - first**2 / total * prior.has_intercept, 0)
            else:
                half = cluster.rotated(own)
                first, matrix = half[:, -1], cluster.rotated(half.T)
                matrix -= np.outer(first, first / total)
                diagonal = matrix.diagonal()
            self.means[output, cluster.coordinates] = first / total * prior.has_intercept
            self.diagonal[output, cluster.coordinates] = diagonal
            return matrix

        self.matrices = threads.ordered_map(centred, range(len(found))) if found else []

    def keep(self, prior: Prior, kept: Indices) -> None:
        """Narrow it to `prior`, which has only these coordinates of the old one."""
        places = np.full(self.means.shape[1], -1)
        places[kept] = np.arange(len(kept))
        self.means, self.diagonal = self.means[:, kept], self.diagonal[:, kept]
        alive, tasks, matrices = set(map(id, prior.effects)), [], []
        for (cluster, output), matrix in zip(self.tasks, self.matrices, strict=True):
            own = np.flatnonzero(places[cluster.coordinates] >= 0)
            if len(own):
                effects = [one for one in cluster.effects if id(one) in alive]
                cluster = cluster._replace(
                    effects=effects, coordinates=places[cluster.coordinates[own]]
                )
                tasks.append((cluster, output))
                matrices.append(matrix[own] if cluster.is_diagonal else matrix[np.ix_(own, own)])
        self.tasks, self.matrices = tasks, matrices


class Posterior:
    """The inverse of the curvature plus a ridge, as roots W with W'W equal to each block of it."""

    def __init__(self, curvature: Curvature, ridge: Floats) -> None:
        self._tasks, self._means = curvature.tasks, curvature.means
        self._of_intercept = 1 / (curvature.totals + ridge[-1])
        self.variances = np.zeros_like(self._means)

        def root(at: int) -> Floats:
            (cluster, output), matrix = self._tasks[at], curvature.matrices[at]
            own = ridge[cluster.coordinates]
            if cluster.is_diagonal:
                found = (matrix + own + TINY) ** -0.5
                self.variances[output, cluster.coordinates] = found**2
                return found
            factor = Cholesky(add_to_diagonal(matrix.copy(), own)).upper.T
            found = np.tril(lapack.dtrtri(factor, lower=True, overwrite_c=True)[0])
            self.variances[output, cluster.coordinates] = np.einsum("ij,ij->j", found, found)
            return found

        self._roots = threads.ordered_map(root, range(len(self._tasks))) if self._tasks else []

    def solve(self, gradient: Floats) -> Floats:
        centred, step = gradient - self._means * gradient[:, -1:], np.zeros_like(gradient)
        for (cluster, output), root in zip(self._tasks, self._roots, strict=True):
            own = centred[output, cluster.coordinates]
            step[output, cluster.coordinates] = (
                own * root**2 if root.ndim == 1 else root @ own @ root
            )
        step[:, -1] = gradient[:, -1] * self._of_intercept - np.vecdot(self._means, step)
        return step

    def variances_along(self, rows: Any, coordinates: Indices, centre: Floats) -> Floats:
        """Each output's variance of (rows - centre) @ z[coordinates]. `rows` may be sparse."""
        found = np.zeros((len(self._means), rows.shape[0]))
        for (cluster, output), root in zip(self._tasks, self._roots, strict=True):
            _, ours, theirs = np.intersect1d(coordinates, cluster.coordinates, True, True)
            if not len(ours):
                continue
            own, middle = rows[:, ours], centre[ours]
            if root.ndim == 1:
                each = root[theirs] ** 2
                found[output] += (own * own) @ each - 2 * (own @ (middle * each)) + middle**2 @ each
            else:
                part = root[theirs.min() :, theirs].T
                found[output] += np.square(own @ part - middle @ part).sum(axis=1)
        return found

    def directions(self) -> Floats:
        """For one output: a square root of the whole covariance, with a direction in each row."""
        found = np.zeros((self._means.shape[1],) * 2)
        for (cluster, _), root in zip(self._tasks, self._roots, strict=True):
            found[np.ix_(*[cluster.coordinates] * 2)] = np.diag(root) if root.ndim == 1 else root
        found[:, -1] = -found @ self._means[0]
        found[-1, -1] = self._of_intercept[0] ** 0.5
        return found
