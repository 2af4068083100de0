"""Bad input gets an InputError that names the cause and the place."""

import numpy as np
import pytest
import scipy.sparse

import logitlab as ll
from oracles import simulate

X, Y = simulate(0, 100, 3)


def with_cell(value, array=X, at=(41, 2)):
    changed = array.astype(object if isinstance(value, str) else float)
    changed[at] = value
    return changed


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data": with_cell(np.nan)}, r"'x3' \(index 2\), row index 41.*NaN"),
        ({"data": with_cell(np.nan), "degree": 2}, r"'x3' \(index 2\), row index 41.*NaN"),
        ({"data": with_cell(-np.inf)}, r"'x3' \(index 2\), row index 41.*infinite"),
        ({"data": with_cell("high")}, r"'x3', row index 41: 'high' is not a number"),
        ({"data": np.ma.masked_invalid(with_cell(np.nan))}, "row index 41"),
        ({"data": X[:99]}, "99 rows.*100 labels"),
        ({"data": X[:0], "target": Y[:0]}, "no rows"),
        ({"data": X.reshape(100, 3, 1)}, "Flatten"),
        ({"data": X + 1j}, "complex"),
        ({"data": [[1, 2], [3]], "target": [0, 1]}, "differ in length"),
        ({"data": None}, "rows by columns"),
        ({"data": "nowhere.csv"}, "Cannot read nowhere.csv"),
        ({"data": X * 1e80, "degree": 5}, "overflow"),
        ({"data": np.ones((100, 784)), "degree": 5}, "terms.*GB"),
        ({"target": np.ones(100)}, "target.*only one class"),
        ({"target": X[:, 0]}, "continuous"),
        ({"target": np.arange(100)}, "continuous or like an id"),
        ({"target": with_cell(np.nan, Y, 7)}, "target is missing.*row index 7"),
        ({"target": with_cell(np.inf, Y, 7)}, "target is infinite.*row index 7"),
        ({"target": np.eye(2)[Y]}, r"one value for each row.*\(100, 2\)"),
        ({"target": None}, "Name the target"),
        ({"target": "x4"}, "no column 'x4'"),
        ({"weights": with_cell(-1, Y, 5)}, "row index 5: the weight is negative"),
        ({"weights": with_cell(np.nan, Y, 5)}, "row index 5: the weight is nan"),
        ({"weights": np.zeros(100)}, "weights are zero"),
        ({"weights": np.ones(99)}, r"100 rows.*\(99,\)"),
        ({"weights": Y}, "only one class"),
        ({"offset": X}, r"offset must have shape \(rows,\)"),
        ({"offset": with_cell(np.inf, Y, 5)}, "row index 5: the offset is inf"),
        ({"lam": -1}, "lam must be"),
        ({"lam": np.nan}, "lam must be"),
        ({"degree": 0}, "degree must be"),
        ({"degree": 2.5}, "degree must be"),
        ({"degree": 2, "orders": [3]}, "orders must be"),
        ({"degree": 2, "expand": ["x9"]}, "no column 'x9' for expand"),
        ({"standardize": "yes"}, "standardize must be"),
        ({"multiclass": "ovo"}, "multiclass must be"),
        ({"positive": 2}, "positive names 2"),
        ({"classes": [0, 5]}, "classes names 5"),
        ({"class_weight": {3: 1}}, "class_weight names 3"),
        ({"class_weight": {1: -1}}, "above zero"),
        ({"intercept": "no"}, "True or False"),
        ({"lam": []}, "at least one"),
        ({"lam": "best"}, "lam must be"),
        ({"split": (0.7, 0.7)}, "split must be"),
        ({"split": (0.7, 0.15, 0.15), "cv": 3}, "not both"),
        ({"split": (0.7, 0.15, 0.15), "test": X}, "not both"),
        ({"split": (0.999, 0.001)}, "too few rows"),
        ({"cv": 1}, "cv must be"),
        ({"cv": 3, "group_by": np.ones(100)}, "too few rows or groups"),
        ({"metric": "r2"}, "metric must be"),
        ({"threshold": 1.5}, "between 0 and 1"),
        ({"costs": (1, 0)}, "costs must be"),
        ({"missing": "zero"}, "missing must be"),
        ({"exclude": ["x7"]}, "no column 'x7' for exclude"),
        ({"data": scipy.sparse.csr_array(with_cell(np.nan))}, r"'x3'.*row index 41.*NaN"),
        ({"data": with_cell(np.nan), "lam": "auto"}, r"'x3'.*row index 41.*NaN"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_fit(change, message):
    with pytest.raises(ll.InputError, match=message):
        ll.fit(**{"data": X, "target": Y, "lam": 1} | change)


def test_nan_in_large_data(kernels):
    with pytest.raises(ll.InputError, match="row index 41"):
        ll.fit(with_cell(np.nan), Y, lam=1)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (X[:, :2], "reads 3 columns, but the data has 2"),
        (np.hstack([X, X]), "reads 3 columns, but the data has 6"),
        (with_cell(np.nan), "row index 41.*NaN"),
        (with_cell(np.inf), "row index 41.*infinite"),
    ],
)
def test_prediction(rows, message):
    constant_last_column = X * [1, 1, 0]  # whose coefficient of 0 must not hide a NaN
    with pytest.raises(ll.InputError, match=message):
        ll.fit(constant_last_column, Y, lam=1).predict(rows)


def test_an_unknown_label_is_named():
    with pytest.raises(ll.InputError, match="has 2, but the model's classes are 0, 1"):
        ll.fit(X, Y, lam=1).evaluate(X, Y + 1)


def test_it_is_a_value_error():
    assert issubclass(ll.InputError, ValueError)
