"""Rows past memory: unexpanded polynomials, streamed files, and a Dask cluster."""

import functools
import os
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from benchmarks import datasets, ridge
from benchmarks.method import Contender, Outcome, Row

_COLUMNS = 30


def _loss(margins: Any, labels: Any) -> float:
    return float(np.logaddexp(0, np.where(labels, -margins, margins)).sum())


def quadratic() -> Row:
    """Expanding the terms is on the peers' clock."""

    def ours(data: Any, _: float) -> Outcome:
        import logitlab as ll

        model = ll.fit(*data, degree=2, lam=10, standardize=False)
        assert model.status == "converged"
        return Outcome((model.coef, model.intercept), model.passes)

    def expanding_first(data: Any, tolerance: float, peer: Contender) -> Outcome:
        from sklearn.preprocessing import PolynomialFeatures

        terms = PolynomialFeatures(include_bias=False).fit_transform(
            scipy.sparse.csr_matrix(data[0])
        )
        return peer.run(ridge.Problem(terms, data[1], 10), tolerance)

    def objective(data: Any, outcome: Outcome) -> float:
        (values, labels), coef, width = data, np.ravel(outcome.result[0]), data[0].shape[1]
        form = np.zeros((width, width))
        form[np.triu_indices(width)] = coef[width:]
        margins = (
            values @ coef[:width] + np.vecdot(values @ form, values) + np.ravel(outcome.result[1])
        )
        return _loss(margins, labels) + 5 * coef @ coef

    plain = ridge.row(datasets.digits_35, 10, 5, first="newton-cg", square_fits=False)
    peers = {
        name: peer._replace(run=functools.partial(expanding_first, peer=peer))
        for name, peer in list(plain.contenders.items())[1:]
    }
    return Row(
        datasets.digits_35, {"logitlab": Contender(ours, "logitlab", False)} | peers, objective, 5
    )


def _groups(path: Path) -> Any:
    from pyarrow.parquet import ParquetFile

    source = ParquetFile(path)
    for group in range(source.num_row_groups):
        *columns, labels = (column.to_numpy() for column in source.read_row_group(group).columns)
        yield np.array(columns).T, labels


def _objective_of_file(path: Path, outcome: Outcome) -> float:
    coef, intercept = (np.ravel(one).astype(float) for one in outcome.result)
    return (
        sum(_loss(values @ coef + intercept, labels) for values, labels in _groups(path))
        + coef @ coef / 2
    )


def files(rows: int) -> Row:
    """From a Parquet file. Loading it whole is on the peers' clock."""

    def ours(path: Path, _: float) -> Outcome:
        import logitlab as ll

        lines: list[str] = []
        with ll.progress_to(lines.append):
            model = ll.fit(path, "y", lam=1, standardize=False, memory="1GB")
        assert model.status == "converged"
        passes = max(int(line.split()[1]) for line in lines if line.startswith("pass"))
        return Outcome((model.coef, model.intercept), passes)

    def loading_first(path: Path, tolerance: float, peer: Contender) -> Outcome:
        values, labels, start = np.empty((rows, _COLUMNS), np.float32), np.empty(rows, np.int8), 0
        for part, own in _groups(path):
            values[start : start + len(own)], labels[start : start + len(own)] = part, own
            start += len(own)
        return peer.run(ridge.Problem(values, labels, 1), tolerance)

    peers = {
        name: peer._replace(run=functools.partial(loading_first, peer=peer))
        for name, peer in list(
            ridge.row(datasets.chips, 1, 2, kind="multinomial").contenders.items()
        )[1:]
    }
    contenders = {"logitlab": Contender(ours, "logitlab", False)} | peers
    return Row(
        functools.partial(datasets.parquet, rows, _COLUMNS), contenders, _objective_of_file, 3
    )


def cluster(rows: int) -> Row:
    """The rows are already on two worker processes, each with one thread."""

    def load() -> Any:
        import dask.array
        from distributed import Client, wait

        path = datasets.parquet(rows, _COLUMNS)
        client = Client(n_workers=2, threads_per_worker=1, dashboard_address=None, memory_limit=0)
        values, labels = (
            dask.array.concatenate(
                [
                    dask.array.from_delayed(
                        dask.delayed(_group)(os.fspath(path), group, part), shape, float
                    )
                    for group in range(rows // datasets.GROUP_ROWS)
                ]
            ).persist()
            for part, shape in enumerate([(datasets.GROUP_ROWS, _COLUMNS), (datasets.GROUP_ROWS,)])
        )
        wait([values, labels])
        return values, labels, path, client

    def ours(data: Any, _: float) -> Outcome:
        import logitlab as ll

        lines: list[str] = []
        with ll.progress_to(lines.append):
            model = ll.fit(*data[:2], lam=1, standardize=False)
        assert model.status == "converged"
        return Outcome(
            (model.coef, model.intercept), sum(line.startswith("pass") for line in lines)
        )

    def dask_ml(data: Any, tolerance: float, solver: str) -> Outcome:
        from dask_ml.linear_model import LogisticRegression

        model = LogisticRegression(solver=solver, tol=tolerance, max_iter=500).fit(*data[:2])
        return Outcome((model.coef_, model.intercept_))

    peers = {
        f"dask-ml-{solver}": Contender(functools.partial(dask_ml, solver=solver), "dask_ml")
        for solver in ("newton", "lbfgs", "admm")
    }
    contenders = {"logitlab": Contender(ours, "logitlab", False)} | peers
    return Row(load, contenders, lambda data, outcome: _objective_of_file(data[2], outcome), 5)


def _group(path: str, group: int, part: int) -> Any:
    from pyarrow.parquet import ParquetFile

    *columns, labels = (one.to_numpy() for one in ParquetFile(path).read_row_group(group).columns)
    return np.column_stack(columns).astype(float) if part == 0 else labels.astype(float)
